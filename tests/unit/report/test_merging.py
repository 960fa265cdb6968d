"""Merging never makes a verdict better, in whatever steps it is done and whichever release wrote the reports."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.cli import Results

from dra_conformance.report import html, markdown, terminal
from dra_conformance.report.merge import merge
from dra_conformance.report.older import migrated
from dra_conformance.verdict import rule, runs
from dra_conformance.verdict.model import OUTCOMES, CheckResult, Discovery, Environment, GapResult, Report

IDS = ("REG-001", "REG-002", "RPC-001")


def result(id, outcome="passed", **fields):
    return CheckResult(**{"id": id, "suite": "conformance", "title": "t", "level": "must", "outcome": outcome} | fields)


def shard(*checks, problem=None, **environment):
    checks = [result(check) if isinstance(check, str) else check for check in checks]
    left_out = [id for id in IDS if id not in {check.id for check in checks}]
    report = Report(
        verdict="error",
        problem=problem,
        environment=Environment(**{"backend": "native", "kubernetes": "v1.34.3", "driver": "d"} | environment),
        checks=checks,
        deselected=left_out,
        deselected_must=left_out,
    )
    return rule.judged(report)


def as_written(report):
    return report.model_dump(mode="json")


def as_released(report, **changes):
    return report.model_dump(mode="json", exclude={"runs", "deselected_must", "at_best"}) | changes


def stored(*reports):
    return Report.model_validate_json(merge(list(reports)).model_dump_json())


def save(cli, **contents):
    for name, content in contents.items():
        (cli.folder / name).mkdir()
        (cli.folder / name / "conformance.json").write_text(json.dumps(content))


@st.composite
def shards(draw):
    checks = []
    for id in draw(st.lists(st.sampled_from(IDS), unique=True)):
        outcome = draw(st.sampled_from(("passed", "passed", *OUTCOMES)))
        closed = GapResult(id="G", link="", state="closed" if outcome == "passed" else "open")
        fields = {
            "title": draw(st.sampled_from(["t", "reworded"])),
            "level": draw(st.sampled_from(["must", "should"])),
            "skip_kind": draw(st.sampled_from(["not-offered", "blocked"])) if outcome == "skipped" else None,
            "rounds": draw(st.sampled_from([[], [], [], ["passed", "skipped"]])),
            "gap": closed if id == IDS[0] else None,
            "describes": "G" if id == IDS[1] else None,
        }
        checks.append(result(id, outcome, **fields))
    differences = [{}, {}, {"strict": True}, {"backend": "kind"}, {"harness": "2"}, {"profile": {}}, {"driver": None}]
    problem = draw(st.sampled_from([None, None, None, "killed"]))
    return shard(*rule.stand_down(checks), problem=problem, **draw(st.sampled_from(differences)))


def gist(report):
    return rule.judge(report), {
        label: (
            run.verdict,
            {check.id: (check.outcome, check.level, check.unstable) for check in run.checks},
            set(run.deselected),
            run.problem,
        )
        for label, run in zip(report.labels, runs.split(report), strict=True)
    }


some_shards = st.lists(shards(), min_size=1, max_size=3)


@settings(max_examples=150)
@given(some_shards, some_shards, some_shards)
def test_neither_steps_nor_order_nor_repeats_matter(a, b, c):
    whole = stored(*a, *b, *c)

    assert gist(stored(stored(stored(*a), stored(*b)), *c)) == gist(whole)
    assert gist(stored(*a, stored(*b, *c))) == gist(whole)
    assert gist(stored(*c, *b, *a)) == gist(whole)
    assert gist(stored(*b, whole, *a)) == gist(whole)
    assert stored(whole) == stored(whole, whole) == whole


@given(some_shards, st.sampled_from(["passed", "partial", "error", "failed"]))
def test_an_older_report_never_turns_better(parts, stated):
    older = migrated(as_released(stored(*parts), verdict=stated))

    for again in (stored(older), stored(stored(older), older)):
        assert rule.worst([again.verdict, stated]) == again.verdict


@pytest.mark.parametrize("written", [as_written, as_released])
def test_a_merged_report_stays_partial_until_its_own_missing_shard_comes(cli, written):
    a1, a2 = shard(*IDS[:2]), shard(IDS[2])
    b1, b2 = shard(*IDS[:2], kubernetes="v1.35.0"), shard(IDS[2], kubernetes="v1.35.0")
    save(cli, a1=written(a1), a2=written(a2), b2=written(b2), m=written(stored(a1, b1, b2)))

    for again in (["m"], ["m", "a1"], ["a1", "m"], ["m", "b2"]):
        cli("report", *again).expect(4)
    cli("report", "m", "a2").expect(0)


@pytest.mark.parametrize(
    ("difference", "named"), [({"harness": "0.2"}, "harness 0.2"), ({"profile": {"waive": 1}}, ", profile ")]
)
def test_shards_of_another_profile_or_harness_are_named_and_fill_in_for_nothing(difference, named):
    whole = stored(shard(*IDS[:2]), shard(IDS[2], **difference))

    assert [run.verdict for run in whole.runs] == ["partial", "partial"]
    for text in (terminal.summary(whole).plain, markdown.render(whole), html.render(whole, str).decode()):
        assert named in text


def test_discovery_does_not_separate_shards():
    found = [None, Discovery(fit="8"), Discovery(fit="7")]

    whole = stored(*(shard(id, discovery=discovery) for id, discovery in zip(IDS, found, strict=True)))

    assert (whole.verdict, whole.environment.discovery) == ("passed", found[1])


def test_a_reworded_check_is_one_check_and_its_variants_are_not():
    before = shard(result("X-1", "failed", title="old [a]"), result("X-1", title="old [b]"))
    after = shard(result("X-1", title="new [a]"), result("X-1", title="new [b]"))

    assert [check.outcome for check in stored(before, after).checks] == ["failed", "passed"]


@pytest.mark.parametrize("written", [as_written, as_released])
def test_a_stated_pass_with_a_failed_must_fails(cli, written):
    save(cli, run=written(shard(result(IDS[0], "failed"), *IDS[1:]).model_copy(update={"verdict": "passed"})))

    cli("report", "run", "--out=again").expect(1)

    assert Results(cli.folder / "again").verdict == "failed"


def test_only_a_drivers_partial_run_gives_exit_code_4():
    def code(driver_ran, behaviour_ran):
        return rule.judge(stored(shard(*behaviour_ran, driver=None), shard(*driver_ran))).exit_code

    assert (code(IDS[:1], IDS), code(IDS, IDS[:1])) == (4, 0)


def test_a_report_is_judged_by_its_own_levels():
    lacks_a_should = shard(*IDS[1:]).model_copy(update={"deselected_must": []})

    assert stored(lacks_a_should).verdict == "passed"
    # REG-002 was a SHOULD, and REG-001 a MUST, in the release that did not store the levels of what it left out.
    assert stored(migrated(as_released(shard(IDS[0], IDS[2]), verdict="passed"))).verdict == "passed"
    assert stored(migrated(as_released(lacks_a_should, verdict="passed"))).verdict == "partial"
