"""Requests and claims are counted apart, so together they can exceed a node (KEP-5517).

One pod requests all that is unrequested, and another claims a fixed portion. On any host, that is the excess.
"""

from dra_conformance import Drivers, Feature, KnownGap, Measure, Needs, Pod, Workloads, check

KEP = "https://github.com/kubernetes/enhancements/issues/5517"
FULL_NODE = Needs(features=(Feature.CONSUMABLE_CAPACITY,), fills_node=True)
MEBIBYTE = 1 << 20
PORTION = {"cpu": 1, "memory": 256 * MEBIBYTE}


def book_twice(drivers: Drivers, workloads: Workloads, resource: str, *, claim_first: bool) -> Pod:
    """Runs the first pod, and returns the second once the scheduler has placed it or found the node full."""
    claim = drivers.start_consumable(resource).claim(capacity={resource: PORTION[resource]})
    everything = {resource: workloads.unrequested(resource, at_least=PORTION[resource])}
    if claim_first:
        workloads.running_pod(claim=claim)
        second = workloads.pod(requests=everything)
    else:
        workloads.running_pod(requests=everything)
        second = workloads.pod(claim=claim)
    second.wait_for_scheduler(may_refuse_with=f"Insufficient {resource}")
    return second


@check("ACCT-001", "A claim gets CPUs that requests already hold", source=KEP, needs=FULL_NODE, describes="KEP-5517")
def test_cpu_request_then_claim(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    book_twice(drivers, workloads, "cpu", claim_first=False).wait_until_running()

    excess = workloads.booking("cpu").excess
    measure("overbooked by", excess, "CPU")
    assert excess == PORTION["cpu"]


@check("ACCT-002", "A request gets CPUs that a claim already holds", source=KEP, needs=FULL_NODE, describes="KEP-5517")
def test_cpu_claim_then_request(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    book_twice(drivers, workloads, "cpu", claim_first=True).wait_until_running()

    excess = workloads.booking("cpu").excess
    measure("overbooked by", excess, "CPU")
    assert excess == PORTION["cpu"]


@check("ACCT-003", "A claim gets memory that requests already hold", source=KEP, needs=FULL_NODE, describes="KEP-5517")
def test_memory_request_then_claim(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    book_twice(drivers, workloads, "memory", claim_first=False).wait_until_running()

    excess = workloads.booking("memory").excess
    measure("overbooked by", excess / MEBIBYTE, "MiB")
    assert excess == PORTION["memory"]


@check(
    "ACCT-004", "A request gets memory that a claim already holds", source=KEP, needs=FULL_NODE, describes="KEP-5517"
)
def test_memory_claim_then_request(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    book_twice(drivers, workloads, "memory", claim_first=True).wait_until_running()

    excess = workloads.booking("memory").excess
    measure("overbooked by", excess / MEBIBYTE, "MiB")
    assert excess == PORTION["memory"]


@check("ACCT-005", "A claim for CPUs that requests hold stays Pending", source=KEP, needs=FULL_NODE, wants="KEP-5517")
def test_cpu_claim_waits(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    second = book_twice(drivers, workloads, "cpu", claim_first=False)

    with gap:
        second.assert_unschedulable("Insufficient cpu")


@check("ACCT-006", "A request for CPUs that a claim holds stays Pending", source=KEP, needs=FULL_NODE, wants="KEP-5517")
def test_cpu_request_waits(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    second = book_twice(drivers, workloads, "cpu", claim_first=True)

    with gap:
        second.assert_unschedulable("Insufficient cpu")


@check("ACCT-007", "A claim for memory that requests hold stays Pending", source=KEP, needs=FULL_NODE, wants="KEP-5517")
def test_memory_claim_waits(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    second = book_twice(drivers, workloads, "memory", claim_first=False)

    with gap:
        second.assert_unschedulable("Insufficient memory")


@check(
    "ACCT-008", "A request for memory that a claim holds stays Pending", source=KEP, needs=FULL_NODE, wants="KEP-5517"
)
def test_memory_request_waits(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    second = book_twice(drivers, workloads, "memory", claim_first=True)

    with gap:
        second.assert_unschedulable("Insufficient memory")
