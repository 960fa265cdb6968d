"""What comes after a claim's pod has gone: the claim's next pod, and the pods that have no claim."""

from contextlib import suppress

from dra_conformance import (
    Cause,
    ConformanceFeature,
    Deadline,
    DriverFeature,
    Pod,
    Subject,
    WaitTimeout,
    check,
    shown,
    sources,
    wait_for,
)


@check(
    "LIFE-017",
    "A claim that is allocated again, to another device if there is one, gives its next pod that device",
    source=sources.UNPREPARE_UNDOES_PREPARE,
    hint="A claim keeps its UID from pod to pod, and may get other devices. Forget all of it in "
    "NodeUnprepareResources, and read its allocation and its pod anew in NodePrepareResources.",
    after=("LIFE-006", "LIFE-014"),
    takes=6,
    provokes=Cause.PREPARE_FAILED | Cause.UNDELIVERED | Cause.WRONG_DEVICE,
    each_kind=True,
)
def test_next_pod_of_claim(subject: Subject) -> None:
    first = subject.running_pod()

    second = subject.reuse.next_pod_on_new_allocation(first)

    subject.assert_has_device(second)


def assert_has_cores(pod: Pod, which: str, cores: frozenset[int]) -> None:
    wait_for(
        f"{which} pod without a claim to have the cores {shown(cores)} once the claim has ended",
        pod.allowed_cores,
        cores.issubset,
        Deadline.DRIVER_REACTION,
        describe=lambda now: f"it runs on {shown(now)}",
    )


@check(
    "LIFE-018",
    "After a claim has ended, running and new pods without a claim have their cores back, and nothing of its device",
    level="should",
    source=sources.FREED_CORES_RETURN,
    hint="In NodeUnprepareResources, give back what the claim took from other containers. Update those that run, "
    "and do not wait for the next container to be created.",
    exercises=(ConformanceFeature.CPU_PINNING,),
    after=("LIFE-004", "LIFE-005"),
)
def test_capacity_returns(subject: Subject) -> None:
    running = subject.pod_without_claim()
    # Elsewhere, other people's pods take cores too.
    cores = running.allowed_cores() if subject.has_node_to_itself else frozenset()
    holder = subject.running_pod()
    given = subject.delivery.gained_by(holder)
    if subject.has(DriverFeature.CPU_PINNING) and (control := subject.discovered.baseline.control):
        claimed = holder.allowed_cores()
        # An earlier claim may have taken the same cores for good.
        cores |= claimed & control.cores
        # If it never does, CPU-002 says so.
        with suppress(WaitTimeout):
            wait_for("the other pod to leave the cores", running.allowed_cores, claimed.isdisjoint, Deadline.SETTLE)

    subject.release(holder)

    # First, since a new container may be what makes the driver update the others.
    assert_has_cores(running, "a running", cores)
    new = subject.pods.without_claim()
    subject.pods.wait_until_started(new)
    assert_has_cores(new, "a new", cores)
    left = sorted(map(str, given & subject.delivery.gained_by(new)))
    assert not left, f"A new pod without a claim has this of the claim that has ended: {'; '.join(left)}"
