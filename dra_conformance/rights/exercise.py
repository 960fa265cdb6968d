"""The steps by which a check gives the driver cause to use its rights. Other checks judge how they go."""

from collections.abc import Callable
from contextlib import suppress

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.claims import ClaimDenied
from dra_conformance.driver.subject import Subject
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for


def use_claims(subject: Subject) -> None:
    """A pod's life without a configuration and with each valid one, and a prepare with each invalid one."""
    subject.release(subject.running_pod())
    for config in subject.configuration.valid:
        with suppress(ClaimDenied):
            pod = subject.pod(subject.claims.new(configs=[config]))
            subject.pods.refusal_of(pod)
            subject.release(pod)
    for config in subject.profile.configs.invalid:
        if claim := subject.claims.held_unless_denied([config]):
            subject.wire.prepare_for_refusal(claim)
            subject.free(claim)


def break_device(subject: Subject) -> None:
    if not subject.has(DriverFeature.BREAK_HOOKS):
        return
    pod = subject.running_pod()
    device = min(subject.claims.of(pod).device_names)
    usual = subject.health.marks_on(device)

    def wait_until(state: str, *, marked: bool) -> None:
        with suppress(WaitTimeout):
            wait_for(
                f"{device[1]} to be reported {state}",
                lambda: subject.health.marks_on(device) - usual,
                lambda marks: bool(marks) == marked,
                Deadline.DRIVER_REACTION,
            )

    with subject.disruptions.broken_device(device[1]):
        wait_until("broken", marked=True)
    wait_until("healed", marked=False)
    subject.release(pod)


def restart(subject: Subject, before_each: Callable[[], None]) -> None:
    """By SIGTERM under a running pod, and by SIGKILL with its ResourceSlices wiped."""
    pod = subject.running_pod()
    before_each()
    subject.restart(kill=False)
    subject.disruptions.wait_for_kubelet()
    subject.release(pod)
    before_each()
    subject.disruptions.restart_without_slices()
