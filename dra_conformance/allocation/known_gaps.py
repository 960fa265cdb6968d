"""The shapes of the allocator's known gaps. clusters/versions.yaml has the link of each, and the releases that have it.

A failure counts for the first shape that it matches, so the narrow ones come first.
"""

from decimal import Decimal
from itertools import product

from msgspec.structs import replace

from dra_conformance.allocation.by_hand import claim, exactly, first_available, memory, pool, world
from dra_conformance.allocation.devices import published
from dra_conformance.allocation.reference import MOST_DEVICES
from dra_conformance.allocation.rules import Rule
from dra_conformance.allocation.shapes import Shape
from dra_conformance.allocation.world import (
    GI,
    LARGEST,
    NIC,
    Amount,
    Attribute,
    Capacity,
    Choice,
    Constraint,
    Counter,
    Device,
    Mapping,
    Pod,
    Range,
    RequestPolicy,
    Taint,
    World,
)
from dra_conformance.catalogue.needs import Feature

# What a scheduler breaks that overlooks a way to allocate.
_MISSED = (Rule.FITS, Rule.FIRST_AVAILABLE, Rule.REQUEUED)
_HUGE = 10**18
_CONSTRAINTS = ("match_attribute", "distinct_attribute")

_A, _B = Device("dev-0"), Device("dev-1")
_SECOND = claim(name="second")
_ALL = claim(exactly(all=True))
_MODEL = (Attribute("model", "string", "a"),)
_NUMA = (Constraint("numa"),)
_COUNTER = (Counter("set", "memory"),)
_HUGE_COUNTER = (Counter("set", "memory", Decimal(LARGEST)),)
_PART_A, _PART_B = (replace(device, consumes_counters=_COUNTER) for device in (_A, _B))
_MEMORY = (Capacity("memory", Decimal(4)),)
_HUGE_MEMORY = (Capacity("memory", Decimal(LARGEST)),)
_QUARTER_CPU = (Mapping("cpu", Decimal("0.25")),)
_SIXTEEN = [Device(f"dev-{number}") for number in range(16)]
_SHARED = replace(_A, capacity=_MEMORY, allow_multiple_allocations=True)
_IN_STEPS = RequestPolicy(Decimal(2), valid_range=Range(Decimal(2), step=Decimal(2)))
_HUGE_REQUEST = world(
    pool(replace(_SHARED, capacity=(Capacity("memory", Decimal(4), _IN_STEPS),))),
    claim(exactly(capacity_requests=memory(LARGEST))),
)


def _on_numa_nodes(*numbers: int) -> list[Device]:
    return [Device(f"dev-{index}", (Attribute("numa", "int", str(one)),)) for index, one in enumerate(numbers)]


def _may_get_more_than_a_slice_has(played: World) -> bool:
    for choice, node in product(played.choices(), played.nodes):
        usable = [one for one in published(played).values() if node in one.nodes and not one.pool.incomplete]
        matching = [one for one in usable if set(choice.selectors) <= set(one.device.attributes)]
        sizes = [1 if one.pool.slice_per_device else len(one.pool.devices) for one in matching]
        sizes += [1 for one in played.pools if one.outdated_slice == node]
        may_repeat = not choice.all and any(one.is_shared for one in matching)
        most = choice.count if may_repeat else len(sizes) if choice.all else min(choice.count, len(sizes))
        if sizes and min(sizes) < most <= MOST_DEVICES:
            return True
    return False


def _has_huge_counters(played: World) -> bool:
    consumed = (counter for one in published(played).values() for counter in one.device.consumes_counters)
    shared = (counter for one in played.pools for counter in one.shared_counters)
    return any(counter.amount >= _HUGE for counter in (*consumed, *shared))


def _maps_a_huge_capacity(played: World) -> bool:
    mapped = (one.device for one in published(played).values() if one.is_shared and one.device.mappings)
    return any(device.capacity[0].value >= _HUGE for device in mapped)


def _has_negative_capacity(played: World) -> bool:
    return any(one.has_negative_capacity for one in played.claims().values())


SHAPES = (
    Shape(
        "count-beyond-slice-panics",
        world(pool(_A, _B, slice_per_device=True), claim(exactly(count=2))),
        (Rule.NO_CRASH,),
        dropped=("count", "all"),
        words="CmpRequestOverCapacity",
        in_code_of=Feature.CONSUMABLE_CAPACITY,
        is_avoided_in=_may_get_more_than_a_slice_has,
    ),
    Shape(
        "counts-overflow",
        world(claim(exactly(count=LARGEST), exactly("other"))),
        (Rule.NO_CRASH,),
        dropped=("count",),
        words="makeslice",
    ),
    Shape(
        "all-devices-with-counters",
        world(pool(_PART_A, shared_counters=_COUNTER), _ALL),
        (Rule.NO_CRASH,),
        dropped=("all",),
        beside=("consumes_counters",),
        words="checkAvailableCounters",
    ),
    Shape(
        "allocated-claim-breaks-scoring",
        world(pool(_A, _B, node_selector=(0, 1)), claim(), Pod("pod-1", (_SECOND,), ("claim",)), more_nodes=(1,)),
        (Rule.NO_ERROR,),
        dropped=("shared_claims",),
        words="Score",
    ),
    Shape(
        "all-errs-on-incomplete-pool",
        world(pool(_A), pool(_A, name="other", node=1, incomplete=True), _ALL, more_nodes=(1,)),
        (Rule.NO_ERROR,),
        dropped=("all",),
        words="is currently being updated",
    ),
    Shape(
        "all-errs-on-constraint",
        world(
            pool(*_on_numa_nodes(0)),
            pool(_A, name="other", node=1),
            replace(_ALL, match_attribute=_NUMA),
            more_nodes=(1,),
        ),
        (Rule.NO_ERROR,),
        dropped=_CONSTRAINTS,
        beside=("all",),
        words="constraint would not be satisfied",
    ),
    Shape(
        "negative-capacity-is-allocated",
        world(pool(_SHARED), claim(exactly(capacity_requests=memory(-1)))),
        (Rule.SHARE,),
        dropped=("capacity_requests",),
        is_avoided_in=_has_negative_capacity,
    ),
    Shape("capacity-overflows", _HUGE_REQUEST, (Rule.SHARE,), dropped=("step",), words="which is negative"),
    Shape("huge-capacity-errs", _HUGE_REQUEST, (Rule.NO_ERROR,), dropped=("valid_range",), words="range arithmetic"),
    Shape(
        "huge-request-is-overwritten",
        world(
            pool(replace(_SHARED, capacity=(Capacity("memory", Decimal(4), RequestPolicy(Decimal(1))),))),
            claim(
                exactly("other"), first_available(Choice("first", capacity_requests=memory(LARGEST)), Choice("second"))
            ),
        ),
        (Rule.NO_ERROR,),
        dropped=("request_policy",),
        words="field is immutable",
    ),
    Shape(
        "mapping-overflows",
        world(pool(replace(_SHARED, capacity=_HUGE_MEMORY, mappings=(Mapping("memory", Decimal(GI)),))), claim()),
        (Rule.NODE_RESOURCES,),
        dropped=("mappings",),
        is_avoided_in=_maps_a_huge_capacity,
    ),
    Shape(
        "freed-cpus-wake-no-claim",
        world(
            pool(replace(_A, mappings=_QUARTER_CPU)),
            Pod("pod-0", resources=(Amount("cpu", Decimal(4)),)),
            Pod("pod-1", (claim(),), then_deleted=("pod-0",)),
        ),
        (Rule.REQUEUED,),
        dropped=("mappings",),
        beside=("resources",),
    ),
    Shape(
        "mapping-of-another-driver",
        # Each lookup finds either driver's device by chance, and one wrong one of 16 lets the pod in.
        world(
            pool(*(replace(one, attributes=_MODEL, mappings=_QUARTER_CPU) for one in _SIXTEEN), slice_per_device=True),
            pool(*_SIXTEEN, driver=NIC, slice_per_device=True),
            Pod("pod-0", (claim(exactly(count=16, selectors=_MODEL)),), resources=(Amount("cpu", Decimal("0.25")),)),
        ),
        (Rule.NODE_RESOURCES, Rule.NO_ERROR, *_MISSED),
        dropped=("driver",),
        beside=("mappings",),
    ),
    Shape(
        "shares-consume-no-counters",
        world(
            pool(
                replace(_PART_A, allow_multiple_allocations=True),
                replace(_PART_B, attributes=_MODEL),
                shared_counters=_COUNTER,
            ),
            claim(),
            claim(exactly(selectors=_MODEL), name="second"),
        ),
        (Rule.COUNTERS,),
        dropped=("allow_multiple_allocations",),
    ),
    Shape(
        "huge-counters-are-overwritten",
        world(
            pool(replace(_A, consumes_counters=_HUGE_COUNTER), _B, shared_counters=_COUNTER),
            claim(exactly(), exactly("other")),
        ),
        (Rule.COUNTERS,),
        dropped=("amount",),
        is_avoided_in=_has_huge_counters,
    ),
    Shape(
        "count-repeats-a-device",
        world(pool(*(replace(one, allow_multiple_allocations=True) for one in (_A, _B))), claim(exactly(count=2))),
        (Rule.COUNT,),
        dropped=("count",),
        beside=("allow_multiple_allocations",),
        words="which are not distinct",
    ),
    Shape(
        "distinct-attribute-ignored",
        world(pool(*_on_numa_nodes(0, 0)), claim(exactly(), exactly("other"), distinct_attribute=_NUMA)),
        (Rule.CONSTRAINTS,),
        dropped=("distinct_attribute",),
        words="another",
    ),
    Shape(
        "distinct-attribute-forgets-devices",
        world(pool(*_on_numa_nodes(0, 1, 0)), claim(exactly(count=3), distinct_attribute=_NUMA)),
        (Rule.CONSTRAINTS,),
        dropped=("count", "all"),
        beside=("distinct_attribute",),
        words="another",
    ),
    Shape(
        "outdated-slice-is-used",
        world(pool(node=1, outdated_slice=0), claim(), more_nodes=(1,)),
        (Rule.MATCHES,),
        dropped=("outdated_slice",),
        beside=("more_nodes",),
        words="no current slice",
    ),
    Shape(
        "capacity-name-needs-same-spelling",
        world(pool(_SHARED), claim(exactly(capacity_requests=memory(1), qualified_names=True))),
        _MISSED,
        dropped=("qualified_names",),
    ),
    Shape(
        "all-skips-a-full-device",
        world(
            pool(_SHARED),
            pool(_B, name="other"),
            claim(exactly(capacity_requests=memory(4))),
            replace(_ALL, name="second"),
        ),
        (Rule.ALL,),
        dropped=("allow_multiple_allocations",),
        beside=("all", "capacity"),
        words="without",
    ),
    Shape(
        "second-choice-is-not-all",
        world(
            pool(_A, _B),
            claim(first_available(Choice("first", selectors=_MODEL), Choice("second", all=True))),
        ),
        (Rule.ALL, Rule.COUNT, *_MISSED),
        dropped=("all",),
        beside=("first_available",),
    ),
    Shape(
        "admin-access-needs-counters",
        world(pool(_PART_A, shared_counters=_COUNTER), claim(), claim(exactly(admin_access=True), name="second")),
        _MISSED,
        dropped=("admin_access",),
        beside=("consumes_counters",),
    ),
    Shape(
        "admin-access-needs-capacity",
        world(pool(_SHARED), claim(), claim(exactly(admin_access=True), name="second")),
        _MISSED,
        dropped=("admin_access",),
        beside=("allow_multiple_allocations", "capacity"),
    ),
    Shape(
        "admin-access-takes-the-device",
        world(pool(_A), Pod("pod-0", (claim(exactly(admin_access=True)), _SECOND))),
        _MISSED,
        dropped=("admin_access",),
    ),
    Shape(
        "counters-of-another-driver",
        world(
            pool(_PART_A, shared_counters=_COUNTER),
            pool(_PART_A, shared_counters=_COUNTER, driver=NIC),
            claim(exactly(), exactly("other")),
        ),
        (Rule.COUNTERS, *_MISSED),
        dropped=("driver",),
        beside=("consumes_counters",),
    ),
    Shape(
        "each-share-consumes-counters",
        world(
            pool(replace(_PART_A, allow_multiple_allocations=True), shared_counters=_COUNTER),
            claim(exactly(), exactly("other")),
        ),
        _MISSED,
        dropped=("allow_multiple_allocations",),
        beside=("consumes_counters",),
    ),
    Shape(
        "refused-device-keeps-counters",
        world(pool(replace(_PART_A, taints=(Taint("hot", "NoSchedule"),)), _PART_B, shared_counters=_COUNTER), claim()),
        _MISSED,
        dropped=("taints", *_CONSTRAINTS),
        beside=("consumes_counters",),
    ),
    Shape(
        "capacity-of-another-device",
        world(pool(_A, replace(_B, capacity=_MEMORY)), claim(exactly(capacity_requests=memory(1)))),
        _MISSED,
        dropped=("capacity", "capacity_requests"),
    ),
)
