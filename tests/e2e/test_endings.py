"""However a run ends, the host is left as it was, and the report does not say that it passed."""

import os
import signal
import subprocess
from types import SimpleNamespace

import pytest
from support import host, junit

from dra_conformance import Deadline, wait_for
from tools.checkout import NATIVE


@pytest.fixture
def busy(cli, state):
    """A run with two workers, at a moment when it has a pod running."""
    before, footprint = host.snapshot(), host.Footprint(state)
    process = cli.start("run", "PREP-007", "HLTH-003", *NATIVE, f"--out={cli.out}")

    def has_a_pod():
        assert process.poll() is None, cli.finish(process)
        footprint.look()
        return footprint.running("containerd-shim")

    wait_for("the run to start a pod", has_a_pod, deadline=Deadline.CLUSTER_START)
    assert footprint.cgroups
    workers = {pid for pid, (parent, _) in host.process_table().items() if parent == process.pid}
    return SimpleNamespace(process=process, footprint=footprint, before=before, children=workers)


def assert_nothing_stays(busy, cli):
    assert busy.footprint.remains() == []
    assert host.snapshot() == busy.before
    assert cli.results().verdict == "error"
    assert junit.marks((cli.out / "junit.xml").read_bytes())["RUN"] == "error"


def wait_until_children_end(busy):
    wait_for("the run's processes to end", lambda: busy.children & set(host.process_table()), lambda left: not left)


@pytest.mark.parametrize(
    ("send", "numbers"),
    [
        pytest.param(os.killpg, [signal.SIGINT], id="INT"),
        pytest.param(os.kill, [signal.SIGTERM], id="TERM"),
        pytest.param(os.killpg, [signal.SIGHUP], id="HUP"),
        pytest.param(os.kill, [signal.SIGINT, signal.SIGTERM], id="Prow"),
    ],
)
def test_interruption(busy, cli, send, numbers):
    for number in numbers:
        send(busy.process.pid, number)

    cli.finish(busy.process, timeout=90).expect(130)

    assert_nothing_stays(busy, cli)
    assert cli.results().report["problem"] == "The run was interrupted."
    wait_until_children_end(busy)


def test_a_killed_runs_janitor_takes_the_cluster_down(busy, cli):
    busy.process.kill()

    wait_for("the cluster to go", busy.footprint.remains, lambda left: not left)

    assert_nothing_stays(busy, cli)
    wait_until_children_end(busy)


def test_the_next_run_sweeps_after_a_killed_janitor(busy, cli, state):
    janitors = busy.footprint.running("native.janitor")
    assert janitors
    # Stopped first, so that neither can clean up after the other.
    os.killpg(busy.process.pid, signal.SIGSTOP)
    subprocess.run(
        [*(["sudo"] if os.geteuid() else []), "sh", "-c", 'kill -9 "$@"', "-", *map(str, janitors)], check=True
    )
    os.killpg(busy.process.pid, signal.SIGKILL)
    wait_for("the cluster's processes to end", busy.footprint.running, lambda left: not left)
    assert busy.footprint.cgroups <= set(busy.footprint.remains())
    assert " dead " in cli("cluster", "ls").expect(0).stdout

    cli("run", "PREP-001", *NATIVE).expect(0)

    assert_nothing_stays(busy, cli)
