"""The report as one page that opens offline and loads nothing."""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import jinja2
from markupsafe import Markup

from dra_conformance.report import feature_table, known_failures, stability
from dra_conformance.report.compare import Comparison
from dra_conformance.report.history import SIGNS, History
from dra_conformance.text import printable
from dra_conformance.verdict.model import OUTCOMES, Booking, CheckResult, Mark, Report

_PARTS = Path(__file__).with_name("page")
_MOST_CHARACTERS = 40_000
_MOST_LISTED = 20
_TICKS = 5
_MARKS_BEFORE_FAILURE = 4


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PARTS),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
    )


def render(
    report: Report, read_evidence: Callable[[str], str], changes: Comparison | None = None, past: History | None = None
) -> bytes:
    script, style = (_PARTS / "filter.js").read_text(), (_PARTS / "style.css").read_text()
    page = (
        _templates()
        .get_template("index.html")
        .render(
            report=report,
            changes=changes,
            past=past,
            signs=SIGNS,
            anchor=partial(_anchor, report.labels),
            around_failure=around_failure,
            counts=Counter(result.outcome for result in report.checks),
            outcomes=OUTCOMES,
            problems=sorted(
                (one for one in report.checks if one.went_wrong or one.findings), key=lambda one: one.is_known
            ),
            known_failures=known_failures.lines(report),
            most_listed=_MOST_LISTED,
            suites=_by_suite(report),
            stability=stability.lines(report),
            feature_table=feature_table,
            evidence=lambda name: _cut(read_evidence(name), name),
            ticks=ticks,
            amount=_amount,
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            style=Markup(style),
        )
    )
    return page.encode()


def _by_suite(report: Report) -> dict[str, list[CheckResult]]:
    """Each with its failures first."""
    suites: dict[str, list[CheckResult]] = {result.suite: [] for result in report.checks}
    for result in sorted(report.checks, key=lambda result: not result.went_wrong):
        suites[result.suite].append(result)
    return suites


def _anchor(labels: list[str], check_id: str, label: str | None) -> str:
    """In a merge, the check of one environment."""
    return f"{check_id}/{labels.index(label) + 1}" if len(labels) > 1 and label in labels else check_id


def around_failure(result: CheckResult) -> tuple[list[Mark], list[Mark], Mark | None]:
    """The timeline's marks that are folded away, those that are shown, and of these the failure."""
    marks = result.timeline
    if not (result.went_wrong or result.findings or result.outcome == "known-gap"):
        return [], marks, None
    steps = [mark for mark in marks if mark.lane in ("steps", "faults") and mark.until is not None]
    # A sweep goes on past a failure. Any other check that went on had expected its step to fail.
    is_sweep = any(finding.cases for finding in result.findings)
    last_start = max((step.at for step in steps), default=0)
    failed = [step for step in steps if step.bad and (is_sweep or step.end >= last_start)]
    if failed:
        failure = failed[0] if is_sweep else failed[-1]
    else:
        label = (result.reason or result.outcome).partition("\n")[0][:300]
        failure = Mark(lane=result.outcome, label=label, at=max(mark.end for mark in marks), bad=True)
        marks = [*marks, failure]
    folded = marks.index(failure) - _MARKS_BEFORE_FAILURE
    return (marks[:folded], marks[folded:], failure) if folded > 1 else ([], marks, failure)


def ticks(seconds: float) -> list[float]:
    """Round moments from 0 to at least `seconds`."""
    rough = max(seconds, 0.1) / _TICKS
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [round(step * number, 3) for number in range(math.ceil(max(seconds, 0.1) / step) + 1)]


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _cut(text: str, name: str) -> str:
    excess = len(text) - _MOST_CHARACTERS
    return text if excess <= 0 else f"[{excess:,} earlier characters were cut; {name} has more]\n{text[excess:]}"


def _amount(booking: Booking, value: float) -> str:
    return f"{value / (1 << 20):,.0f} MiB" if booking.resource == "memory" else f"{value:g} CPU"
