"""A forked program behaves as one that was started."""

import os
import signal

import pytest

from node_agent.processes import fakes
from node_agent.processes.supervisor import ProcessSupervisor, tail


@pytest.fixture
def output(tmp_path):
    with (tmp_path / "output").open("a+b") as file:
        yield file


@pytest.mark.parametrize(("environment", "said"), [({}, "set NODE_NAME"), ({"NODE_NAME": "a"}, "set KUBECONFIG")])
def test_it_has_its_own_arguments_environment_output_and_exit_code(output, environment, said):
    process = ProcessSupervisor().fork("key", fakes.PROGRAM, ["serve"], environment, output)

    assert (process.wait(60), process.poll()) == (2, 2)
    assert said in tail(output)


def test_it_reads_its_input_to_the_end(output):
    process = ProcessSupervisor().fork("key", "node_agent.faults.tracer", [], os.environ, output, with_input=True)
    assert process.poll() is None

    process.stdin.close()

    assert (process.wait(60), tail(output)) == (0, "")


def test_it_can_be_stopped_as_soon_as_it_is_forked(output):
    supervisor = ProcessSupervisor()
    for _ in range(20):
        process = supervisor.fork("key", "node_agent.faults.tracer", [], os.environ, output, with_input=True)

        supervisor.stop("key")

        assert process.poll() == -signal.SIGKILL
