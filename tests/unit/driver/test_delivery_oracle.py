"""The delivery oracle's rules pass each way of delivering what was allocated, and no way of delivering less."""

import uuid
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.calls.wire import Answer
from dra_conformance.driver.devices import container_edits
from dra_conformance.driver.devices.baseline import CDI_SPEC, CONTAINER, Baseline, Delivery
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container import ContainerView, parse_view
from dra_conformance.driver.devices.container_edits import CORES, DEVICE_NODE, LINK, VARIABLE, Edit
from dra_conformance.driver.devices.kubelet_checkpoint import PreparedDevice
from dra_conformance.driver.oracles import delivery_rules as rules
from dra_conformance.driver.oracles.delivery_rules import Rule

NAMES = [f"gpu-{number}" for number in range(12)]
PUBLISHED = {("node", name): {"name": name} for name in NAMES}
COMMON = Edit(DEVICE_NODE, "/dev/gpuctl")
# Ways in which drivers show a device. Only some of them name it.
STYLES = {
    "named device node": lambda name: {Edit(DEVICE_NODE, f"/dev/{name}")},
    "numbered device node": lambda name: {Edit(DEVICE_NODE, f"/dev/card{name[4:]}"), COMMON},
    "variable": lambda name: {Edit(VARIABLE, f"GPU_DEVICE_{name[4:]}", name)},
    "variable with noise": lambda name: {
        Edit(DEVICE_NODE, f"/dev/card{name[4:]}"),
        Edit(VARIABLE, "TOKEN", uuid.uuid4().hex),
    },
}
styles = st.sampled_from(list(STYLES.values()))


def claim_for(*names, **fields):
    results = [{"request": f"r{number}", "pool": "node", "device": name, **fields} for number, name in enumerate(names)]
    return ClaimRef("namespace", "claim", results=tuple(results))


def delivered(style, allocated, given=None):
    """The reply names what was allocated, whatever was given."""
    claim = claim_for(*allocated)
    reply = tuple(
        PreparedDevice("node", one["device"], (one["request"],), (f"example.com/gpu={claim.uid}-{one['device']}",))
        for one in claim.results
    )
    shown = frozenset(edit for name in (allocated if given is None else given) for edit in style(name))
    return Delivery(claim, reply, {CDI_SPEC: shown, CONTAINER: shown})


def learnt(style):
    """As discovery learns it: two claims at once, and then the second one's device again."""
    baseline, first, second = Baseline(), delivered(style, ["gpu-0"]), delivered(style, ["gpu-1"])
    baseline.learn_from_first(first)
    baseline.learn_from_pair(first, second)
    baseline.learn_from_repeat(second, delivered(style, ["gpu-1"]), first)
    return baseline


def broken(now, baseline, *earlier, held=True):
    problems = [*rules.against_baseline(now, baseline), *rules.against_allocation(now, PUBLISHED)]
    problems += [found for one in earlier for found in rules.against_earlier(now, one, baseline, lambda: held)]
    return {problem.rule for problem in problems}


@given(styles, st.lists(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True), max_size=4))
def test_a_sound_driver_breaks_no_rule(style, allocations):
    baseline, deliveries = learnt(style), [delivered(style, names) for names in allocations]

    for position, now in enumerate(deliveries):
        assert not broken(now, baseline, *deliveries[:position], held=False)


@given(styles, st.sampled_from(NAMES))
def test_a_success_with_nothing_in_it_is_no_delivery(style, name):
    empty = delivered(style, [name], given=[])

    assert Rule.DELIVERED in broken(replace(empty, reply=()), learnt(style))
    assert Rule.DELIVERED in broken(empty, learnt(style))


@given(styles, st.sampled_from(NAMES))
def test_a_reply_without_its_cdi_ids_is_no_delivery(style, name):
    whole = delivered(style, [name])
    reply = tuple(PreparedDevice(device.pool, device.name, device.requests, ()) for device in whole.reply)

    assert Rule.DELIVERED in broken(replace(whole, reply=reply), learnt(style))


@given(styles, st.permutations(NAMES))
def test_another_device_than_the_allocated_one(style, names):
    first, wrong = delivered(style, names[:1]), delivered(style, names[1:2], given=names[:1])

    assert Rule.OWN_DEVICE in broken(wrong, learnt(style), first)


def test_an_edit_that_names_another_device_needs_no_earlier_claim():
    style = STYLES["variable"]

    assert Rule.OWN_DEVICE in broken(delivered(style, ["gpu-1"], given=["gpu-11"]), Baseline())


@given(styles, st.permutations(NAMES))
def test_only_the_first_of_two_devices(style, names):
    short = delivered(style, names[:2], given=names[:1])

    assert Rule.EVERY_DEVICE in broken(delivered(style, names[:1]), learnt(style), short, held=False)


def test_the_same_device_must_show_as_it_did():
    style = STYLES["numbered device node"]
    earlier, now = delivered(style, ["gpu-3"]), delivered(style, ["gpu-3"], given=["gpu-4"])

    assert broken(now, learnt(style), earlier, held=False) == {Rule.OWN_DEVICE}


def pinned_to(core):
    shown = frozenset({Edit(CORES, "", str(core))})
    claim = claim_for("gpu-0", shareID=str(uuid.uuid4()))
    return Delivery(claim, (), {CDI_SPEC: frozenset(), CONTAINER: shown}, cores=frozenset({core}))


@pytest.mark.parametrize(
    ("core", "held", "expected"), [(0, True, {Rule.GIVEN_ONCE}), (0, False, set()), (1, True, set())]
)
def test_a_core_serves_one_claim_at_a_time(core, held, expected):
    baseline = Baseline()
    baseline.learn_from_first(pinned_to(0))
    baseline.learn_from_pair(pinned_to(0), pinned_to(1))

    assert broken(pinned_to(core), baseline, pinned_to(0), held=held) == expected


@given(st.uuids().map(str), st.uuids().map(str), st.sampled_from([str, str.upper, lambda uid: uid.replace("-", "_")]))
def test_a_claims_uid_does_not_tell_devices_apart(one, other, spelt):
    first, second = (
        container_edits.anonymous([Edit(VARIABLE, f"DEVICE_{spelt(uid)}", "x")], {uid: "claim uid"})
        for uid in (one, other)
    )

    assert first == second


def test_a_container_is_held_against_its_edits_and_against_a_plain_one():
    parts = [
        "A=1\0HOSTNAME=pod\0",
        "1 2 0:3 / /dev rw - tmpfs tmpfs rw",
        "Cpus_allowed_list:\t1\n",
        "lo 00\nnet1 aa",
        "/dev/gpu0",
    ]
    view = parse_view("\n--dra-conformance--\n".join([*parts, "/dev/gpu0 c3:0\n/dev/null 1:3"]))
    plain = ContainerView({}, {"/dev/null": "1:3"}, {"/dev": "/"}, {"lo": "00"}, frozenset({0, 1}))
    absent = [Edit(VARIABLE, "B", "1"), Edit(DEVICE_NODE, "/dev/gpu1")]

    assert view.lacks([Edit(VARIABLE, "A", "1"), Edit(DEVICE_NODE, "/dev/gpu0"), *absent]) == absent
    assert view.lacks([Edit(VARIABLE, "A", "2")])
    assert container_edits.kinds_of(view.beyond(plain)) == {VARIABLE, DEVICE_NODE, LINK, CORES}
    assert not view.beyond(view)


@pytest.mark.parametrize(
    ("code", "entry", "refuses"),
    [
        (None, {"error": "no"}, True),
        ("UNKNOWN", None, True),
        (None, {}, False),
        (None, None, False),
        *((code, None, False) for code in ("DEADLINE_EXCEEDED", "UNAVAILABLE", "UNIMPLEMENTED")),
    ],
)
def test_a_hang_a_crash_and_a_missing_entry_are_no_refusal(code, entry, refuses):
    claim = claim_for("gpu-0")
    answer = Answer([claim], 1, code, "", {} if entry is None else {claim.uid: entry})

    assert answer.refuses(claim) == refuses
    assert bool(answer.errors) == (entry != {})
