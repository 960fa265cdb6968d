"""For drivers whose claims give containers their own cores."""

from dra_conformance import (
    ConformanceFeature,
    Deadline,
    DriverFeature,
    Pod,
    Subject,
    check,
    hinting,
    set_up,
    shared_cores,
    shown,
    sources,
    wait_for,
)

PINS = (DriverFeature.CPU_PINNING,)
DELIVERS = ("LIFE-004",)


def pinned_pod(subject: Subject) -> Pod:
    """The profile may promise pinning that discovery did not see."""
    pod, control = subject.running_pod(), subject.discovered.baseline.control
    with set_up():
        assert control is None or pod.allowed_cores() < control.cores, "The container may run on every core"
    return pod


def assert_keeps_off(plain: Pod, claimed: frozenset[int]) -> None:
    wait_for(
        f"a pod without a claim to keep off the claimed cores {sorted(claimed)}",
        plain.allowed_cores,
        claimed.isdisjoint,
        Deadline.DRIVER_REACTION,
        describe=lambda cores: f"it runs on {shown(cores)}",
    )


@check(
    "CPU-001",
    "Two claims get different cores",
    level="should",
    source=sources.DEVICE_SERVES_ONE_CLAIM,
    hint="Take each claim's cores out of the free set, and checkpoint the assignment.",
    requires=(*PINS, DriverFeature.SEVERAL_CLAIMS),
    feature=ConformanceFeature.CPU_PINNING,
    after=DELIVERS,
    takes=6,
)
def test_claims_are_pinned_apart(subject: Subject) -> None:
    first, second = pinned_pod(subject), subject.pod()

    subject.pods.wait_until_started(second)

    shared = shared_cores({pod.name: pod.allowed_cores() for pod in (first, second)})
    assert not shared, f"Two claims' containers run on the same cores. By core: {shown(shared)}"


@check(
    "CPU-002",
    "A pod without a claim keeps off claimed cores, also when claims hold them all",
    level="should",
    source=sources.CLAIMED_CORES_ARE_EXCLUSIVE,
    hint="Confine other containers to the unclaimed cores. An empty CPU set means all cores to the runtime, so refuse "
    "the last claim, or the container that has no core left.",
    requires=PINS,
    feature=ConformanceFeature.CPU_PINNING,
    after=DELIVERS,
    takes=25,
)
def test_shared_pool(subject: Subject) -> None:
    pinned = pinned_pod(subject)
    plain = subject.pod_without_claim()
    assert_keeps_off(plain, pinned.allowed_cores())
    subject.require(subject.has_node_to_itself, "claiming every core would starve the node's other pods")
    subject.release(pinned, plain)

    holders = [pod for pod in subject.pods.for_all_capacity() if not subject.pods.refusal_of(pod)]
    plain = subject.pods.without_claim()

    if not subject.pods.refusal_of(plain):
        assert_keeps_off(plain, frozenset(core for pod in holders for core in pod.allowed_cores()))


@check(
    "CPU-003",
    "A restarted container keeps its cores, and no other claim gets them",
    source=sources.CORES_SURVIVE_CONTAINER_RESTART,
    hint="Hold a claim's cores until NodeUnprepareResources, and not only until its container stops.",
    requires=PINS,
    feature=ConformanceFeature.CPU_PINNING,
    after=DELIVERS,
    takes=9,
)
def test_pin_survives_restart(subject: Subject) -> None:
    pod = pinned_pod(subject)
    cores = pod.allowed_cores()

    pod.restart_container()

    now = pod.allowed_cores()
    with hinting("Pin each container of the claim as it is created, and not only the first."):
        assert now == cores, f"The restarted container runs on other cores: {shown(now)}, and not {shown(cores)}"
    # Where two claims never get different cores, CPU-001 says so.
    if subject.discovered.baseline.cores_apart:
        second = subject.pod()
        subject.pods.wait_until_started(second)
        taken = sorted(cores & second.allowed_cores())
        assert not taken, f"After its container restarted, the claim's cores {shown(taken)} went to a second claim"
