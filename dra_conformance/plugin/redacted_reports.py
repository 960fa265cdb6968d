"""Redacts what a check reports, as it reaches the controller and before any plugin shows it."""

from typing import Any

import pytest

from dra_conformance.plugin.outcomes import OBSERVATION
from dra_conformance.redaction import redact
from dra_conformance.text import without_ci_commands

# The harness's own words, which verdicts and merges go by. Any other field is redacted, also a new one.
_FIXED_FIELDS = {"check", "kind", "lacks", "blocked_by", "step", "gap", "upstream", "lane"}


def _for_the_log(text: str) -> str:
    return without_ci_commands(redact(text))


def redact_report(report: pytest.TestReport) -> None:
    if isinstance(report.longrepr, tuple):
        report.longrepr = (*report.longrepr[:2], _for_the_log(report.longrepr[2]))
    elif report.longrepr and (text := _for_the_log(report.longreprtext)) != report.longreprtext:
        report.longrepr = text
    report.sections = [(title, _for_the_log(content)) for title, content in report.sections]
    if hasattr(report, "wasxfail"):
        report.wasxfail = _for_the_log(report.wasxfail)
    if carried := getattr(report, OBSERVATION, None):
        setattr(report, OBSERVATION, _redacted(carried))


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: inner if key in _FIXED_FIELDS else _redacted(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_redacted, value))
    return redact(value) if isinstance(value, str) else value
