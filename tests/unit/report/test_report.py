"""The verdict, and the forms that results are written in."""

import io
import json
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rich.console import Console
from support.junit import marks

from dra_conformance.report import html, junit, markdown, terminal
from dra_conformance.report.output import OutputFolder
from dra_conformance.verdict import rule
from dra_conformance.verdict.model import (
    OUTCOMES,
    CheckResult,
    Discovery,
    Environment,
    Finding,
    GapResult,
    Mark,
    Measurement,
    Report,
)

HOSTILE = "\x1b[2J\x07\x00\r\x9b[bold red]x[/nope] ]]> </failure><a href='x'>&amp; \ufffe"


def result(outcome, level="must", **more):
    return CheckResult(**{"id": "T-1", "suite": "s", "title": "t", "level": level, "outcome": outcome} | more)


def report_of(*results, **more):
    return Report(verdict="failed", environment=Environment(), checks=list(results), **more)


def decide(results, must_left_out=False, broken=False, strict=False):
    left_out = ["T-2"] * must_left_out
    run = report_of(*results, deselected=left_out, deselected_must=left_out, problem="killed" if broken else None)
    run.environment.strict = strict
    return rule.judge(run).verdict


def shown(text):
    screen = io.StringIO()
    Console(file=screen, soft_wrap=True, color_system=None).print(text)
    return screen.getvalue()


any_results = st.lists(st.builds(result, st.sampled_from(OUTCOMES), st.sampled_from(["must", "should"])), max_size=4)


@given(any_results, st.booleans(), st.booleans(), st.booleans())
@example([result("passed"), result("known-gap")], False, False, False)
def test_a_pass_needs_every_must_to_have_run_and_held(results, left_out, broken, strict):
    tolerated = {
        ("passed", "must"),
        ("known-gap", "must"),
        *((o, "should") for o in ("passed", "known-gap", "skipped")),
    }
    tolerated |= set() if strict else {("failed", "should")}
    deserved = bool(results) and not (left_out or broken) and all((r.outcome, r.level) in tolerated for r in results)

    assert (decide(results, left_out, broken, strict) == "passed") == deserved


@given(any_results, st.booleans(), st.booleans())
def test_nothing_hides_a_failed_must(results, left_out, broken):
    assert decide([*results, result("failed")], left_out, broken) == "failed"


def test_an_error_is_not_a_failure_and_a_skip_is_not_a_pass():
    assert decide([result("passed"), result("error")]) == "error"
    assert decide([result("passed"), result("skipped", skip_kind="missing-feature")]) == "partial"
    assert decide([result("passed"), result("skipped", skip_kind="superseded")]) == "passed"


@pytest.mark.parametrize(
    ("suite", "level", "expected"),
    [("conformance", "must", "partial"), ("conformance", "should", "passed"), ("health", "must", "passed")],
)
def test_a_gap_that_keeps_a_must_from_the_driver_is_no_pass(suite, level, expected):
    assert decide([result("known-gap", level, suite=suite)]) == expected


@given(st.text())
@example(HOSTILE)
def test_any_text_stays_text_in_junit(text):
    root = ElementTree.fromstring(junit.render(report_of(result("failed", reason=text, title=text, suite=text))))

    assert [element.tag for element in root.iter()] == ["testsuites", "testsuite", "testcase", "failure"]


def test_junit_counts_and_never_shows_a_gap_or_a_broken_run_as_a_pass():
    xml = junit.render(report_of(*(result(outcome, id=outcome) for outcome in OUTCOMES), problem="interrupted"))

    assert marks(xml) == {
        "passed": None,
        "known-gap": "skipped",
        "skipped": "skipped",
        "failed": "failure",
        "error": "error",
        "RUN": "error",
    }
    totals = ElementTree.fromstring(xml).attrib
    assert [totals[name] for name in ("tests", "failures", "errors", "skipped")] == ["6", "1", "2", "2"]


@pytest.mark.parametrize("outcome", ["failed", "error", "skipped"])
def test_hostile_text_cannot_steer_the_terminal(outcome):
    check = result(outcome, reason=HOSTILE, title=HOSTILE, hint=HOSTILE)

    screen = shown(terminal.summary(report_of(check, problem=HOSTILE))) + shown(terminal.progress_line(check, 1, 1))

    assert not set("\x1b\x07\x00\r\x9b") & set(screen)
    assert "[bold red]x[/nope]" in screen


def test_a_discovery_is_an_aligned_block_without_empty_rows():
    found = Discovery(delivery="CDI", features=["health", "taints"], baseline=["one CDI id", "env GPU"])
    report = Report(verdict="passed", environment=Environment(discovery=found), checks=[])

    assert terminal.discovery(found).plain.splitlines() == [
        "Discovered",
        "  delivery    CDI",
        "  features    health, taints",
        "  baseline    one CDI id",
        "              env GPU",
    ]
    assert terminal.discovery(found).plain in terminal.summary(report).plain
    assert "CDI" not in terminal.summary(report, with_discovery=False).plain
    assert not terminal.discovery(Discovery())


def test_a_discovery_stays_text_in_every_format():
    found = Discovery(claim=HOSTILE, features=[HOSTILE], notes=[HOSTILE + "\n# heading"])
    report = Report(verdict="passed", environment=Environment(discovery=found), checks=[])

    screen, page, text = shown(terminal.summary(report)), html.render(report, str).decode(), markdown.render(report)

    assert not set("\x1b\x07\x00\r\x9b") & set(screen + page + text)
    assert (screen.count("[bold red]x"), page.count("&lt;a href"), text.count(r"\<a href")) == (3, 3, 3)
    assert "\n# heading" not in text


def test_one_cause_is_told_once_and_a_huge_one_is_cut():
    reason = "\n".join(["no cluster", *["x" * 10_000] * 1000])

    screen = shown(
        terminal.summary(report_of(*(result("error", id=f"T-{n}", reason=reason, rerun=f"run T-{n}") for n in (1, 2))))
    )

    assert screen.count("no cluster") == 1
    assert "run T-1 T-2" in screen
    assert len(screen) < 20_000


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_new_run_removes_old_results_and_nothing_else(tmp_path):
    output = OutputFolder(tmp_path)
    output.open()
    output.write_report(report_of(result("passed")))
    output.write("evidence/T-1/events.txt", b"old")
    foreign = {"notes.txt", "evidence/T-1/mine.txt"}
    for name in foreign:
        (tmp_path / name).write_text("mine")

    OutputFolder(tmp_path).open()

    assert files_in(tmp_path) == foreign


def test_a_doctored_list_of_results_removes_nothing_outside(tmp_path):
    precious, out = tmp_path / "precious", tmp_path / "out"
    precious.touch()
    out.mkdir()
    (out / "link").symlink_to(tmp_path)
    entries = map(json.dumps, ["../precious", str(precious), "link/precious", 7])
    (out / ".dra-conformance-files").write_text("\n".join([*entries, "not json"]))

    OutputFolder(out).open()

    assert precious.exists()


def test_the_last_faults_of_a_sweep_are_not_given_as_the_cause_of_its_findings():
    last_case = Mark(lane="faults", label="unprepare,6", at=9)
    found = Finding(id="file-left:checkpoint", level="must", blame="driver", cases=["prepare,2"])
    report = report_of(result("failed", reason="1 of 14 cases failed.", timeline=[last_case], findings=[found]))

    summary = terminal.summary(report).plain

    assert "1 of 14 cases failed." in summary
    assert "unprepare,6" not in summary


def test_the_summary_ends_with_the_failures_and_only_counts_what_costs_nothing():
    gap = GapResult(id="slow-gap", link="https://example.com/gap", state="open")
    report = report_of(
        result(
            "failed", id="T-1", reason="refused\n" * 3, timeline=[Mark(lane="faults", label="Kill the driver", at=1)]
        ),
        result("known-gap", id="T-2", gap=gap, measurements=[Measurement(name="wasted calls", value=5)]),
        result("skipped", id="T-3", skip_kind="not-offered", reason="it has no taints"),
        result("skipped", id="T-4", skip_kind="too-few-nodes", reason="it needs 2 nodes"),
    )

    folded, whole = terminal.summary(report).plain, terminal.summary(report, details=True).plain

    *_, failure, verdict = folded.split("\n\n")
    assert failure.startswith("failed T-1")
    assert "done      Kill the driver\n  seen      refused [3 times]" in failure
    assert verdict.startswith("Verdict: ")
    assert "--details lists 1 known gap, 1 skip, 1 measurement." in folded
    listed = ("slow-gap", "wasted calls", "no taints", "2 nodes")
    assert [words for words in listed if words in folded] == ["2 nodes"]
    assert all(words in whole for words in listed)
