"""Mistakes of the scheduler's allocator that nobody has reported yet."""

from dra_conformance import Allocator, Needs, check


@check(
    "ALLOC-001",
    "In generated worlds, the scheduler books nothing twice, meets each claim, schedules each pod that fits, "
    "and neither crashes nor errs",
    source="https://kubernetes.io/docs/reference/kubernetes-api/workload-resources/resource-claim-v1/",
    hint="The evidence has a manifest for each finding. Its first lines say how to apply it.",
    needs=Needs(outages=True),
    meets=Allocator.KNOWN_GAPS,
    takes=40,
)
def test_generated_worlds(dra_allocator: Allocator) -> None:
    dra_allocator.search()
