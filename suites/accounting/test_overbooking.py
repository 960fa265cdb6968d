"""Requests and claims are counted apart, so together they can exceed a node (KEP-5517).

One pod requests all that is unrequested, and another claims a fixed portion. On any host, that is the excess.
The remedy takes both a feature of Kubernetes and a mapping in the driver's slice from its devices to the node's own.
"""

from dra_conformance import Drivers, Feature, KnownGap, Measure, Needs, Pod, Workloads, check, expected

KEP = "https://github.com/kubernetes/enhancements/issues/5517"
FULL_NODE = Needs(features=(Feature.CONSUMABLE_CAPACITY,), fills_node=True)
MEBIBYTE = 1 << 20
PORTION = {"cpu": 1, "memory": 256 * MEBIBYTE}


def book_twice(
    drivers: Drivers, workloads: Workloads, resource: str, *, claim_first: bool, mapped: bool = False
) -> Pod:
    """Runs the first pod, and returns the second once the scheduler has placed it or found the node full."""
    claim = drivers.start_consumable(resource, mapped=mapped).claim(capacity={resource: PORTION[resource]})
    everything = {resource: workloads.unrequested(resource, at_least=PORTION[resource])}
    if claim_first:
        workloads.running_pod(claim=claim)
        second = workloads.pod(requests=everything)
    else:
        workloads.running_pod(requests=everything)
        second = workloads.pod(claim=claim)
    second.wait_for_scheduler(may_refuse_with=f"Insufficient {resource}")
    return second


@check("ACCT-001", "With no mapping, a claim gets CPUs that requests already hold", source=KEP, needs=FULL_NODE)
def test_cpu_request_then_claim(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    book_twice(drivers, workloads, "cpu", claim_first=False).wait_until_running()

    excess = workloads.booking("cpu").excess
    measure("overbooked by", excess, "CPU")
    assert excess == PORTION["cpu"], expected(f"the node to be overbooked by {PORTION['cpu']} CPU", excess)


@check("ACCT-002", "With no mapping, a request gets CPUs that a claim already holds", source=KEP, needs=FULL_NODE)
def test_cpu_claim_then_request(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    book_twice(drivers, workloads, "cpu", claim_first=True).wait_until_running()

    excess = workloads.booking("cpu").excess
    measure("overbooked by", excess, "CPU")
    assert excess == PORTION["cpu"], expected(f"the node to be overbooked by {PORTION['cpu']} CPU", excess)


@check("ACCT-003", "With no mapping, a claim gets memory that requests already hold", source=KEP, needs=FULL_NODE)
def test_memory_request_then_claim(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    book_twice(drivers, workloads, "memory", claim_first=False).wait_until_running()

    excess = workloads.booking("memory").excess
    measure("overbooked by", excess / MEBIBYTE, "MiB")
    assert excess == PORTION["memory"], expected(f"the node to be overbooked by {PORTION['memory']} bytes", excess)


@check("ACCT-004", "With no mapping, a request gets memory that a claim already holds", source=KEP, needs=FULL_NODE)
def test_memory_claim_then_request(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    book_twice(drivers, workloads, "memory", claim_first=True).wait_until_running()

    excess = workloads.booking("memory").excess
    measure("overbooked by", excess / MEBIBYTE, "MiB")
    assert excess == PORTION["memory"], expected(f"the node to be overbooked by {PORTION['memory']} bytes", excess)


@check("ACCT-005", "A claim for CPUs that requests hold stays Pending", source=KEP, needs=FULL_NODE, wants="KEP-5517")
def test_cpu_claim_waits(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    second = book_twice(drivers, workloads, "cpu", claim_first=False, mapped=True)

    with gap:
        second.assert_unschedulable("Insufficient cpu")


@check("ACCT-006", "A request for CPUs that a claim holds stays Pending", source=KEP, needs=FULL_NODE, wants="KEP-5517")
def test_cpu_request_waits(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    second = book_twice(drivers, workloads, "cpu", claim_first=True, mapped=True)

    with gap:
        second.assert_unschedulable("Insufficient cpu")


@check("ACCT-007", "A claim for memory that requests hold stays Pending", source=KEP, needs=FULL_NODE, wants="KEP-5517")
def test_memory_claim_waits(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    second = book_twice(drivers, workloads, "memory", claim_first=False, mapped=True)

    with gap:
        second.assert_unschedulable("Insufficient memory")


@check(
    "ACCT-008", "A request for memory that a claim holds stays Pending", source=KEP, needs=FULL_NODE, wants="KEP-5517"
)
def test_memory_request_waits(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    second = book_twice(drivers, workloads, "memory", claim_first=True, mapped=True)

    with gap:
        second.assert_unschedulable("Insufficient memory")


@check(
    "ACCT-015",
    "Pod status shows what mapped claims take of the node, and nothing for a claim with no mapping",
    source=KEP,
    needs=Needs(features=(Feature.CONSUMABLE_CAPACITY, Feature.NODE_ALLOCATABLE), fills_node=True),
    takes=7,
)
def test_status_shows_amounts(drivers: Drivers, workloads: Workloads) -> None:
    workloads.unrequested("cpu", at_least=1)
    core = drivers.start_per_core(mapped=True).claim()
    memory = drivers.start_consumable("memory", mapped=True).claim(capacity={"memory": PORTION["memory"]})
    unmapped = drivers.start().claim()

    pod = workloads.running_pod(claims=[core, memory, unmapped])

    total = pod.claimed_total()
    assert total == {"cpu": 1, "memory": PORTION["memory"]}, expected(
        f"the status of {pod} to show 1 CPU and {PORTION['memory']} bytes in all", total
    )
    if workloads.cluster.names(Feature.NODE_ALLOCATABLE)["amounts"]:
        amounts = pod.claimed_amounts()
        assert amounts == {core.name: {"cpu": 1}, memory.name: {"memory": PORTION["memory"]}}, expected(
            f"1 CPU for {core}, {PORTION['memory']} bytes for {memory}, and no more", amounts
        )
