"""The real kubelet's calls go wrong on their way to the unmodified driver."""

from dra_conformance import Needs, Subject, check, sources

TAPS = Needs(touches_driver=True)
WORKS = ("LIFE-006",)


@check(
    "TAP-001",
    "When replies are lost, the kubelet's retries succeed",
    source=sources.PLUGIN_HELPER,
    hint="The work was done and the kubelet does not know. Both calls must succeed when they come again.",
    needs=TAPS,
    after=WORKS,
    takes=12,
)
def test_lost_replies(subject: Subject) -> None:
    tap = subject.tap()
    lost = [tap.interfere("drop-reply", "prepare"), tap.interfere("drop-reply", "unprepare")]

    pod = subject.pod()

    subject.assert_has_device(pod)
    subject.release(pod)
    assert tap.fired() == lost


@check(
    "TAP-002",
    "When every call arrives twice, the pod runs and goes",
    source=sources.KEP_4381,
    hint="Make prepare and unprepare idempotent.",
    needs=TAPS,
    after=WORKS,
    takes=8,
)
def test_repeated_calls(subject: Subject) -> None:
    tap = subject.tap()
    doubled = [tap.interfere("repeat", "prepare", times=None), tap.interfere("repeat", "unprepare", times=None)]

    pod = subject.pod()

    subject.assert_has_device(pod)
    subject.release(pod)
    assert tap.fired() == doubled


@check(
    "TAP-003",
    "When it is killed in mid-prepare, the retry succeeds",
    source=sources.PLUGIN_HELPER,
    hint="Write the checkpoint atomically, and let prepare pick up from any half-done state.",
    needs=TAPS,
    after=WORKS,
    takes=10,
)
def test_killed_in_mid_call(subject: Subject) -> None:
    tap = subject.tap()
    kill = tap.interfere("kill-in-call")

    pod = subject.pod()
    tap.wait_until_fired(kill)
    subject.come_back()
    tap.lift(kill)

    subject.assert_has_device(pod)
    subject.release(pod)


@check(
    "TAP-004",
    "When it restarts between prepare and the pod's sandbox, the pod still gets its device",
    source=sources.KUBELET_MANAGER,
    hint="The kubelet will not ask again. Checkpoint before you answer, and keep claims that have no container yet.",
    needs=TAPS,
    after=WORKS,
    takes=9,
)
def test_restart_before_sandbox(subject: Subject) -> None:
    tap = subject.tap()
    kill = tap.interfere("kill-before-reply")

    pod = subject.pod()
    tap.wait_until_fired(kill)
    subject.come_back()
    tap.lift(kill)

    subject.assert_has_device(pod)
    subject.release(pod)
