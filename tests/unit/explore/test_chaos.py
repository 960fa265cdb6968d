"""Drawing, reading and shortening sequences."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.catalogue import checks
from dra_conformance.errors import UsageError
from dra_conformance.explore.generators import chaos as steps
from dra_conformance.explore.invariants import devices_held_twice
from dra_conformance.explore.shrink import shrink

seeds = st.integers()


def test_chaos_runs_only_when_it_is_named():
    assert checks.CHAOS not in {check.suite for check in checks.select([], slow=True)}
    assert [check.id for check in checks.select(["chaos"])] == ["CHAOS-001"]


@given(seeds, st.integers(1, 200))
def test_a_seed_gives_one_sequence_that_reads_back(seed, length):
    drawn = steps.read(str(length), seed)

    assert len(drawn) == length
    assert steps.generate(seed, length + 5)[:length] == drawn
    assert steps.read(",".join(drawn), seed + 1) == drawn


@given(seeds)
def test_only_pods_that_were_started_are_deleted_and_each_once(seed):
    alive = set()
    for verb, number in map(steps.split, steps.generate(seed, 100)):
        if verb == "start":
            alive.add(number)
        elif verb == "delete":
            alive.remove(number)


def test_seeds_differ_and_reach_every_step():
    drawn = [tuple(steps.read(None, seed)) for seed in range(20)]

    assert len(set(drawn)) == len(drawn)
    assert {steps.split(step)[0] for sequence in drawn for step in sequence} == set(steps.WEIGHTS)


@pytest.mark.parametrize("asked", ["", "0", "999999", "start", "start-1,,settle", "setle", "start-x", "-3"])
def test_bad_steps_are_refused(asked):
    with pytest.raises(UsageError, match="--steps takes"):
        steps.read(asked, 0)


@given(st.sets(st.integers(0, 39), min_size=1, max_size=5))
def test_shrinking_ends_on_the_steps_that_matter(needed):
    culprits = [str(number) for number in sorted(needed)]

    def trial(candidate):
        return candidate[: candidate.index(culprits[-1]) + 1] if set(culprits) <= set(candidate) else None

    assert shrink([str(number) for number in range(40)], trial, lambda _: True)[0] == culprits


@given(seeds)
def test_a_calmed_sequence_has_the_same_disruptions_and_waits_for_each_pod(seed):
    drawn = steps.generate(seed, 40)

    calm = steps.calmed(drawn)

    assert [step for step in calm if step != "settle"] == [step for step in drawn if step != "settle"]
    assert all(after == "settle" for step, after in pairwise([*calm, None]) if step.startswith(("start", "delete")))
    assert steps.calmed(calm) == calm


@given(seeds)
def test_shrinking_a_calmed_sequence_keeps_the_wait_that_luck_would_let_it_drop(seed):
    def lucky(candidate):
        verbs = [steps.split(step)[0] for step in candidate]
        return candidate if "start" in verbs and "flap" in verbs[verbs.index("start") :] else None

    failing = steps.calmed(["start-99", *steps.generate(seed, 20), "flap"])

    shortest, _ = shrink(failing, lucky, lambda _: True, steps.calmed)

    assert [steps.split(step)[0] for step in shortest] == ["start", "settle", "flap"]


@given(st.integers(0, 12), st.randoms())
def test_shrinking_keeps_to_its_budget_and_returns_only_what_was_seen_to_fail(budget, dice):
    original = list("abcdefghijklmnop")
    trials, failed = [], [original]

    def racy(candidate):
        trials.append(candidate)
        if dice.random() < 0.3:
            failed.append(candidate)
            return candidate
        return None

    shortest, counted = shrink(original, racy, budget.__gt__)

    assert (shortest, counted) == (failed[-1], len(trials))
    assert counted <= budget


@pytest.mark.parametrize(("more", "twice"), [({}, True), ({"adminAccess": True}, False), ({"shareID": "1"}, False)])
def test_only_an_exclusive_device_can_be_held_twice(more, twice):
    def claim(name, **fields):
        results = [{"driver": "d", "pool": "p", "device": "gpu"} | fields]
        return {"metadata": {"name": name}, "status": {"allocation": {"devices": {"results": results}}}}

    assert devices_held_twice([claim("a"), claim("b", **more)]) == ({"d/p/gpu": ["a", "b"]} if twice else {})
