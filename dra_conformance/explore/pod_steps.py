"""The steps that act on real pods without waiting for them, so that they race with their effects."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import PurePosixPath

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.catalogue.needs import Feature
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.injector import Injector
from dra_conformance.explore.invariants import RELEASED, assert_safe, unless_evicted, upholding
from dra_conformance.fakes.taint_rule import TaintRule
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply
from dra_conformance.text import shown
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod import Pod
from node_agent.protocol.fault import Fault


class PodSteps:
    def __init__(self, subject: Subject, workloads: Workloads, injector: Injector) -> None:
        self._subject, self._workloads, self._injector = subject, workloads, injector
        self.counts: Counter[str] = Counter()
        self._pods: dict[str, Pod] = {}
        self._deleted: list[Pod] = []
        self._seen_running: set[Pod] = set()
        self._usable_before: set[str] = set()
        self._file_fault: Fault | None = None
        self._api_fault = ExitStack()

    @property
    def has_begun(self) -> bool:
        return bool(self._usable_before or self._pods or self._deleted)

    def begin(self, *, with_api_proxy: bool) -> None:
        if with_api_proxy:
            with suppress(CannotApply):
                self._subject.api_proxy.open()
                self._subject.disruptions.wait_for_kubelet()
        self._subject.inventory.wait_until_published()
        self._usable_before = self._usable_devices()

    def arm(self, fault: Fault) -> None:
        """One that cannot be injected here does nothing."""
        if fault.target == "file":
            self._file_fault = fault
        elif fault.target == "call":
            with self._injector.armed(fault):
                pass
        elif self._subject.api_proxy.is_open:
            self._api_fault.close()
            self._api_fault.enter_context(self._injector.armed(fault))
            fired = self._injector.has_fired
            self._api_fault.callback(lambda: self.counts.update({"API requests disturbed": fired(fault)}))

    def lift_faults(self) -> None:
        """Before a restart: whatever registers next would take the tap's place anyway."""
        self._close_tap()
        self._api_fault.close()

    def start(self, number: str) -> None:
        if number not in self._pods:
            with self._on_next_call(lambda: _is_past_prepare(self._pods[number])):
                self._pods[number] = self._subject.pod()

    def delete(self, number: str) -> None:
        if number in self._pods:
            with self._on_next_call(lambda: self._deleted[-1].object() is None):
                self._delete(number)

    def drain(self) -> None:
        """With the faults gone, each pod that is left gets its turn, and so does one more. Then all is released."""
        self._close_tap()
        self._pods["last"] = self._subject.pod()
        while self._pods:
            self.settle()
            self.look()
            for number in [number for number, pod in self._pods.items() if pod in self._seen_running]:
                self._delete(number)
                self._wait_until_gone(self._deleted[-1])
                self.look()
        self._api_fault.close()
        with upholding(RELEASED):
            for pod in self._deleted:
                pod.claims()[0].wait_until_released()
            wait_for(
                "every device to be on offer again",
                lambda: self._usable_before - self._usable_devices(),
                lambda lost: not lost,
                Deadline.REPUBLISH,
                describe=lambda lost: f"withdrawn or tainted: {shown(lost)}",
            )
            self._subject.state.assert_as_before()
            self._subject.state.assert_all_free()
        self.counts["pods seen with their device"] = len(self._seen_running)

    @contextmanager
    def _on_next_call(self, is_over: Callable[[], bool]) -> Iterator[None]:
        """The block starts or deletes a pod. A file fault is waited for, since it may kill the driver.

        `is_over` says that the pod will cause no further call.
        """
        fault, self._file_fault = self._file_fault, None
        with ExitStack() as tracing:
            try:
                if fault:
                    tracing.enter_context(self._injector.armed(fault))
            except CannotApply:
                fault = None
            yield
            if fault is None:
                return
            with suppress(WaitTimeout):
                wait_for(
                    "the file fault to fire",
                    lambda: self._injector.has_fired(fault) or is_over(),
                    deadline=Deadline.DRIVER_REACTION,
                )
                time.sleep(Deadline.SETTLE.seconds / 2 if fault.action == "stall" else 0)
        self._recover_from(fault)

    def _recover_from(self, fault: Fault) -> None:
        installation, operations = self._subject.installation, self._subject.tracer.operations()
        if not (files := {PurePosixPath(one.source or one.path).name for one in operations if one.disturbed}):
            return
        self.counts["file operations disturbed"] += 1
        self._injector.litter.update(files)
        if fault.action == "kill" or not (installation.is_running() or installation.has_crashed()):
            self._close_tap()
            installation.come_back()

    def _usable_devices(self) -> set[str]:
        return {
            f"{pool}/{name}"
            for (pool, name), device in self._subject.inventory.devices().items()
            if all(taint["effect"] == "None" for taint in device.get("taints", []))
        }

    def _delete(self, number: str) -> None:
        self._deleted.append(self._pods.pop(number))
        self._deleted[-1].delete()

    def look(self, *, into_containers: bool = True) -> None:
        # By asking the container: after a second prepare, some kubelets can no longer write the pod's status.
        running = [pod for pod in self._pods.values() if into_containers and pod.container_answers()]
        claims = self._workloads.cluster.api.all(kinds.CLAIM, self._workloads.namespace)
        assert_safe(self._subject, claims, running)
        self._seen_running.update(running)

    def _close_tap(self) -> None:
        if tap := self._subject.disruptions.open_tap:
            self.counts["calls interfered with"] += len(tap.fired())
            self._subject.disruptions.close_tap()

    def flap(self) -> None:
        # Only a device that one of our claims holds: the profile's selector has chosen it, and nobody else is on it.
        held = [device for pod in self._pods.values() for device in pod.claims()[0].devices()]
        if not (held := [device for device in held if device.driver == self._subject.name]):
            return
        device = held[self.counts["flaps"] % len(held)]
        taints = Feature.TAINT_RULES in self._workloads.cluster.handle.features
        if self._subject.has(DriverFeature.BREAK_HOOKS):
            with self._subject.disruptions.broken_device(device.name):
                self.look()
        elif taints:
            selector = {"driver": device.driver, "pool": device.pool, "device": device.name}
            rule = TaintRule(self._workloads, selector, "NoSchedule")
            self.look()
            rule.lift()
        else:
            return
        self.counts["flaps"] += 1

    def settle(self) -> None:
        """Until the deleted pods are gone, and each pod that has a device runs."""
        if tap := self._subject.disruptions.open_tap:
            tap.release_held_calls()
        self._subject.inventory.wait_until_published(Deadline.REPUBLISH)
        for pod in self._deleted:
            self._wait_until_gone(pod)
        try:
            wait_for(
                "the scheduler to decide on each pod, and to place at least one",
                self._placements,
                lambda placed: None not in placed and (any(placed) or not placed),
                # A kubelet that has just restarted may yet wipe the slices that were seen.
                Deadline.REPUBLISH,
                describe=lambda _: "\n  ".join(pod.describe(pod.object()) for pod in self._pods.values()),
            )
        except WaitTimeout:
            self._subject.scheduling.skip_if_others_hold_devices(self._workloads.namespace)
            raise
        for pod in self._pods.values():
            with unless_evicted(pod):
                if pod.node_name():
                    self._subject.pods.wait_until_started(pod)

    def _placements(self) -> list[bool | None]:
        for number in [number for number, pod in self._pods.items() if pod.is_being_deleted()]:
            self._delete(number)
        return [pod.is_placed() for pod in self._pods.values()]

    def _wait_until_gone(self, pod: Pod) -> None:
        def look() -> Object | None:
            # The kubelet waits 10 to 15 s after a failed unprepare.
            pod.prompt_kubelet(always=True)
            return pod.object()

        wait_for(f"{pod} to be gone", look, lambda found: found is None, Deadline.UNPREPARE, describe=pod.describe)


def _is_past_prepare(pod: Pod) -> bool:
    """Also one that has no device, or was evicted."""
    return pod.is_being_deleted() or pod.is_placed() is False or pod.is_running()
