"""`--repeat`: no change of outcome is hidden, in any format."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cli import Results
from support.junit import marks

from dra_conformance.cli.repeat import repeat
from dra_conformance.errors import INTERRUPTED, HarnessError
from dra_conformance.options.table import RunOptions
from dra_conformance.report import junit, markdown, merge
from dra_conformance.report.output import OutputFolder
from dra_conformance.verdict.model import OUTCOMES, CheckResult, Environment, GapResult, Report


def round_with(outcome, level="must", **more):
    result = CheckResult(id="T-1", suite="s", title="t", level=level, outcome=outcome, **more)
    return Report(verdict="passed", environment=Environment(), checks=[result], deselected_must=[])


@given(st.lists(st.sampled_from(OUTCOMES), min_size=2, max_size=5), st.sampled_from(["must", "should"]))
def test_a_changed_outcome_is_never_a_pass(outcomes, level):
    whole = merge.join_rounds([round_with(outcome, level) for outcome in outcomes])

    assert whole.checks[0].rounds == outcomes
    assert ("T-1 is unstable" in markdown.render(whole)) == (len(set(outcomes)) > 1)
    if len(set(outcomes)) > 1:
        assert whole.verdict in ("failed", "error")
        assert marks(junit.render(whole))["T-1"] in ("failure", "error")


@pytest.mark.parametrize(
    ("race", "other", "verdict"), [(True, "passed", "passed"), (False, "passed", "failed"), (True, "skipped", "failed")]
)
def test_only_a_known_race_may_show_in_some_rounds_and_pass_in_the_others(race, other, verdict):
    gap = GapResult(id="twice", link="https://example.com/gap", state="open", race=race)

    whole = merge.join_rounds([round_with(other), round_with("known-gap", gap=gap), round_with(other)])

    assert whole.verdict == verdict
    assert (whole.checks[0].outcome, whole.checks[0].rounds) == ("known-gap", [other, "known-gap", other])


def repeated(folder, outcomes, code=0):
    """The exit code, and the options that each round was given."""
    given = []

    def run_once(options):
        given.append(options)
        output = OutputFolder(options.out)
        output.open()
        output.write("evidence/T-1/events.txt", f"round {len(given)}".encode())
        output.write_report(round_with(outcomes[len(given) - 1], evidence=["evidence/T-1/events.txt"]))
        return code

    return repeat(run_once, RunOptions(out=folder, seed=7), len(outcomes)), given


def test_each_round_has_its_own_order_and_the_worst_keeps_its_evidence(tmp_path, capsys):
    code, given = repeated(tmp_path, ["passed", "failed", "passed"])

    assert [(options.seed, options.shuffle) for options in given] == [(7, True), (8, True), (9, True)]
    assert (code, Results(tmp_path).outcomes) == (1, {"T-1": "failed"})
    assert (tmp_path / Results(tmp_path).checks["T-1"]["evidence"][0]).read_text() == "round 2"
    said = "T-1 is unstable: passed in 2 of 3 rounds, failed in round 2"
    assert said in capsys.readouterr().out
    assert said in (tmp_path / "index.html").read_text()


def test_steady_rounds_pass_and_are_counted(tmp_path, capsys):
    assert repeated(tmp_path, ["known-gap"] * 3)[0] == 0
    assert "Unstable: 0 of 1 checks, over 3 check runs" in capsys.readouterr().out


def test_an_interrupted_round_is_the_last(tmp_path):
    code, given = repeated(tmp_path, ["passed"] * 3, INTERRUPTED)

    assert (code, len(given)) == (INTERRUPTED, 1)


def test_a_failure_stands_when_a_later_round_gets_no_cluster(tmp_path):
    def run_once(options):
        broken = options.out.name == "round-2"
        report = Report(verdict="error", problem="no cluster", environment=Environment(), checks=[])
        OutputFolder(options.out).open()
        OutputFolder(options.out).write_report(report if broken else round_with("failed"))
        if broken:
            raise HarnessError("no cluster")
        return 1

    assert repeat(run_once, RunOptions(out=tmp_path), 2) == 1
    assert (Results(tmp_path).report["problem"], Results(tmp_path).checks["T-1"]["rounds"]) == (
        "no cluster",
        ["failed", None],
    )


def test_rounds_of_an_earlier_run_do_not_stay(tmp_path):
    repeated(tmp_path, ["failed"] * 3)
    repeated(tmp_path, ["passed"] * 2)

    assert sorted(file.parent.name for file in tmp_path.glob("*/conformance.json")) == ["round-1", "round-2"]


def test_a_typo_leaves_earlier_results_alone(cli):
    repeated(cli.out, ["passed"] * 2)

    cli.run("helth", "--repeat=2").expect_error(2, "helth")

    assert cli.results().verdict == "passed"


def test_a_merge_keeps_instability_in_either_order():
    unstable = merge.join_rounds([round_with("passed"), round_with("skipped")])

    for reports in ([round_with("passed"), unstable], [unstable, round_with("passed")]):
        assert merge.merge(reports).verdict == "failed"
