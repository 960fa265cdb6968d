"""From observations to outcomes, blame, the statement and the exit code."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support.observed import (
    BY_ID,
    CASES,
    ERROR,
    LOST_SLICE,
    NO_METADATA,
    PASSED,
    SWEEP,
    failed,
    in_case,
    observations,
    part,
    result_in,
    settled,
    settled_from,
    skipped,
    status_in,
    sweep,
)

from dra_conformance.catalogue.discovery_steps import DiscoveryStep
from dra_conformance.failures import Cause
from dra_conformance.skips import Lacks, SkipKind
from dra_conformance.verdict import rule
from dra_conformance.verdict.observation import Control, Ending, Error, GapSeen, Observation, Symptom

NOT_REGISTERED = failed(step=DiscoveryStep.REGISTER, cause=Cause.NOT_STARTED)
ADVICE = failed(is_recommendation=True, blocks=False)
BEHIND_GAP = Ending(behind_gap="It is in the way.", gap=GapSeen("a-gap", "https://example.com", "open"))
METADATA = in_case("a", cause=Cause.METADATA_MISSING, upstream=NO_METADATA)


def controlled(ending, **control):
    return replace(ending, control=Control(**control))


@pytest.mark.parametrize(
    ("ending", "outcome", "blame", "verdict", "code", "core"),
    [
        (PASSED, "passed", None, "passed", 0, "conforms"),
        (failed(), "failed", "driver", "failed", 1, "fails"),
        (ADVICE, "failed", "driver", "passed", 0, "conforms"),
        (failed(upstream=LOST_SLICE), "known-gap", "helper", "partial", 4, "not-tested"),
        (BEHIND_GAP, "known-gap", "kubernetes", "partial", 4, "not-tested"),
        (ERROR, "error", "environment", "error", 3, "not-tested"),
        (Ending(error=Error("typo", of_check=True)), "error", "check", "error", 3, "not-tested"),
        (skipped("waived"), "skipped", None, "partial", 4, "not-tested"),
        (skipped("not-offered", Lacks.FEATURE), "skipped", None, "passed", 0, "conforms"),
        (controlled(failed(), breakage="etcd died"), "error", "environment", "error", 3, "not-tested"),
        (controlled(failed(), excuse="no pod starts"), "error", "environment", "error", 3, "not-tested"),
        (controlled(ERROR, death="panic"), "failed", "driver", "failed", 1, "fails"),
        (controlled(ADVICE, death="panic"), "failed", "driver", "failed", 1, "fails"),
        (controlled(skipped("not-offered"), death="panic"), "failed", "driver", "failed", 1, "fails"),
        (controlled(failed(upstream=LOST_SLICE), death="panic"), "failed", "driver", "failed", 1, "fails"),
    ],
)
def test_how_a_must_ends(ending, outcome, blame, verdict, code, core):
    report = settled({"RPC-1": ending})

    result = result_in(report, "RPC-1")
    assert (result.outcome, result.blame, *rule.judge(report)) == (outcome, blame, verdict, code)
    assert (report.verdict, status_in(report)) == (verdict, core)


def test_a_recommendation_counts_as_a_should_and_blocks_nothing():
    assert result_in(settled({"LIFE-1": ADVICE}), "LIFE-1").level == "should"
    assert rule.judge(settled({"LIFE-1": ADVICE}, strict=True)) == ("failed", 1)
    assert result_in(settled({"LIFE-1": ADVICE, "LIFE-2": failed()}), "LIFE-2").outcome == "failed"


def test_a_feature_with_a_check_that_the_profile_left_out_is_not_tested():
    def status(lacks):
        return status_in(settled({"CFG-2": skipped("not-offered", lacks)}), "opaque-configuration")

    assert (status(Lacks.PROFILE), status(Lacks.FEATURE)) == ("not-tested", "conforms")


class TestSweeps:
    @given(st.lists(st.lists(st.sampled_from([*CASES, "other"]), max_size=5), min_size=1, max_size=3))
    def test_one_passes_only_if_every_required_case_ran(self, runs):
        report = settled({SWEEP: list(map(part, runs))})

        result, ran = result_in(report, SWEEP), set(CASES) & {case for run in runs for case in run}
        assert (result.cases.required, result.cases.run) == (4, len(ran))
        found = result.outcome, *rule.judge(report), status_in(report), status_in(report, "device-metadata")
        whole, cut = ("passed", "passed", 0, *["conforms"] * 2), ("skipped", "partial", 4, *["not-tested"] * 2)
        assert found == (whole if len(ran) == 4 else cut)

    @pytest.mark.parametrize(
        ("parts", "outcome", "code"),
        [
            ([part("a", in_case("a"))], "failed", 1),
            ([part("ac", in_case("a")), part("", ending=ERROR)], "failed", 1),
            ([part("ac"), part("bd", ending=ERROR)], "error", 3),
            ([part("ac", METADATA), part("bd", ending=ERROR)], "known-gap", 3),
            ([part("ac", in_case("a", is_recommendation=True)), part("bd", ending=ERROR)], "failed", 3),
            ([part("ac", in_case("a", is_recommendation=True))], "skipped", 4),
            (sweep(in_case("a", is_recommendation=True)), "failed", 0),
            (sweep(in_case("a", is_recommendation=True), in_case("c")), "failed", 1),
            (sweep(in_case("c", is_recommendation=True), METADATA), "known-gap", 4),
            (sweep(in_case("c"), METADATA), "failed", 1),
            ([part("ac", ending=skipped("not-offered")), part("bd", ending=skipped("unverifiable"))], "skipped", 4),
        ],
    )
    def test_no_part_hides_what_another_met(self, parts, outcome, code):
        for ordered in (parts, parts[::-1]):
            report = settled({SWEEP: ordered})
            assert (result_in(report, SWEEP).outcome, rule.judge(report).exit_code) == (outcome, code)
            assert (status_in(report) == "conforms") == (code == 0)

    def test_cases_with_one_cause_are_one_finding(self):
        report = settled({SWEEP: [part("ac", in_case("c"), in_case("a", "spec")), part("bd", in_case("b"))]})

        found = {finding.id: finding.cases for finding in result_in(report, SWEEP).findings}
        assert found == {"file-left:checkpoint": ["b", "c"], "file-left:spec": ["a"]}

    @pytest.mark.parametrize(("helper", "core"), [(NO_METADATA, "not-tested"), (None, "fails")])
    def test_a_metadata_finding_fails_that_feature_whoever_is_to_blame(self, helper, core):
        report = settled({SWEEP: sweep(replace(METADATA, upstream=helper))})

        assert (status_in(report), status_in(report, "device-metadata")) == (core, "fails")

    def test_a_blocked_one_has_judged_nothing(self):
        ends = {"LIFE-1": failed(), SWEEP: sweep(replace(METADATA, upstream=None))}
        report = settled(ends, {SWEEP: ["file-left:checkpoint"]})

        assert status_in(report, "device-metadata") == "not-tested"
        assert result_in(report, SWEEP).no_longer_failing == []


class TestOneFaultIsToldOnce:
    @pytest.mark.parametrize("only", [None, ["LIFE-1", "RPC-1"]])
    @pytest.mark.parametrize("owner", [PASSED, NOT_REGISTERED])
    def test_by_the_check_of_the_step_of_discovery(self, owner, only):
        report = settled({"REG-1": owner, "LIFE-1": NOT_REGISTERED, "RPC-1": NOT_REGISTERED}, only=only)

        assert [result.id for result in report.checks if result.went_wrong] == ["REG-1"]
        assert [result.id for result in report.checks if result.blocked_by == "REG-1"] == ["LIFE-1", "RPC-1"]

    def test_by_the_first_check_that_the_others_rest_on(self):
        report = settled(dict.fromkeys(("REG-1", "LIFE-1", "LIFE-2", "RPC-1"), failed()))

        assert [result.id for result in report.checks if result.went_wrong] == ["REG-1", "RPC-1"]
        blocked = result_in(report, "LIFE-2")
        assert (blocked.skip_kind, blocked.blocked_by, blocked.findings, blocked.blame) == (
            "blocked",
            "REG-1",
            [],
            None,
        )

    def test_a_fault_of_the_helper_excuses_no_other_failure(self):
        report = settled({"LIFE-1": failed(upstream=LOST_SLICE), "LIFE-2": failed()})

        assert (result_in(report, "LIFE-2").outcome, report.verdict) == ("failed", "failed")

    @pytest.mark.parametrize(("finder", "outcome"), [(PASSED, "failed"), (failed(), "passed")])
    def test_a_leak_fails_a_check_unless_the_one_about_leaks_has_told_it(self, finder, outcome):
        leaky = Observation(check=BY_ID["RPC-1"], leak="a file")

        assert result_in(settled({"RPC-1": [leaky], "LIFE-2": finder}), "RPC-1").outcome == outcome


@pytest.mark.parametrize(
    ("ends", "code"),
    [
        ({"CFG-1": PASSED}, 0),
        ({"CFG-1": skipped("waived")}, 4),
        ({"RPC-1": failed(upstream=LOST_SLICE)}, 4),
        ({"RPC-2": skipped("waived")}, 0),
        ({SWEEP: [part("abc")]}, 4),
        ({SWEEP: [part("a", only="a")]}, 0),
        ({SWEEP: [part("", only="a")]}, 4),
        ({SWEEP: [part("a", in_case("a"), only="a")]}, 1),
    ],
)
def test_a_selection_answers_for_the_checks_in_it(ends, code):
    report = settled(ends, only=ends)

    assert rule.judge(report, is_selection=True) == ("failed" if code == 1 else "partial", code)
    assert rule.judge(report, is_selection=True, allow_partial=True).exit_code == (code if code == 1 else 0)


facts = {
    "seen": st.sampled_from(["One.", "Other."]),
    "cause": st.sampled_from([None, Cause.FILE_LEFT, Cause.METADATA_MISSING, Cause.PREPARE_FAILED]),
    "is_recommendation": st.booleans(),
    "blocks": st.booleans(),
    "upstream": st.sampled_from([None, None, LOST_SLICE, NO_METADATA]),
}
endings = st.one_of(
    st.just(PASSED),
    st.builds(failed, step=st.sampled_from([None] * 5 + [DiscoveryStep.REGISTER]), **facts),
    st.builds(skipped, st.sampled_from(SkipKind), st.sampled_from(Lacks)),
    st.sampled_from([ERROR, Ending(error=Error("typo", of_check=True)), BEHIND_GAP, controlled(ERROR, death="panic")]),
)
symptoms = st.builds(in_case, st.sampled_from(CASES), st.sampled_from(["spec", "checkpoint"]), **facts)
parts = st.builds(
    lambda run, found, ending: part(run, *found, ending=ending),
    st.sampled_from(["", "ac", "bd", "abcd"]),
    st.lists(symptoms, max_size=2),
    endings,
)
whole_runs = st.fixed_dictionaries(
    {SWEEP: st.lists(parts, min_size=2, max_size=2)}, optional={id: endings for id in BY_ID if id != SWEEP}
).map(observations)
KNOWN = {"RPC-1": ["failure"], SWEEP: ["file-left:spec", NO_METADATA.id]}


@settings(max_examples=200)
@given(whole_runs, st.randoms(use_true_random=False))
def test_the_order_of_observations_does_not_matter(seen, random):
    for other in (seen[::-1], random.sample(seen, len(seen))):
        assert settled_from(other, KNOWN) == settled_from(seen, KNOWN)


def reworded(ending, words):
    return replace(
        ending,
        symptoms=tuple(replace(one, seen=words(), done=one.done and words()) for one in ending.symptoms),
        skip=ending.skip and replace(ending.skip, reason=words()),
        error=ending.error and replace(ending.error, text=words()),
        behind_gap=ending.behind_gap and words(),
        control=replace(ending.control, death=ending.control.death and words()),
    )


def decided(report):
    return (
        [(one.id, one.outcome, one.level, one.blame, one.skip_kind, one.blocked_by) for one in report.checks],
        [(it.id, it.level, it.blame, it.feature, it.known) for one in report.checks for it in one.findings],
        [feature.model_dump(exclude={"reason"}) for feature in report.statements[0].features],
        rule.judge(report),
    )


@settings(max_examples=200)
@given(whole_runs, st.randoms(use_true_random=False))
def test_no_outcome_rests_on_the_wording_of_a_message(seen, random):
    texts = ["the profile has no x", "the driver refuses x", "In set-up: x", "it rests on REG-1, which failed", "\n"]
    others = [replace(one, ending=reworded(one.ending, lambda: random.choice(texts))) for one in seen]

    assert decided(settled_from(others, KNOWN)) == decided(settled_from(seen, KNOWN))


def test_a_failure_that_is_not_the_drivers_is_put_on_kubernetes():
    result = result_in(settled({"RPC-1": Ending(symptoms=(Symptom(seen="Still Pending."),))}), "RPC-1")

    assert (result.outcome, result.blame, result.findings) == ("failed", "kubernetes", [])
