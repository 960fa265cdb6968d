"""`dra-conformance reap` supplies the behaviour that ADM-003 wants."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from dra_conformance import Deadline, DevicePlugin, HarnessError, Needs, Node, Workloads, check, expected, wait_for

ISSUE = "https://github.com/kubernetes/kubernetes/issues/125579"
REJECTED = "UnexpectedAdmissionError"


@pytest.fixture
def reaped(workloads: Workloads, tmp_path: Path) -> Iterator[Path]:
    """The folder in which a reaper, running on the check's namespace alone, saves the pods that it deletes."""
    handle, log, archive = workloads.cluster.handle, tmp_path / "log", tmp_path / "reaped"
    command = [sys.executable, "-m", "dra_conformance", "reap", f"--kubeconfig={handle.kubeconfig}"]
    command += [f"--context={handle.context}"] if handle.context else []
    command += [f"--namespace={workloads.namespace}", "--grace=1s", "--every=1s", "--delete", f"--save-to={archive}"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as reaper:

        def said() -> str:
            if reaper.poll() is not None:
                raise HarnessError(f"The reaper exited with {reaper.returncode}: {log.read_text()}")
            return log.read_text()

        try:
            wait_for("the reaper to start", said, lambda text: "Looking again" in text, Deadline.DRIVER_START)
            yield archive
            said()
        finally:
            reaper.kill()


@check(
    "ADM-015",
    "With the reaper running, a rejected pod is replaced and removed, and another failed pod stays",
    source=ISSUE,
    needs=Needs(reboots=True),
    describes="rejected-pods-stay",
    takes=22,
)
def test_reaper(node: Node, device_plugin: DevicePlugin, workloads: Workloads, reaped: Path) -> None:
    deployment = workloads.deployment(limits=device_plugin.one_device)
    crashed = workloads.pod(script="exit 1")
    pod = deployment.wait_for_running_pod()
    pod.keep_visible()
    crashed.wait_until_failed()

    node.reboot()
    pod.wait_until_failed(REJECTED)
    device_plugin.start()
    deployment.wait_for_running_pod(other_than=[pod])

    pod.wait_until_being_deleted()
    crashed.stays_present(until=workloads.pod().start())
    assert not crashed.is_being_deleted(), f"Expected {crashed} to stay, but it is deleted."
    saved = {copy["metadata"]["uid"]: copy for copy in (json.loads(file.read_text()) for file in reaped.glob("*.json"))}
    assert pod.uid in saved, expected(
        f"the reaper to have saved {pod}", [copy["metadata"]["name"] for copy in saved.values()]
    )
    reasons = {copy["status"].get("reason") for copy in saved.values()}
    assert reasons == {REJECTED}, expected(f"each pod that the reaper saved to have the reason {REJECTED}", reasons)
