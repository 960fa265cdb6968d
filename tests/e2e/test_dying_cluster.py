"""A cluster that dies or freezes is an error with a cause, and costs only the check that was on it."""

import os
import signal
from contextlib import closing
from pathlib import Path

from support.cli import DRA_NATIVE
from support.host import Footprint
from support.root import send_signal

from dra_conformance import Needs
from dra_conformance.cluster import backends
from dra_conformance.cluster.pool import Pool
from dra_conformance.options.table import ClusterOptions
from dra_conformance.waiting.waits import wait_for
from tools.checkout import BIN

CAUSES = {
    "FROZEN-1": "first process has not answered",
    "FROZEN-2": "node-1 has not answered",
    "FROZEN-3": "kube-scheduler was stopped",
    "KILLED-1": "kube-apiserver was killed",
    "KILLED-2": "etcd was killed",
    "KILLED-3": "node-1-kubelet was killed",
    "KILLED-4": "node-1-containerd was killed",
    "KILLED-5": "first process ended",
}


def test_each_death_is_an_error_with_its_cause_and_logs(cli, state):
    checks = Path(__file__).parent / "scenarios/sabotage.py"

    run = cli(checks, *DRA_NATIVE, f"--dra-out={cli.out}", "-n4", "-pno:cacheprovider", program=[BIN / "pytest"])

    assert run.code == 3, run
    results = cli.results()
    assert results.verdict == "error"
    assert results.outcomes == dict.fromkeys(CAUSES, "error") | {"LATER-1": "passed"}
    for id, cause in CAUSES.items():
        assert cause in results.checks[id]["reason"], id
        assert not results.checks[id]["measurements"], f"{id} sat out a time-out"
        logs = {Path(file).name: cli.out / file for file in results.checks[id]["evidence"]}
        assert all(logs[f"{part}.log"].read_text() for part in ("etcd", "kube-apiserver", "node-1-kubelet"))
    assert Footprint(state).remains() == []


def test_a_cluster_that_died_while_idle_is_not_leased(state):
    backend = backends.choose(ClusterOptions("native", sudo=os.geteuid() != 0), "idle")
    footprint = Footprint(state)
    with closing(Pool(backend)) as pool:
        slot, dead = pool.lease(Needs())
        pool.release(slot, reusable=True)
        footprint.look()
        (janitor,) = footprint.running("native.janitor")
        send_signal(janitor, signal.SIGKILL)
        wait_for("the cluster to end with its janitor", footprint.running, lambda running: not running)

        _, fresh = pool.lease(Needs())

        assert fresh.folder != dead.folder
        with closing(backends.attach(fresh, Needs())) as cluster:
            cluster.confirm_alive()
    assert footprint.remains() == []
