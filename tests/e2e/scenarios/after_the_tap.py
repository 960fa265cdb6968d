"""Looks at the node on which killed_with_tap_open.py was killed."""

import os

from dra_conformance import Deadline, check, wait_for
from dra_conformance.kube import kinds


@check("KILL-002", "The tap has removed itself, and the driver serves")
def test_tap_is_gone(subject, cluster):
    def phases():
        return {pod["status"]["phase"] for pod in cluster.api.all(kinds.POD, os.environ["TAPPED_NAMESPACE"])}

    wait_for("the pod behind the tap to run", phases, {"Running"}.__eq__, Deadline.POD_START)
    listing = subject.run_on_node("ls", "/var/lib/kubelet/plugins", "/var/lib/kubelet/plugins_registry")
    assert listing.code == 0
    assert "tap" not in listing.output
    subject.assert_has_device(subject.pod())
