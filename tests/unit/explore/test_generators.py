"""Which cases follow from a driver's clean run, and that they cover what they promise."""

from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.oracles.state_rules import FILES, Comparison, Snapshot
from dra_conformance.explore.generators import calls, chaos, orders, requests
from dra_conformance.explore.generators.calls import Operation, Trace
from dra_conformance.explore.generators.orders import KILL, PROBE, RESTART, START, ClaimModel
from dra_conformance.explore.injector import drafts_among
from dra_conformance.explore.steps import Load, Step, Verb
from dra_conformance.explore.traced_steps import file_steps
from node_agent.protocol.traced import TracedCall

UID = "5e59e3e9-0000-4000-8000-0123456789ab"
FAULTS = st.sampled_from([(calls.FAIL_ONCE, calls.KEEP_FAILING), (calls.KILL,), (calls.STALL,)])
MODELS = [ClaimModel(False), ClaimModel(True), ClaimModel(True, configs=2)]


def trace(load, prepare=2, unprepare=1, config=0, *, is_share=False):
    def steps(count):
        return [Operation("file", "write /state", number + 1, "write of state", "state") for number in range(count)]

    return Trace(load, config, "", {Verb.PREPARE: steps(prepare), Verb.UNPREPARE: steps(unprepare)}, is_share)


def required(cases):
    return [tuple(case.id.split(",")) for case in cases if case.is_required]


@given(FAULTS, st.integers(1, 5), st.integers(0, 5))
def test_inputs_with_one_trace_share_a_sweep_in_which_each_step_meets_each(faults, prepare, unprepare):
    alone = required(calls.cases([trace(Load.ALL, prepare, unprepare)], faults))
    shared = required(calls.cases([trace(load, prepare, unprepare) for load in (Load.ALL, Load.BESIDE)], faults))
    assert {case[1:] for case in shared} == {case[1:] for case in alone}
    assert {case[:3] for case in shared} == {(load, *case[1:3]) for case in alone for load in ("all", "beside")}
    assert len(shared) <= len(alone) + unprepare


@pytest.mark.parametrize(
    "traces",
    [
        [trace(Load.ALL, prepare=3), trace(Load.BESIDE)],
        [trace(Load.ALL, is_share=True), trace(Load.BESIDE, is_share=True)],
        [trace(Load.BESIDE), trace(Load.BESIDE, prepare=3, config=1)],
    ],
    ids=["other steps", "shares", "a configuration that adds a step"],
)
def test_an_input_that_differs_keeps_all_its_cases(traces):
    assert all(case.is_required for case in calls.cases(traces, [calls.FAIL_ONCE, calls.KEEP_FAILING]))


def test_a_configuration_that_changes_no_step_is_swept_only_when_asked_for():
    cases = calls.cases([trace(Load.BESIDE), trace(Load.BESIDE, config=1)], [calls.KILL])
    assert {case.id.partition(",")[0]: case.is_required for case in cases} == {"beside": True, "config-1": False}


@given(FAULTS)
def test_every_case_of_a_call_ends_in_a_new_process(faults):
    cases = calls.cases([trace(Load.ALL)], faults)
    assert {case.steps[-2].verb for case in cases} == {Verb.PROBE_ACROSS_RESTART}
    assert all(case.disturbed_call.fault for case in cases)


def test_a_retried_prepare_ends_in_the_old_process_once_and_in_the_new_one_once():
    cases = {case.id: case for case in calls.cases([trace(Load.ALL)], [calls.FAIL_ONCE, calls.KEEP_FAILING])}
    assert [step.verb for step in cases["all,prepare,1,fail,retried"].steps[1:-2]] == []
    assert [step.verb for step in cases["all,prepare,1,keep-failing,retried"].steps[1:-2]] == [Verb.UNPREPARE]
    assert [step.verb for step in cases["all,prepare,1,keep-failing,unprepared"].steps[1:-2]] == [Verb.LINGER]


def test_a_start_may_go_without_an_update_but_not_without_creating_the_wiped_slices():
    seen = [Operation("api", name, 1, name, name) for name in ("create resourceslices", "update resourceslices")]

    assert [case.may_miss for case in requests.at_start(seen, 2)] == [False] * 3 + [True] * 3


@given(st.integers(1, 50), st.randoms())
def test_the_cases_at_start_do_not_depend_on_how_often_or_in_which_order_a_driver_polls(polls, dice):
    def ids(seen):
        kept = sorted(requests.without_repeats(seen), key=requests.usual_order)
        return [(case.id, case.words) for case in requests.at_start(kept, 2)]

    def made(name, times):
        return [Operation("api", name, number + 1, name, name) for number in range(times)]

    others = made("get nodes", 1) + made("create resourceslices", 40)
    busy = made("list resourceslices", polls) + others
    dice.shuffle(busy)
    assert ids(busy) == ids(made("list resourceslices", 1) + others)
    assert len(ids(busy)) == 4 * 3


def test_watches_are_cut_only_if_the_driver_has_any():
    assert [case.id for case in requests.outages(has_watches=False)] == ["outage"]
    assert [case.id for case in requests.outages(has_watches=True)] == ["cut-watches", "outage"]


def unnamed(state, steps):
    """The same for a leg and the one with its claims swapped."""
    swapped = [step if not step.name else Step(step.verb, "ba"["ab".index(step.name)]) for step in steps]
    as_words = ([RESTART.verb if one == KILL else str(one) for one in side] for side in (steps, swapped))
    return min(zip([state[:2], state[1::-1]], map(tuple, as_words), strict=True))


@pytest.mark.parametrize("two_claims", [False, True])
def test_the_legs_have_each_pair_of_steps_in_each_state(two_claims):
    model = ClaimModel(two_claims)
    phases = ("new", "prepared", "orphan")
    states = [orders.State(a, b) for a, b in product(phases, phases if two_claims else ["new"])]
    possible = {
        unnamed(state, (first, second))
        for state in states
        for first, between in model.moves(state).items()
        for second in model.moves(between)
        if PROBE not in (first, second)
    }
    assert {unnamed(leg.start, leg.steps) for leg in orders.legs(model, slow=False)} == possible


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("slow", [False, True])
def test_the_id_of_a_leg_replays_it_from_the_start(model, slow):
    for leg in orders.legs(model, slow=slow)[::7]:
        steps = model.read(leg.case.id)
        assert model.case(steps) == leg.case
        assert (model.after(steps[: -len(leg.steps)]), tuple(steps[-len(leg.steps) :])) == (leg.start, leg.steps)


@pytest.mark.parametrize("model", MODELS)
def test_a_walk_gets_from_any_leg_to_any_other_without_a_restart(model):
    legs = orders.legs(model, slow=False)
    ends = {model.after([*leg.steps, PROBE], leg.start) for leg in legs}
    for end, start in product(ends, {leg.start for leg in legs}):
        way = orders.route(model, end, start)
        assert (model.after(way, end), {RESTART, KILL} & set(way)) == (start, set())


def test_slow_only_adds_cases():
    usual, slow = ({leg.case.id for leg in orders.legs(ClaimModel(True, 1), slow=slow)} for slow in (False, True))
    assert usual < slow
    assert {"prepare-a,kill", "prepare-a,restart,unprepare-b", "prepare-a-config-1,kill"} <= usual


@pytest.mark.parametrize("about", [Verb.RESTART_CONTAINER, Verb.WIPE, Verb.BREAK])
@pytest.mark.parametrize("two_claims", [False, True])
def test_each_case_of_a_slow_step_has_it_and_can_happen(about, two_claims):
    model = ClaimModel(two_claims, 1, about)
    cases = orders.listed(model)
    assert len({case.id for case in cases}) == len(cases) > len(required(cases)) >= 3
    for case in cases:
        steps = model.read(case.id)
        assert Step(about) in steps
        assert model.possible(steps) == steps == list(case.steps[:-2])


def test_a_container_restarts_before_and_after_each_other_step():
    model = ClaimModel(True, 0, Verb.RESTART_CONTAINER)
    pairs = {pair for case in orders.listed(model) if case.is_required for pair in pairwise(case.id.split(","))}
    for other in ("prepare-b", "unprepare-b", "kill", "restart", "restart-container"):
        assert {(other, "restart-container"), ("restart-container", other)} <= pairs


def test_what_cannot_happen_is_not_read():
    assert list(map(str, ClaimModel(True).read("prepare-a,delete-a,prepare-a,heal,restart-container"))) == [
        "prepare-a",
        "delete-a",
    ]
    assert ClaimModel(True).after([]) == START


@given(st.integers())
def test_each_word_of_chaos_is_a_step_for_the_same_player(seed):
    for word, step in ((word, chaos.step_of(word)) for word in chaos.generate(seed, 60)):
        assert (step.verb == Verb.ARM) == (step.fault is not None)
        assert step.name == (chaos.split(word)[1] if step.verb in (Verb.START_POD, Verb.DELETE_POD) else "")


def saving(draft):
    return [
        TracedCall("openat", "/state", 1, f"/state/{draft}", succeeded=True),
        TracedCall("mkdir", "/", 1, "/state"),
        TracedCall("rename", "/state", 1, f"/state/{UID}.json", f"/state/{draft}", succeeded=True),
    ]


def test_the_steps_on_a_draft_are_about_the_file_that_it_becomes():
    steps = file_steps(saving("tmp-xyz"), "dra-test")
    assert [(step.words, step.subject) for step in steps] == [
        ("openat of tmp-xyz", "*.json"),
        ("rename of *.json", "*.json"),
    ]


def test_a_draft_is_litter_whatever_its_name_and_the_file_that_it_becomes_is_not():
    litter = drafts_among(saving(f"{UID}-xyz"), clean=saving(f"{UID}-abc"))
    left = Snapshot(files=frozenset({f"/state/{UID}-xyz", f"/state/{UID}.json", "/state/last-error"}))
    assert Comparison([UID], repeated=True, litter=litter).differences(Snapshot(), left) == {
        FILES: [f"/state/{UID}.json is left"]
    }
