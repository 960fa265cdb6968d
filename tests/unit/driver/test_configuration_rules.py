"""An effect shows through any noise, noise alone never shows, and conflicts suit every way of merging."""

import itertools
import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.devices.cdi import Specs
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container_edits import VARIABLE, Edit
from dra_conformance.driver.devices.facts import FILE, INSPECT, PROBE, facts_in, listed
from dra_conformance.driver.oracles import samples
from dra_conformance.driver.oracles.conflicts import MOST_ZEROS, conflicts, variants
from dra_conformance.driver.oracles.history import left_by
from dra_conformance.driver.oracles.samples import Look, Samples, confirmed, difference, effect_of
from dra_conformance.driver.oracles.spelling import misapplied
from dra_conformance.driver.profile.configs import canonical

CLAIM = ClaimRef("ns", "claim-1", results=({"request": "a", "device": "gpu-0"}, {"request": "b/x", "device": "gpu-1"}))
TICKS = itertools.count(100)
# Ways in which a setting stands beside something that differs each time.
STYLES = {
    "lines": lambda mode, noise: f"mode={mode}\nrun={noise}\n",
    "one line": lambda mode, noise: f"run={noise} mode={mode}",
    "commas": lambda mode, noise: f"mode={mode},run={noise}",
    "table": lambda mode, noise: f"gpu-0  {noise}  {mode}",
    "bare words": lambda mode, noise: f"{noise}\n{mode}",
    "JSON": lambda mode, noise: json.dumps({"run": noise, "devices": [{"name": "x", "mode": mode}]}),
    "JSON stream": lambda mode, noise: f'{{"run": "{noise}"}}\n{{"mode": "{mode}"}}',
    "YAML": lambda mode, noise: f"a:\n  mode: fast\nb:\n  mode: slow\nc:\n  mode: {mode}\n  run: {noise}",
    "INI": lambda mode, noise: f"[a]\nmode = fast\n[b]\nmode = slow\n[c]\nmode = {mode}\nrun = {noise}",
}
NOISES = {
    "UUID": lambda: str(uuid.uuid4()),
    "counter": lambda: str(next(TICKS)),
    "time": lambda: f"2027-01-02T10:{next(TICKS) % 60:02}:00Z",
}


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(samples, "_let_clocks_move", lambda: None)


def facts(text, kind=FILE):
    return facts_in([Edit(kind, "/etc/gpu", text)], CLAIM, {})


def sampled(write, kind=FILE, times=1):
    found = Samples(Look(facts(write(), kind)), lambda: facts(write(), kind))
    for _ in range(times - 1):
        found.again()
    return found


def in_turn(*texts):
    """The last one stays."""
    return itertools.chain(texts, itertools.repeat(texts[-1])).__next__


@pytest.mark.parametrize("noise", NOISES.values(), ids=NOISES)
@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
def test_a_setting_shows_beside_noise_and_the_noise_does_not(style, noise):
    slow, slow_too, fast = (sampled(lambda mode=mode: style(mode, noise())) for mode in ("slow", "slow", "fast"))

    assert not confirmed(lambda: difference(slow, slow_too), slow_too, slow)
    assert [[fact.value for fact in side] for side in effect_of(fast, slow)] == [["slow"], ["fast"]]


def test_a_clock_that_ticks_once_between_two_claims_is_no_effect():
    assert not effect_of(sampled(in_turn("up=6")), sampled(in_turn("up=5", "up=6")))


def test_a_value_that_alternates_is_no_difference():
    turns = itertools.cycle(["slot=0", "slot=1"])
    first, second = sampled(turns.__next__), sampled(turns.__next__)

    assert not confirmed(lambda: difference(first, second), second, first)


@pytest.mark.parametrize("time", ["2027-01-02T10:11:12.5+01:00", "2027-01-02 10:11", "10:11:12", "1799999999123"])
def test_a_time_is_masked(time):
    assert facts(f"at={time}") == facts("at=2030-12-12T00:00:00Z")


@pytest.mark.parametrize(("one", "other"), [("00:17:00.1", "00:18:00.1"), ("02:10:11:12:00", "02:10:11:13:00")])
def test_an_address_is_not_taken_for_a_time(one, other):
    assert facts(f"at={one}") != facts(f"at={other}")


def test_the_order_of_lines_and_of_named_items_does_not_count():
    items = [{"name": "x", "mode": "fast"}, {"name": "y", "mode": "slow"}]

    assert facts("a=1\nb=2") == facts("b=2\r\na=1\r\n")
    assert facts(json.dumps(items)) == facts(json.dumps(items[::-1]))
    assert facts(json.dumps(items)) != facts(json.dumps([items[0] | {"name": "y"}, items[1] | {"name": "x"}]))


def test_a_line_goes_to_the_request_whose_device_it_names():
    found = facts("gpu-0 fast\ngpu-1:\n  mode: slow\ngpu-0 gpu-1 linked\ngpu-10 other\n")

    owners = {fact.value: fact.request for fact in found}
    assert [owners[word] for word in ("fast", "slow", "linked", "other")] == ["a", "b", "", ""]


def test_a_binary_file_is_compared_whole():
    assert facts("\0a") != facts("\0b")
    assert len(facts("\0a b\nc")) == 1


def test_a_credential_in_a_file_is_not_shown():
    shown = listed(facts('password=sesame\nid=a1B2c3D4e5F6\n{"auth": {"token": "abc"}}\nmode=fast'))

    assert "mode=fast" in shown
    assert [word for word in ("sesame", "a1B2", "abc") if word in shown] == []


@given(st.text() | st.text('{}[]":,= \na1<>'))
def test_any_text_gives_the_same_facts_twice(text):
    assert facts(text) == facts(text) != frozenset()


@pytest.mark.parametrize("text", ["[" * 30_000, "a" * 30_000, "a=" * 15_000, "1" * 30_000 + "x"], ids=range(4))
def test_a_file_of_one_long_line_is_read(text):
    assert facts(text)


def test_a_mounts_options_are_part_of_the_effect():
    def options(*given):
        mount = {"hostPath": "/a", "containerPath": "/b", "options": given}
        spec = {"kind": "a.b/c", "devices": [{"name": "d", "containerEdits": {"mounts": [mount]}}]}
        return Specs({"/run/cdi/a.json": json.dumps(spec)}).options(["a.b/c=d"])

    assert options("ro") != options("rw")


def test_a_file_may_say_how_a_configuration_was_given():
    plain, usual = sampled(in_turn("mode=slow")), sampled(in_turn("mode=fast\nsource=FromClaim"))

    assert not misapplied(usual, sampled(in_turn("mode=fast\nsource=FromClass\nrequests=a")), plain)
    assert misapplied(usual, sampled(in_turn("mode=fast\nsource=FromClass\nmode=slow")), plain)


@pytest.mark.parametrize(
    ("kind", "before", "after", "counts"),
    [
        (FILE, "mode=slow", ["mode=fast"], True),
        (FILE, "a=1", ["a=1\nboost=1"], True),
        (FILE, "slice=10", ["slice=3000"], True),
        (INSPECT, "mtu 1500", ["mtu 1400"], True),
        (PROBE, "mode slow", ["mode fast"], True),
        (PROBE, "temperature 41C", ["temperature 42C"], False),
        (FILE, "minutes=5", ["minutes=6"], False),
        (VARIABLE, "t100", ["t101", "t102"], False),
    ],
)
def test_what_an_earlier_claim_left_is_told_from_drift(kind, before, after, counts):
    its_facts = facts("slice=3000\ntemperature 42C", kind)

    found = left_by({"mtu": 1400}, its_facts, sampled(in_turn(before), kind), sampled(in_turn(*after), kind, times=2))

    assert bool(found) == counts


SCALARS = st.booleans() | st.integers(0, 2) | st.sampled_from(["", "x", "y"])
VALUES = st.recursive(
    SCALARS | st.none() | st.lists(SCALARS), lambda inner: st.dictionaries(st.sampled_from("ab"), inner)
)
CONFIGS = st.lists(st.dictionaries(st.sampled_from(["a", "b", "c", "kind"]), VALUES), max_size=4)


def merged(weak, strong):
    """Key by key, joining lists."""
    if isinstance(weak, dict) and isinstance(strong, dict):
        return weak | {key: merged(weak.get(key), value) for key, value in strong.items()}
    return weak + strong if isinstance(weak, list) and isinstance(strong, list) else strong


@given(CONFIGS)
def test_merging_a_conflict_gives_the_claims_configuration(valid):
    for in_class, in_claim, *_ in conflicts(valid):
        assert canonical(merged(in_class, in_claim)) == canonical(in_claim)
        assert canonical(merged(in_claim, in_class)) != canonical(in_claim)


def test_each_value_meets_its_zero():
    config = {"kind": "A", "name": "x", "link": {"mtu": 9000, "up": True, "trust": False}}

    found = [
        (one.in_class["link"], one.in_claim["link"], one.in_claim["name"], one.zero) for one in conflicts([config])
    ]

    link = config["link"]
    assert canonical(found) == canonical(
        [
            (link, link | {"up": False}, "x", None),
            (link | {"trust": True}, link, "x", None),
            (link, link | {"mtu": 0}, "x", 0),
            (link, link, "", ""),
        ]
    )
    assert config not in variants([config])


def test_a_zero_that_the_vendor_wrote_is_a_value():
    assert [one.zero for one in conflicts([{"n": 3}, {"n": 0}]) if one.in_claim == {"n": 0}] == [None]


def test_configurations_of_two_types_do_not_conflict():
    assert [one for one in conflicts([{"kind": "A", "n": 1}, {"kind": "B", "n": 2}]) if one.zero is None] == []


def test_the_zeros_are_bounded():
    assert len(conflicts([{str(key): 1 for key in range(50)}])) == MOST_ZEROS
