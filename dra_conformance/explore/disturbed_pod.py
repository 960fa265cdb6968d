"""A real pod's life, with a fault at one of the hardware calls that the driver makes as the pod starts or ends."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial

from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.clean_looks import CleanLooks
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.injector import Injector
from dra_conformance.explore.steps import Step, Verb
from dra_conformance.failures import recommended
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads.pod import Pod
from node_agent.protocol.fault import Fault


class DisturbedPod:
    def __init__(
        self, subject: Subject, expected: Expected, injector: Injector, looks: CleanLooks, revive: Callable[[], None]
    ) -> None:
        self._subject, self._expected, self._injector = subject, expected, injector
        self._looks, self._revive = looks, revive
        self._pod: Pod | None = None
        # Those before the first case.
        self._devices: set[DeviceId] = set()

    def play(self, step: Step) -> bool:
        """Returns whether the fault met its step."""
        subject, fault = self._subject, step.fault
        assert fault is not None
        self._devices = self._devices or set(subject.inventory.known)
        # A link that came back under another name was published as another device.
        subject.inventory.forget_all_but(self._devices)
        # The runtime goes on without an NRI plugin that has died, and never asks it again.
        in_hook = fault.action == "kill" and step.then is None
        if in_hook and self._expected.asks_only_musts:
            return True
        with recommended() if in_hook else nullcontext():
            with subject.tracer.returning_links():
                if step.verb == Verb.RUN_POD:
                    fired = self._start(step.config, fault, may_catch_up=in_hook)
                else:
                    fired = self._end(step.config, fault)
                self._release()
                self._expected.assert_at_rest_after_pod()
            self._looks.assert_nothing_lacked()
        return fired

    def restore(self) -> None:
        """After a finding, while the driver still knows of the pod."""
        if self._devices:
            with suppress(AssertionError):
                self._release()
            self._subject.tracer.restore_link_names()

    def _release(self) -> None:
        if pod := self._pod:
            self._pod = None
            with self._subject.tracer.returning_links():
                self._expected.end_pod(pod)

    def _start(self, config: int, fault: Fault, *, may_catch_up: bool) -> bool:
        subject = self._subject
        self._expected.use_as_earlier_class()
        subject.disruptions.wait_for_kubelet()
        with self._injector.armed(fault):
            pod = self._pod = self._expected.new_pod(config)
            fired = self._meet(fault, pod, pod.container_answers)
        self._get_over(fault, fired)
        subject.pods.wait_until_started(pod)
        if not self._looks.into_pod(config, pod) and may_catch_up:
            with suppress(WaitTimeout):
                has_all = partial(self._looks.into_pod, config, pod)
                wait_for("the new process to finish the work", has_all, deadline=subject.wire.retry_deadline)
        subject.assert_has_device(pod)
        return fired

    def _end(self, config: int, fault: Fault) -> bool:
        pod = self._pod = self._expected.new_pod(config)
        self._subject.assert_has_device(pod)
        with self._injector.armed(fault):
            pod.delete()
            fired = self._meet(fault, pod, lambda: pod.object() is None)
        self._get_over(fault, fired)
        return fired

    def _meet(self, fault: Fault, pod: Pod, is_past: Callable[[], bool]) -> bool:
        def is_over() -> bool:
            pod.prompt_kubelet()
            return self._injector.has_fired(fault) or is_past()

        with suppress(WaitTimeout):
            wait_for(f"the driver to {fault.when.name}", is_over, deadline=Deadline.POD_START)
        return self._injector.has_fired(fault)

    def _get_over(self, fault: Fault, fired: bool) -> None:
        if fired and fault.action == "kill":
            self._subject.disruptions.come_back()
        else:
            self._revive()
