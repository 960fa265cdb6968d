"""The real kubelet's calls go wrong on their way to the unmodified driver."""

from contextlib import AbstractContextManager, nullcontext
from typing import Literal

from dra_conformance import Cause, Needs, Subject, check, sources

TAPS = Needs(touches_driver=True)
WORKS = ("LIFE-004", "LIFE-005")
# Where no file operation marks the middle of a call, the kill goes by the clock, and sooner after each miss.
EVER_SOONER = (1, 0.3, 0.1, 0, 0, 0, 0, 0)


@check(
    "TAP-001",
    "When the replies to NodePrepareResources and NodeUnprepareResources are lost, the kubelet's retries succeed",
    source=sources.UNCERTAIN_PREPARE_IS_RETRIED,
    hint="The work was done and the kubelet does not know. Both calls must succeed when they come again.",
    needs=TAPS,
    after=WORKS,
    takes=12,
    provokes=Cause.PREPARE_FAILED | Cause.UNPREPARE_FAILED | Cause.NOT_DELIVERED,
)
def test_lost_replies(subject: Subject) -> None:
    tap = subject.tap()
    lost = [tap.interfere("drop-reply", "prepare"), tap.interfere("drop-reply", "unprepare")]

    pod = subject.pod()

    subject.assert_has_device(pod)
    subject.release(pod)
    subject.require(tap.fired() == lost, "the kubelet's calls did not pass through the tap")


@check(
    "TAP-002",
    "Duplicate NodePrepareResources and NodeUnprepareResources calls succeed",
    source=sources.UNCERTAIN_PREPARE_IS_RETRIED,
    hint="Make prepare and unprepare idempotent.",
    needs=TAPS,
    after=WORKS,
    takes=8,
    provokes=Cause.PREPARE_FAILED | Cause.UNPREPARE_FAILED | Cause.NOT_DELIVERED,
)
def test_repeated_calls(subject: Subject) -> None:
    tap = subject.tap()
    doubled = [tap.interfere("repeat", "prepare", times=None), tap.interfere("repeat", "unprepare", times=None)]

    pod = subject.pod()

    subject.assert_has_device(pod)
    subject.release(pod)
    subject.require(tap.fired() == doubled, "the kubelet's calls did not pass through the tap")


def serves_pod_despite(
    subject: Subject,
    action: Literal["kill-in-call", "kill-before-reply"],
    kill_at: float | None = None,
    kill: AbstractContextManager[None] | None = None,
) -> bool:
    """The driver is killed by the tap, or else by `kill`. Returns whether that fell within the call."""
    tap = subject.tap()
    rule = tap.interfere(action, kill_at=kill_at)
    with kill or nullcontext():
        pod = subject.pod()
        subject.claims.of(pod)
        tap.wait_until_fired(rule)
    subject.disruptions.come_back()
    tap.lift(rule)

    subject.assert_has_device(pod)
    subject.release(pod)
    return tap.killed_in_call(rule)


@check(
    "TAP-003",
    "When the driver is killed during NodePrepareResources, the kubelet's retry succeeds",
    source=sources.UNCERTAIN_PREPARE_IS_RETRIED,
    hint="Write the checkpoint atomically, and let prepare pick up from any half-done state.",
    needs=TAPS,
    after=WORKS,
    takes=13,
    provokes=Cause.UNDELIVERED | Cause.EXITED | Cause.PREPARE_FAILED,
)
def test_killed_in_mid_call(subject: Subject) -> None:
    claim = subject.held_claim()
    kill = subject.tracer.kill_halfway_through(lambda: subject.prepared(claim))
    subject.unprepared(claim)
    subject.claims.delete(claim)

    fell_within = kill and serves_pod_despite(subject, "kill-in-call", None, kill)
    for moment in EVER_SOONER:
        fell_within = fell_within or serves_pod_despite(subject, "kill-in-call", moment)

    subject.require(fell_within, "the driver answered each NodePrepareResources before it could be killed")


@check(
    "TAP-004",
    "When the driver restarts between NodePrepareResources and the pod's sandbox, the pod still gets its device",
    source=sources.CLAIM_SURVIVES_EARLY_RESTART,
    hint="The kubelet will not ask again. Checkpoint before you answer, and keep claims that have no container yet.",
    needs=TAPS,
    after=WORKS,
    takes=9,
    provokes=Cause.UNDELIVERED | Cause.EXITED | Cause.PREPARE_FAILED | Cause.RUNTIME_FAILED,
)
def test_restart_before_sandbox(subject: Subject) -> None:
    serves_pod_despite(subject, "kill-before-reply")
