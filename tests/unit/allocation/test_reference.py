"""Each rule accepts a sound outcome, and refuses the same outcome once it is tampered with."""

from dataclasses import replace
from decimal import Decimal

import pytest
from msgspec.structs import replace as replace_field

from dra_conformance.allocation.by_hand import claim, exactly, first_available, memory, pool, world
from dra_conformance.allocation.reference import Reference
from dra_conformance.allocation.rules import Allocation, Decision, Result, Rule
from dra_conformance.allocation.world import (
    GPU,
    LARGEST,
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
    Toleration,
)

D = Decimal
PENDING = Decision(reason="Unschedulable")
A, B = Device("a"), Device("b")
SECOND = claim(name="second")
MODEL = (Attribute("model", "string", "x"),)
NUMA = (Constraint("numa"),)
COUNTERS = (Counter("set", "memory", D(2)),)
HOT = Device("a", taints=(Taint("hot", "NoSchedule", "very"),))
CPUS = Device("a", mappings=(Mapping("cpu", D(3)),))
TWO_CPUS = Pod("pod-1", resources=(Amount("cpu", D(2)),))
PARTITIONS = pool(
    Device("a", consumes_counters=COUNTERS), Device("b", consumes_counters=COUNTERS), shared_counters=COUNTERS
)
STEPS = RequestPolicy(D(2), valid_range=Range(D(2), step=D(2)))
WHOLE = Device("b", capacity=(Capacity("memory", D(5)),))
ALL_OF_FIVE = claim(exactly(all=True, capacity_requests=memory(5)))


def on_numa(name, value, type="int"):
    return Device(name, (Attribute("numa", type, value),))


def shared(policy=None, value=4):
    return Device("a", capacity=(Capacity("memory", D(value), policy),), allow_multiple_allocations=True)


def wanting(amount, name="claim"):
    return claim(exactly(capacity_requests=memory(amount)), name=name)


def got(device, request="req", in_pool="pool", **fields):
    return Result(request, f"{GPU}/{in_pool}/{device}", **fields)


def share(amount, id="1"):
    return got("a", consumed_capacity={"memory": D(amount)}, share_id=id)


def given(*results, to="claim", node=0, nodes=None, pods=("pod-0", "pod-1")):
    return Decision(node, {to: Allocation(results, frozenset(nodes or [node]), frozenset(pods))})


def broken_rule(played, decisions):
    reference = Reference(played)
    for pod, decision in zip(played.pods, decisions, strict=True):
        if violation := reference.judge(pod, decision):
            return violation.rule
        reference = reference.after(pod, decision).without(pod.then_deleted)
    return None


# The rule, a world, sound decisions, and another decision for the last pod.
TAMPERED = {
    "a device for two claims": (
        Rule.DEVICE_ONCE,
        world(pool(A, B), claim(), SECOND),
        [given(got("a")), given(got("b"), to="second")],
        given(got("a"), to="second"),
    ),
    "a device for two requests": (
        Rule.DEVICE_ONCE,
        world(pool(A, B), claim(exactly(), exactly("other"))),
        [given(got("a"), got("b", "other"))],
        given(got("a"), got("a", "other")),
    ),
    "overlapping partitions": (
        Rule.COUNTERS,
        world(PARTITIONS, claim(), SECOND),
        [given(got("a")), PENDING],
        given(got("b"), to="second"),
    ),
    "a share too many": (
        Rule.CAPACITY,
        world(pool(shared()), wanting(3), wanting("1.001", "second")),
        [given(share(3)), PENDING],
        given(share("1.001", "2"), to="second"),
    ),
    "CPUs of a claim and of a request": (
        Rule.NODE_RESOURCES,
        world(pool(CPUS), claim(), TWO_CPUS),
        [given(got("a")), PENDING],
        Decision(0),
    ),
    "a device too few": (
        Rule.COUNT,
        world(pool(A, B), claim(exactly(count=2))),
        [given(got("a"), got("b"))],
        given(got("a")),
    ),
    "no device": (Rule.COUNT, world(pool(A), claim()), [given(got("a"))], given()),
    "one of all": (Rule.ALL, world(pool(A, B), claim(exactly(all=True))), [given(got("a"), got("b"))], given(got("b"))),
    "all but a device whose policy allows the request": (
        Rule.ALL,
        world(pool(shared(STEPS, 6), WHOLE), ALL_OF_FIVE),
        [given(got("a", consumed_capacity={"memory": D(6)}, share_id="1"), got("b"))],
        given(got("b")),
    ),
    "all of an incomplete pool": (
        Rule.ALL,
        world(pool(A, incomplete=True), claim(exactly(all=True))),
        [PENDING],
        given(got("a")),
    ),
    "another model": (
        Rule.MATCHES,
        world(pool(Device("a", MODEL), B), claim(exactly(selectors=MODEL))),
        [given(got("a"))],
        given(got("b")),
    ),
    "a device that was removed": (
        Rule.MATCHES,
        world(pool(A, outdated_slice=0), claim()),
        [given(got("a"))],
        given(got("removed")),
    ),
    "a taint of another value": (
        Rule.TAINTS,
        world(pool(HOT), claim(exactly(tolerations=(Toleration("hot", equal_to="a bit"),)))),
        [PENDING],
        given(got("a")),
    ),
    "a match of another type": (
        Rule.CONSTRAINTS,
        world(pool(on_numa("a", "1"), on_numa("b", "1", "string")), claim(exactly(count=2), match_attribute=NUMA)),
        [PENDING],
        given(got("a"), got("b")),
    ),
    "equal where distinct": (
        Rule.CONSTRAINTS,
        world(pool(on_numa("a", "1"), on_numa("b", "1")), claim(exactly(count=2), distinct_attribute=NUMA)),
        [PENDING],
        given(got("a"), got("b")),
    ),
    "not rounded up": (Rule.SHARE, world(pool(shared(STEPS)), wanting(3)), [given(share(4))], given(share(3))),
    "an overflow": (Rule.SHARE, world(pool(shared(STEPS)), wanting(LARGEST)), [PENDING], given(share(-LARGEST - 1))),
    "one shareID twice": (
        Rule.SHARE,
        world(pool(shared()), wanting(1), wanting(1, "second")),
        [given(share(1)), given(share(1, "2"), to="second")],
        given(share(1), to="second"),
    ),
    "admin access unasked": (
        Rule.ADMIN_ACCESS,
        world(pool(A), claim()),
        [given(got("a"))],
        given(got("a", admin_access=True)),
    ),
    "another node": (
        Rule.NODE_ACCESS,
        world(pool(A), claim(), more_nodes=(1,)),
        [given(got("a"))],
        given(got("a"), node=1),
    ),
    "a wide node selector": (
        Rule.NODE_ACCESS,
        world(pool(A), claim(), more_nodes=(1,)),
        [given(got("a"))],
        given(got("a"), nodes=(0, 1)),
    ),
    "not reserved": (Rule.RESERVED, world(pool(A), claim()), [given(got("a"))], given(got("a"), pods=())),
    "not allocated": (Rule.RESERVED, world(pool(A), claim()), [given(got("a"))], Decision(0)),
    "a shared claim moves": (
        Rule.RESERVED,
        world(pool(A, B), claim(), Pod("pod-1", shared_claims=("claim",))),
        [given(got("a")), given(got("a"))],
        given(got("b")),
    ),
    "the second choice": (
        Rule.FIRST_AVAILABLE,
        world(pool(A), claim(first_available(Choice("first"), Choice("second")))),
        [given(got("a", "req/first"))],
        given(got("a", "req/second")),
    ),
    "a free device": (Rule.FITS, world(pool(A), claim()), [given(got("a"))], PENDING),
    "a tolerated taint": (
        Rule.FITS,
        world(pool(HOT), claim(exactly(tolerations=(Toleration(),)))),
        [given(got("a"))],
        PENDING,
    ),
    "only after backtracking": (
        Rule.FITS,
        world(pool(Device("a", MODEL), B), claim(exactly(), exactly("other", selectors=MODEL))),
        [given(got("b"), got("a", "other"))],
        PENDING,
    ),
    "admin access to a device in use": (
        Rule.FITS,
        world(pool(A), claim(), claim(exactly(admin_access=True), name="second")),
        [given(got("a")), given(got("a", admin_access=True), to="second")],
        PENDING,
    ),
    "another node's pool is incomplete": (
        Rule.FITS,
        world(pool(A), pool(B, name="other", node=1, incomplete=True), claim(exactly(all=True)), more_nodes=(1,)),
        [given(got("a"))],
        PENDING,
    ),
    "freed counters": (
        Rule.FITS,
        world(PARTITIONS, claim(), Pod("pod-1", then_deleted=("pod-0",)), SECOND),
        [given(got("a")), Decision(0), given(got("b"), to="second", pods=("pod-2",))],
        PENDING,
    ),
    "an error": (Rule.NO_ERROR, world(pool(), claim()), [PENDING], replace(PENDING, reason="SchedulerError")),
}
# The reference sees one decision at a time. These are in test_trial.py.
OVER_TIME = {Rule.REQUEUED, Rule.DEALLOCATED, Rule.ANSWERS, Rule.NO_CRASH}


@pytest.mark.parametrize(("rule", "played", "sound", "tampered"), TAMPERED.values(), ids=TAMPERED)
def test_a_sound_outcome_passes_and_a_tampered_one_breaks_its_rule(rule, played, sound, tampered):
    assert broken_rule(played, sound) is None
    assert broken_rule(played, [*sound[:-1], tampered]) == rule


def test_each_rule_is_tampered_with():
    assert {rule for rule, *_ in TAMPERED.values()} | OVER_TIME == set(Rule)


def test_admin_access_need_not_say_what_it_consumes():
    mapped = replace_field(shared(), mappings=CPUS.mappings)
    played = world(pool(mapped), claim(exactly(admin_access=True)), TWO_CPUS)

    assert broken_rule(played, [given(got("a", admin_access=True)), PENDING]) == Rule.FITS


@pytest.mark.parametrize(
    "played",
    [
        world(pool(A, incomplete=True), claim()),
        world(pool(A), pool(name="other", incomplete=True), claim(exactly(all=True))),
        world(pool(Device("b", mappings=(Mapping("cpu", D(5)),)), A), claim()),
    ],
    ids=["an incomplete pool", "All beside an incomplete pool", "another device has too many CPUs"],
)
def test_where_the_documentation_leaves_room_either_outcome_passes(played):
    assert broken_rule(played, [PENDING]) is None
    assert broken_rule(played, [given(got("a"))]) is None


@pytest.mark.parametrize(
    "policy",
    [RequestPolicy(D(1), valid_range=Range(D(1), max=D(3))), RequestPolicy(D(1), valid_values=(D(1),)), STEPS],
    ids=["above the range", "above the values", "rounded past the capacity"],
)
def test_all_may_leave_out_a_device_that_its_policy_makes_ineligible(policy):
    played = world(pool(shared(policy, 5), WHOLE), ALL_OF_FIVE)

    assert broken_rule(played, [PENDING]) is None
    assert broken_rule(played, [given(got("b"))]) is None
