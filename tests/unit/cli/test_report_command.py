"""`report`: rendering again, merging, comparing, Markdown, and the published schema."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cli import Results

from dra_conformance.report import html, markdown, merge
from dra_conformance.report.output import OutputFolder
from dra_conformance.verdict import model
from dra_conformance.verdict.model import CheckResult, Environment, Report
from tools.checkout import CHECKOUT

SAMPLE = CHECKOUT / "reports/sample/conformance.json"


def result(id, outcome="passed", **fields):
    return CheckResult(id=id, suite="s", title="t", level="must", outcome=outcome, **fields)


def report(*checks, verdict="partial", deselected=(), backend="native", **fields):
    environment = Environment(backend=backend, kubernetes="v1.34.3")
    left_out = {"deselected": deselected, "deselected_must": deselected}
    return Report(verdict=verdict, environment=environment, checks=checks, **left_out, **fields)


def stored(cli, name, content, **evidence):
    folder = OutputFolder(cli.folder / name)
    folder.open()
    for file, text in evidence.items():
        folder.write(f"evidence/A-1/{file}", text.encode())
    folder.write_report(content)
    return name


def merged(*reports):
    return merge.merge(list(reports))


def test_shards_pass_only_when_all_are_there():
    ids = ["A-1", "A-2", "A-3"]
    shards = [report(result(id), deselected=[other for other in ids if other != id]) for id in ids]
    assert merged(*shards).verdict == "passed"
    assert (merged(*shards[:2]).verdict, merged(*shards[:2]).deselected) == ("partial", ["A-3"])
    assert merged(*shards, report(verdict="error", problem="killed")).verdict == "error"


@given(st.permutations(["passed", "failed", "skipped", "passed"]))
def test_a_rerun_never_hides_a_failure(outcomes):
    whole = merged(*(report(result("A-1", outcome)) for outcome in outcomes))
    assert (whole.verdict, [check.outcome for check in whole.checks]) == ("failed", ["failed"])


def test_one_backend_does_not_fill_in_for_another():
    native = report(result("A-1"), result("A-2"), verdict="passed")
    whole = merged(native, report(result("A-1"), deselected=["A-2"], backend="kind"))
    assert whole.verdict == "partial"
    assert [check.ran_on.rpartition(" ")[2] for check in whole.checks] == ["native", "native", "kind"]


def test_merging_keeps_each_shards_evidence(cli):
    names = [
        stored(
            cli,
            name,
            report(result("A-1", "failed", evidence=["evidence/A-1/log"]), verdict="failed", backend=name),
            log=name,
        )
        for name in ("native", "kind")
    ]

    cli("report", *names, "--out=all").expect(1)

    paths = [check["evidence"][0] for check in Results(cli.folder / "all").report["checks"]]
    assert [(cli.folder / "all" / path).read_text() for path in paths] == names
    cli("report", *names, "--out=kind").expect_error(2, "would replace")


def test_rendering_again_in_place_loses_nothing(cli):
    content = report(result("A-1", "failed", evidence=["evidence/A-1/log"]), verdict="failed")
    name = stored(cli, "run", content, log="the last words")
    (cli.folder / "run/index.html").unlink()

    cli("report", name, "--out", name).expect(1)

    assert "the last words" in (cli.folder / "run/index.html").read_text()
    assert Report.model_validate(Results(cli.folder / "run").report) == content


def test_a_report_cannot_pull_in_files_from_outside_its_folder(cli):
    (cli.folder / "private").write_text("not for the page")
    name = stored(cli, "run", report(result("A-1", "failed", evidence=["../private", "evidence/../../private"])))

    cli("report", name, "--out=copy").expect(1)

    assert (
        "not for the page"
        not in (cli.folder / "run/index.html").read_text() + (cli.folder / "copy/index.html").read_text()
    )


def test_a_strangers_page_is_not_replaced(cli):
    (cli.folder / "site").mkdir()
    (cli.folder / "site/index.html").write_text("my home page")

    cli("report", SAMPLE, "--out=site").expect_error(2, "left as it is")

    assert (cli.folder / "site/index.html").read_text() == "my home page"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "not JSON"),
        ("[]", "not a report"),
        ('{"schemaVersion": 2}', "upgrade"),
        ('{"schemaVersion": 1}', "verdict"),
    ],
)
def test_a_bad_report_gets_one_message(cli, content, words):
    (cli.folder / "conformance.json").write_text(content)
    cli("report", ".").expect_error(2, words)


def test_a_drivers_text_cannot_leave_its_fence_in_markdown():
    text = markdown.render(report(result("A-1", "failed", reason="```\n# owned\n````", hint="<img src=x> [a](b)")))
    assert "`````text\n```\n# owned\n````\n`````" in text
    assert r"\<img src=x\> \[a\](b)" in text


def test_the_published_schema_is_current_and_the_sample_fits_it():
    schema = json.loads((CHECKOUT / "reports/conformance.schema.json").read_text())
    assert schema == model.json_schema(), "Run `make catalogue`"
    jsonschema.validate(json.loads(SAMPLE.read_text()), schema)


@given(st.floats(0, 10_000))
def test_the_axis_covers_the_timeline(seconds):
    ticks = html.ticks(seconds)
    assert ticks[0] == 0
    assert ticks[-1] >= seconds - 0.001
    assert 2 <= len(ticks) <= 8
