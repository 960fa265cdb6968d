"""The agent keeps a stand-in running, and says when it has not stayed up."""

import os
import signal

import pytest

from dra_conformance.waiting.waits import wait_for
from node_agent.processes import programs as programs_module
from node_agent.processes.commands import Commands
from node_agent.processes.programs import Programs
from node_agent.processes.stand_ins import StandIns
from node_agent.processes.supervisor import ProcessSupervisor
from node_agent.protocol import RunCommand, StandInState, StartProgram, StartStandIn


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setenv("NODE_NAME", "node-1")
    monkeypatch.setattr(programs_module, "_FOLDERS", tmp_path / "programs")
    supervisor = ProcessSupervisor()
    programs = Programs(supervisor)
    stand_ins = StandIns(programs, Commands(supervisor).run)

    def start(script, ready=None, seconds=30):
        program = StartProgram("a", ["sh", "-c", script], {}, str(tmp_path), None)
        return stand_ins.start(StartStandIn(program, ready and RunCommand(ready, {}, str(tmp_path), 1), seconds))

    yield start, stand_ins, programs
    stand_ins.remove_all()
    assert supervisor.pids() == []


def test_one_that_exits_is_started_again_and_only_exits_after_it_was_ready_count(node):
    start, stand_ins, programs = node

    assert start("[ -e tried ] || { touch tried; exit 1; }; touch up; exec sleep 60", ["test", "-e", "up"]).code == 0
    assert stand_ins.state("a") == StandInState([], keeps_exiting=False)

    os.kill(first := programs.state("a").pid, signal.SIGKILL)
    wait_for("a new process", lambda: programs.state("a"), lambda state: state and state.pid != first)
    assert stand_ins.state("a") == StandInState([-signal.SIGKILL], keeps_exiting=False)


def test_one_that_keeps_exiting_is_given_up_and_not_waited_for(node):
    start, stand_ins, programs = node

    assert start("echo broken; exit 3", ["false"], seconds=3600).code == 1

    assert stand_ins.state("a") == StandInState([3] * 5, keeps_exiting=True)
    assert programs.output("a") == "broken\n" * 5


def test_one_that_is_never_ready_gives_the_last_try(node):
    assert node[0]("exec sleep 60", ["false"], seconds=0.5).code != 0
