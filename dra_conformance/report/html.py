"""The report as one page that opens offline and loads nothing."""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from dra_conformance.report import feature_table, known_failures, stability
from dra_conformance.text import printable
from dra_conformance.verdict.model import OUTCOMES, Booking, CheckResult, Report

_PARTS = Path(__file__).with_name("page")
_MOST_CHARACTERS = 40_000
_MOST_LISTED = 20
_TICKS = 5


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


def render(report: Report, read_evidence: Callable[[str], str]) -> bytes:
    script, style = (_PARTS / "filter.js").read_text(), (_PARTS / "style.css").read_text()
    page = (
        _templates()
        .get_template("index.html")
        .render(
            report=report,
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
