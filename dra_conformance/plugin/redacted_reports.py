"""Redacts what a check reports, as it reaches the controller and before any plugin shows it."""

import pytest

from dra_conformance.plugin.outcomes import RESULT
from dra_conformance.redaction import redact, redact_all
from dra_conformance.text import without_ci_commands

# The harness's own words, which verdicts and merges go by. Any other field is redacted, also a new one.
_FIXED_FIELDS = {
    *("id", "suite", "title", "level", "source", "hint", "feature", "describes", "after"),
    *("outcome", "skip_kind", "blame", "gap", "failure_of"),
}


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
    if fields := getattr(report, RESULT, None):
        lanes = [mark["lane"] for mark in fields["timeline"]]
        fields |= {name: redact_all(value) for name, value in fields.items() if name not in _FIXED_FIELDS}
        for mark, lane in zip(fields["timeline"], lanes, strict=True):
            mark["lane"] = lane
