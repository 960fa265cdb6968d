"""Redacts what a check reports, as it reaches the controller and before any plugin shows it."""

import pytest

from dra_conformance.plugin.outcomes import OBSERVATION
from dra_conformance.redaction import each_text, redact
from dra_conformance.text import without_ci_commands

# The harness's own words, which verdicts and merges go by. Any other field is redacted, also a new one.
_FIXED_FIELDS = {"check", "kind", "lacks", "blocked_by", "step", "gap", "upstream", "lane", "gates"}
# The ids of findings and of cases are made of these.
_FIXED_FIELDS |= {"target", "case", "cases"}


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
        setattr(report, OBSERVATION, each_text(carried, redact, except_under=_FIXED_FIELDS))
