"""Checks of a sound driver on a cluster that breaks, for test_blame.py to run."""

import signal

from support.host import process_of
from support.root import send_signal

from dra_conformance import DriverFeature, Needs, check

TOUCHES = Needs(touches_driver=True)


@check("BLAME-1", "The scheduler hangs", needs=TOUCHES, requires=(DriverFeature.SEVERAL_CLAIMS,))
def test_hung_scheduler(subject, cluster):
    subject.held_claim()
    send_signal(process_of(cluster, "/kube-scheduler "), signal.SIGSTOP)
    subject.held_claim()


@check("BLAME-2", "No pod gets a network", needs=TOUCHES)
def test_corrupt_cni(subject):
    subject.run_on_node("sh", "-c", "rm -rf /run/cni-addresses; echo no folder > /run/cni-addresses")
    subject.assert_has_device(subject.pod())


@check("BLAME-3", "A reboot gives the node a new boot id", needs=Needs(touches_driver=True, reboots=True))
def test_boot_id(subject):
    before = subject.run_on_node("cat", "/proc/sys/kernel/random/boot_id").output
    subject.reboot()
    assert subject.run_on_node("cat", "/proc/sys/kernel/random/boot_id").output not in ("", before)
