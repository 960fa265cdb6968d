"""For drivers whose claims give containers their own cores."""

from dra_conformance import Deadline, Subject, check, shared_cores, sources, wait_for

DELIVERS = ("LIFE-003",)


@check(
    "CPU-001",
    "Two claims get different cores",
    level="should",
    source=sources.PLUGIN_HELPER,
    hint="Take each claim's cores out of the free set, and checkpoint the assignment.",
    after=DELIVERS,
    takes=6,
)
def test_claims_are_pinned_apart(subject: Subject) -> None:
    first = subject.pinned_pod()

    second = subject.running_pod(spare=True)

    shared = shared_cores({pod.name: pod.allowed_cores() for pod in (first, second)})
    assert shared == {}, "Two claims' containers run on the same cores"


@check(
    "CPU-002",
    "A pod without a claim keeps off claimed cores",
    level="should",
    source=sources.EXCLUSIVE_CPUS,
    hint="Confine other containers to the unclaimed cores, and never let that set become empty.",
    after=DELIVERS,
    takes=6,
)
def test_shared_pool(subject: Subject) -> None:
    claimed = subject.pinned_pod().allowed_cores()

    plain = subject.pod_without_claim()

    wait_for(
        f"a pod without a claim to keep off the cores {sorted(claimed)}",
        plain.allowed_cores,
        claimed.isdisjoint,
        Deadline.DRIVER_REACTION,
    )


@check(
    "CPU-003",
    "A restarted container is pinned to the same cores",
    source=sources.KEP_4381,
    hint="Hold a claim's cores until unprepare, and not only until its container stops.",
    after=DELIVERS,
    takes=7,
)
def test_pin_survives_restart(subject: Subject) -> None:
    pod = subject.pinned_pod()
    cores = pod.allowed_cores()

    pod.restart_container()

    assert pod.allowed_cores() == cores, "The restarted container runs on other cores"
