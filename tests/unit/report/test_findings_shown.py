"""Every format shows a sweep's counts, its findings and the known failures."""

import html as entities
import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.observed import ERROR, LOST_SLICE, NO_METADATA, SWEEP, failed, in_case, part, settled, sweep

from dra_conformance.report import allure_results, html, junit, markdown, merge, terminal
from dra_conformance.report.output import ALLURE_FOLDER, OutputFolder
from dra_conformance.verdict.observation import Ending, GapSeen

HOSTILE = "</pre><script>x</script> [a](b) ``` [bold]\x1b[2J\x00"
KNOWN = {"RPC-1": ["failure"], "CFG-1": ["failure"], SWEEP: ["file-left:checkpoint"]}


def without_tags(page):
    assert "<script>x" not in page
    assert '<a href="b"' not in page
    return entities.unescape(re.sub(r"<[^>]*>", " ", page))


@pytest.fixture(params=["terminal", "page", "markdown", "junit", "allure"])
def shown(request, tmp_path):
    """The text that a reader gets."""

    def allure(report):
        (raw := tmp_path / "raw").mkdir()
        for result in report.checks:
            entry = {"labels": [{"name": "as_id", "value": result.id}]}
            (raw / f"{result.id}-result.json").write_text(json.dumps(entry))
        (output := OutputFolder(tmp_path / "out")).open()
        allure_results.publish(raw, report, output)
        entries = [json.loads(file.read_text()) for file in (tmp_path / "out" / ALLURE_FOLDER).glob("*-result.json")]
        return "\n".join(entry.get("statusDetails", {}).get("message", "") for entry in entries)

    render = {
        "terminal": lambda report: terminal.summary(report).plain,
        "page": lambda report: without_tags(html.render(report, str).decode()),
        "markdown": lambda report: without_tags(
            MarkdownIt("js-default", {"html": True}).render(markdown.render(report))
        ),
        "junit": lambda report: " ".join(ElementTree.fromstring(junit.render(report)).itertext()),
        "allure": allure,
    }[request.param]
    return lambda report: " ".join(render(report).split())


@pytest.mark.parametrize("others", [0, 1])
@pytest.mark.parametrize("run", ["abc", "abcd"])
def test_cases_required_and_run(shown, run, others):
    whole = merge.merge([*[settled(kubernetes="v1.35.0")] * others, settled({SWEEP: [part(run)]})])

    assert re.search(rf"{len(run)} of 4 required cases|FILE-1 {len(run)}/4|FILE-1[^:]* 4 {len(run)}\b", shown(whole))


def test_findings_and_known_failures(shown):
    text = shown(settled({"RPC-1": failed(), SWEEP: sweep(in_case("a"), in_case("c", "spec"))}, KNOWN))

    expected = [
        "Finding: file-left:spec",
        "Finding: file-left:checkpoint, known: Planned for v2",
        "Known failure RPC-1: Planned for v2",
        "CFG-1 no longer fails",
    ]
    assert [words for words in expected if words not in text] == []


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ({SWEEP: sweep(in_case("a", upstream=LOST_SLICE), in_case("c", upstream=NO_METADATA))}, "v0.36.1"),
        ({SWEEP: [part("a", in_case("a", "log", is_recommendation=True))]}, "file-left:log"),
        ({SWEEP: [part("ac", in_case("a")), part("bd", ending=ERROR)]}, "no agent"),
        ({"RPC-1": Ending(behind_gap="a-gap", gap=GapSeen("a-gap", "https://example.com", "open"))}, "a-gap"),
    ],
)
def test_what_keeps_the_job_from_passing(shown, ends, words):
    assert words in shown(settled(ends, KNOWN))


def test_a_drivers_text_stays_text(shown):
    found = in_case("a", HOSTILE, seen=HOSTILE), in_case("c", seen=HOSTILE)
    text = shown(settled({"RPC-1": failed(HOSTILE), SWEEP: sweep(*found)}, KNOWN, reason=HOSTILE))

    assert "</pre><script>x</script> [a](b) ``` [bold]" in text
    assert not {"\x1b", "\x00"} & set(text)


@pytest.mark.parametrize(
    ("parts", "mark"),
    [
        (sweep(in_case("a")), "skipped"),
        (sweep(in_case("a"), in_case("c", "spec")), "failures"),
        ([part("ac", in_case("a")), part("bd", ending=ERROR)], "errors"),
    ],
)
def test_junit_fails_a_job_only_for_what_is_new(parts, mark):
    root = ElementTree.fromstring(junit.render(settled({SWEEP: parts}, KNOWN)))

    assert [name for name in ("skipped", "failures", "errors") if root.get(name) != "0"] == [mark]
