"""Checks that break their own cluster, for test_dying_cluster.py to run."""

import json
import signal
from pathlib import Path

from support.host import process_of
from support.root import send_signal, write_as_root

from dra_conformance import Needs, check
from dra_conformance.waiting.waits import WaitTimeout

ALONE = Needs(alone=True)


def signalling(word, number):
    return lambda cluster: send_signal(process_of(cluster, word), number)


def freezing(part):
    def freeze(cluster):
        groups = json.loads((cluster.folder.path / "cgroups.json").read_text())
        if "freezer" in groups:
            write_as_root(Path(groups["freezer"], part, "freezer.state"), "FROZEN")
        else:
            write_as_root(Path(groups[""], part, "cgroup.freeze"), "1")

    return freeze


def sabotaged(id, sabotage, takes=5):
    @check(id, "The cluster breaks under it", needs=ALONE, takes=takes)
    def test(cluster, driver, workloads, measure):
        sabotage(cluster)
        try:
            workloads.pod(claim=driver.claim()).wait_until_gone()
        except WaitTimeout:
            measure("time-outs", 1)
            raise

    return test


test_frozen_cluster = sabotaged("FROZEN-1", freezing("."), takes=25)
test_frozen_node = sabotaged("FROZEN-2", freezing("node-1"), takes=25)
test_stopped_scheduler = sabotaged("FROZEN-3", signalling("/kube-scheduler ", signal.SIGSTOP))
test_api_server = sabotaged("KILLED-1", signalling("/kube-apiserver ", signal.SIGKILL))
test_etcd = sabotaged("KILLED-2", signalling("/etcd --", signal.SIGKILL))
test_kubelet = sabotaged("KILLED-3", signalling("/kubelet --", signal.SIGKILL))
test_containerd = sabotaged("KILLED-4", signalling("/containerd --", signal.SIGKILL))
test_control_plane = sabotaged("KILLED-5", signalling("native.control_plane", signal.SIGKILL))


@check("LATER-1", "A later check gets a cluster that works", takes=1)
def test_later(driver, workloads):
    workloads.running_pod(claim=driver.claim())
