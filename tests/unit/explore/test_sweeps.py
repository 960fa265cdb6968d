"""What a sweep and a walk make of their cases. The player here is a stand-in that only keeps a driver's books."""

from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.subject import Subject
from dra_conformance.errors import UsageError
from dra_conformance.explore.findings import CasesFailed
from dra_conformance.explore.generators.orders import ClaimModel, legs
from dra_conformance.explore.steps import Case, Load, Step, Verb
from dra_conformance.explore.sweep import Sweep
from dra_conformance.explore.walk import Walk
from dra_conformance.failures import Cause, Failure
from dra_conformance.plugin.record import Record
from dra_conformance.skips import CannotApply
from dra_conformance.verdict.findings import id_of
from dra_conformance.waiting.deadlines import Deadline

HELD, LEFT = Failure("held", Cause.STILL_HELD), Failure("left", Cause.CDI_SPEC_LEFT)


class Player:
    def __init__(self, take):
        """`take` gets the steps since the last restore, and returns whether a fault met its step, or a failure."""
        self._take, self.since_restore, self.played, self.restores, self.can_restore = take, [], [], 0, True
        self.injector, self.expected = SimpleNamespace(litter=set()), SimpleNamespace(asks_only_musts=False)
        self.subject = SimpleNamespace(
            wire=SimpleNamespace(retry_deadline=Deadline.DRIVER_REACTION, unanswered=None),
            state=SimpleNamespace(files=set),
            disruptions=SimpleNamespace(wait_for_kubelet=list),
            upstream_faults=SimpleNamespace(behind=lambda *_, **__: None),
            require=lambda *given: Subject.require(None, *given),
        )

    def play(self, steps):
        met = True
        for step in steps:
            self.since_restore.append(step)
            self.played.append(step)
            if isinstance(result := self._take(self.since_restore), Failure):
                raise result
            met &= result is not False
        return met

    def restore(self):
        assert self.can_restore, "The driver does not start."
        self.since_restore, self.restores = [], self.restores + 1

    def get_ready_for(self, case):
        pass

    def heal(self):
        pass

    def end(self):
        pass


class Bench:
    def __init__(self, take, only_case=None, part=(0, 1), *, slow=False, **more):
        self.player, self.record = Player(take), Record()
        self.sweep = Sweep(
            self.player.subject, self.player, self.record, only_case=only_case, slow=slow, part=part, **more
        )

    def findings(self, play):
        """By id, the case that each names first."""
        try:
            play()
        except CasesFailed as failed:
            return {id_of(one): one.case for one in sorted(failed.symptoms, key=lambda one: -len(one.case))}
        return {}


def sweep_of(*outcomes, **options):
    """Each is whether the case's fault meets its step, its failure, or a function that gives either."""

    def take(steps):
        outcome = outcomes[int(steps[-1].name)]
        return outcome() if callable(outcome) else outcome

    bench = Bench(take, **options)
    steps = [(Step(Verb.PREPARE, str(number)),) for number in range(len(outcomes))]
    bench.cases = [Case(f"c{number}", "", Load.ALONE, one, "checkpoint") for number, one in enumerate(steps)]
    bench.run = lambda: bench.findings(lambda: bench.sweep.play(bench.cases))
    return bench


def test_a_sweep_goes_on_past_any_number_of_findings():
    bench = sweep_of(*[HELD] * 20, True, LEFT, True)
    assert set(bench.run()) == {"still-held:checkpoint", "cdi-spec-left:checkpoint"}
    assert bench.record.cases.run == bench.record.cases.required
    assert len(bench.sweep.symptoms) == 21


def test_with_exitfirst_it_ends_at_the_first_and_counts_the_rest_as_not_run():
    bench = sweep_of(True, HELD, LEFT, exit_first=True)
    assert bench.run() == {"still-held:checkpoint": "c1"}
    assert (bench.record.cases.run, len(bench.record.cases.required)) == (("c0", "c1"), 3)


def test_a_driver_that_cannot_be_restored_leaves_the_other_cases_not_run():
    bench = sweep_of(True, HELD, True, True)
    bench.player.can_restore = False
    assert bench.run() == {"still-held:checkpoint": "c1"}
    assert (bench.record.cases.run, len(bench.record.cases.required)) == (("c0", "c1"), 4)


def test_a_later_finding_from_which_the_driver_cannot_be_restored_is_kept():
    def lasting():
        bench.player.can_restore = False
        return LEFT

    bench = sweep_of(HELD, lasting, True)
    assert bench.run() == {"still-held:checkpoint": "c0", "cdi-spec-left:checkpoint": "c1"}


def test_a_step_of_background_work_may_be_missed_unless_all_are():
    for outcomes, is_skipped in (((True, False), False), ((False, False), True)):
        bench = sweep_of(*outcomes)
        bench.cases[:] = [replace(case, may_miss=True) for case in bench.cases]
        with pytest.raises(CannotApply) if is_skipped else nullcontext():
            assert bench.run() == {}
        assert bench.record.cases.run == ("c0", "c1")


def test_a_new_cause_that_shows_only_with_the_short_wait_is_no_finding():
    def slow():
        return bench.player.subject.wire.retry_deadline == Deadline.DRIVER_REACTION or LEFT

    bench = sweep_of(HELD, slow)
    assert set(bench.run()) == {"still-held:checkpoint"}
    assert bench.record.cases.run == ("c0", "c1")


@pytest.mark.parametrize(("behind", "found"), [(LEFT, "cdi-spec-left"), (True, "overlap-accepted")])
def test_a_broken_should_hides_no_broken_must(behind, found):
    advice = Failure("accepted", Cause.OVERLAP_ACCEPTED)
    advice.is_recommendation = True
    bench = sweep_of(lambda: behind if bench.player.expected.asks_only_musts else advice)

    assert (bench.run(), bench.player.expected.asks_only_musts) == ({f"{found}:checkpoint": "c0"}, False)


def test_a_case_counts_only_once_its_fault_has_met_its_step():
    bench = sweep_of(False, iter([False, False, True]).__next__)
    assert (bench.run(), bench.record.cases.run) == ({}, ("c1",))


def test_a_sweep_without_cases_is_no_pass():
    with pytest.raises(CannotApply, match="unverifiable"):
        sweep_of().run()


@given(st.integers(1, 30), st.integers(1, 8))
def test_the_parts_play_each_case_once_between_them(count, parts):
    benches = [sweep_of(*[True] * count, part=(index, parts)) for index in range(parts)]
    assert [bench.run() for bench in benches] == [{}] * parts
    assert {bench.record.cases.required for bench in benches} == {sum((one.record.cases.run for one in benches), ())}


def test_a_replay_plays_one_case_and_an_unknown_one_is_refused():
    bench = sweep_of(HELD, True, HELD, only_case="c1")
    assert (bench.run(), bench.record.cases.run, len(bench.record.cases.required)) == ({}, ("c1",), 3)
    with pytest.raises(UsageError, match="has no case 'c9'"):
        sweep_of(True, only_case="c9").run()


@pytest.mark.parametrize(
    ("options", "ran"), [({}, ["c0"]), ({"slow": True}, ["c0", "c1"]), ({"only_case": "c1"}, ["c1"])]
)
def test_a_case_that_is_not_required_runs_when_asked_for(options, ran):
    bench = sweep_of(True, True, **options)
    bench.cases[1] = Case(**vars(bench.cases[1]) | {"is_required": False})
    assert (bench.run(), list(bench.record.cases.run)) == ({}, ran)


MODEL = ClaimModel(two_claims=True)


def walk(take, part=(0, 1)):
    bench = Bench(take, part=part)
    return bench, bench.findings(Walk(bench.sweep, MODEL).play)


def having(*words):
    """A driver that fails the probe after these steps in a row, on claims of any name."""

    def take(steps):
        verbs = "+".join(Verb.RESTART if step.verb == Verb.KILL else step.verb for step in steps)
        return HELD if steps[-1].verb == Verb.PROBE and "+".join(words) in verbs else True

    return take


def test_a_sound_driver_is_walked_through_every_leg_with_no_set_up_between():
    bench, findings = walk(lambda _: True)
    every = legs(MODEL, slow=False)
    assert (findings, bench.player.restores) == ({}, 0)
    assert sorted(bench.record.cases.run) == sorted(leg.case.id for leg in every)
    assert len(bench.player.played) < sum(len(leg.case.steps) for leg in every) * 0.7


@pytest.mark.parametrize("part", [(0, 1), (0, 2), (1, 2)])
def test_a_failure_in_a_walk_is_shrunk_to_one_finding_and_the_walk_goes_on(part):
    bench, findings = walk(having("delete", "restart"), part)
    assert list(findings) == ["still-held:prepare+delete+restart"]
    assert len(findings["still-held:prepare+delete+restart"].split(",")) == 3
    assert len(bench.record.cases.run) >= len(bench.record.cases.required) // part[1]


def test_a_failure_that_needs_more_than_its_leg_is_shrunk_from_the_whole_walk():
    def third_restart(steps):
        restarts = sum(step.verb in (Verb.RESTART, Verb.KILL) for step in steps)
        return HELD if restarts >= 3 and steps[-1].verb == Verb.PROBE else True

    bench, findings = walk(third_restart)
    (case,) = findings.values()
    assert sum(word in ("restart", "kill") for word in case.split(",")) == 3, case
    assert len(bench.record.cases.run) == len(bench.record.cases.required)


def test_a_failure_that_never_shows_again_still_stands():
    outcomes = iter([True] * 40 + [HELD])
    bench, findings = walk(lambda _: next(outcomes, True))
    assert len(findings) == 1
    assert len(bench.record.cases.run) == len(bench.record.cases.required)


def test_work_that_lands_after_the_last_leg_is_found():
    def late(steps):
        return LEFT if [step.verb for step in steps[-2:]] == [Verb.LINGER, Verb.PROBE] else True

    assert [name.partition(":")[0] for name in walk(late)[1]] == ["cdi-spec-left"]
