"""The steps that act on the driver's process, its ResourceSlices, its devices and its API server."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.slices import devices_in
from dra_conformance.driver.subject import Subject
from dra_conformance.errors import DriverDidNotStart
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.injector import Injector
from dra_conformance.failures import Cause, failing_as
from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads.pod import Pod
from node_agent.protocol.fault import Fault


class DriverSteps:
    def __init__(self, subject: Subject, expected: Expected, injector: Injector, note: Callable[[str], None]) -> None:
        self._expected, self._subject, self._injector, self._note = expected, subject, injector, note
        self._healing = ExitStack()
        self._usual_marks: set[str] = set()
        self.pod: Pod | None = None

    def revive(self) -> None:
        """To give up and exit is a fair answer to a fault, since whatever runs the driver starts it again."""
        installation = self._subject.installation
        if not installation.is_running():
            if installation.has_crashed():
                installation.assert_survived()
            self._note("After some of the faults the driver exits, and has to be started again.")
            installation.come_back()

    # ResourceSlices

    def start_afresh(self, fault: Fault) -> bool:
        """On a node without ResourceSlices."""
        subject = self._subject
        subject.disruptions.kill()
        subject.inventory.wipe()
        with self._injector.armed(fault):
            try:
                subject.disruptions.come_back()
            except DriverDidNotStart:
                if not self._injector.has_fired(fault) or subject.installation.has_crashed():
                    raise
            return self._sit_out(fault)

    def restart_on_old_slices(self) -> None:
        subject = self._subject
        subject.disruptions.kill()
        subject.inventory.outdate()
        subject.disruptions.come_back()
        subject.inventory.wait_for_update(Deadline.DRIVER_REACTION)

    def wipe(self) -> None:
        # A device that is withdrawn may have been the only one.
        with suppress(WaitTimeout):
            wait_for("a ResourceSlice to wipe", self._subject.slices, deadline=Deadline.SLICE_CACHE)
        self._subject.disruptions.wipe_slices()

    def await_slices(self) -> None:
        """They are looked at after a pause, since a request that is repeated may spoil what the first one did."""
        time.sleep(Deadline.SETTLE.seconds * 0.75)
        self.revive()
        self.assert_same_slices()

    def assert_same_slices(self) -> None:
        if self._expected.slices:
            self._subject.state.assert_same_inventory(self._expected.slices, Deadline.REPUBLISH)

    def republish_if_lost(self) -> None:
        """A driver that has failed a case may have lost or doubled its slices."""
        subject, slices = self._subject, self._expected.slices
        if slices and (devices_in(subject.slices()) != devices_in(slices) or len(subject.slices()) != len(slices)):
            subject.disruptions.restart_without_slices()

    # Health

    def break_device(self) -> None:
        self._usual_marks = self._subject.health.marks_on(self._device)
        self._healing.enter_context(self._subject.disruptions.broken_device(self._device[1]))
        self.wait_for_marks(broken=True)

    def heal(self) -> None:
        self._healing.close()

    def wait_for_marks(self, *, broken: bool) -> None:
        device, how = self._device, "unhealthy, tainted or withdrawn" if broken else "as before it broke"
        with failing_as(Cause.WRONG_HEALTH):
            wait_for(
                f"{device[1]} to be reported {how}",
                lambda: self._subject.health.marks_on(device) - self._usual_marks,
                lambda marks: bool(marks) == broken,
                Deadline.DRIVER_START,
            )

    @property
    def _device(self) -> DeviceId:
        return min(self._expected.origins["a"].device_names)

    # A claim's status

    def await_status(self, fault: Fault) -> bool:
        """With a real pod, since a driver may write the status only once the pod has a sandbox."""
        subject, clean = self._subject, self._expected.status
        subject.disruptions.wait_for_kubelet()
        with self._injector.armed(fault):
            pod = self.pod = subject.pod()
            subject.pods.wait_until_started(pod)
            fired = self._sit_out(fault)
        subject.assert_has_device(pod)
        with failing_as(Cause.STATUS_DIFFERS):
            wait_for(
                f"status.devices of the running pod's claim to be as in a clean run, which has: {shown(clean)}",
                partial(status_of, subject, pod),
                lambda status: status == clean,
                subject.wire.retry_deadline,
            )
        self.release_pod()
        return fired

    def release_pod(self) -> None:
        if pod := self.pod:
            self.pod = None
            self._subject.disruptions.wait_for_kubelet()
            self._subject.release(pod)

    def _sit_out(self, fault: Fault) -> bool:
        """Returns once the fault is over, or has not come."""
        try:
            fired = partial(self._injector.has_fired, fault)
            wait_for(f"the driver to {fault.when.name}", fired, deadline=Deadline.DRIVER_REACTION)
        except WaitTimeout:
            return False
        time.sleep(fault.seconds)
        return True


def status_of(subject: Subject, pod: Pod) -> list[str]:
    return status_form(subject.status.own_entries(subject.claims.of(pod)))


def status_form(entries: list[Object]) -> list[str]:
    """What a claim's status.devices has in common with that of another claim."""
    return sorted(
        " ".join(
            [
                *sorted(name for name in ("data", "networkData") if entry.get(name)),
                *sorted(f"{one['type']}={one['status']}" for one in entry.get("conditions") or []),
            ]
        )
        or "an entry"
        for entry in entries
    )
