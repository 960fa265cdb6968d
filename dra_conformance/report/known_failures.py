"""A run's known failures: in words for every format, and as the entries that a profile would need."""

from collections.abc import Sequence
from typing import Any

from dra_conformance.catalogue.checks import catalogue
from dra_conformance.verdict import findings, upstream
from dra_conformance.verdict.model import CheckResult, Finding, Report


def lines(report: Report) -> list[str]:
    return list(dict.fromkeys([*filter(None, map(_known, report.checks)), *filter(None, map(_passing, report.checks))]))


def of(result: CheckResult) -> list[str]:
    return list(filter(None, [_known(result), _passing(result)]))


def _known(result: CheckResult) -> str | None:
    listed = [finding for finding in result.findings if finding.known is not None]
    return f"Known failure {_named(result, [one.id for one in listed])}: {listed[0].known}" if listed else None


def _passing(result: CheckResult) -> str | None:
    if not result.no_longer_failing:
        return None
    return f"{_named(result, result.no_longer_failing)} no longer fails. Remove it from the profile's knownFailures."


def entries(report: Report, earlier: Sequence[dict[str, Any]] = ()) -> list[dict[str, Any]]:
    """Those of `earlier` keep their reasons, and go only once a run has shown that they pass."""
    listed = {entry["check"]: entry for entry in earlier}
    updated = []
    for check_id in dict.fromkeys([*(result.id for result in report.checks), *listed]):
        results, entry = [result for result in report.checks if result.id == check_id], listed.get(check_id)
        kept = [name for name in _ids_in(entry) if not (results and all(_is_gone(name, one) for one in results))]
        found = [(result, finding) for result in results for finding in result.findings]
        if ids := list(dict.fromkeys([*kept, *(finding.id for _, finding in found)])):
            reason = entry["reason"] if entry else _reason(*found[0])
            # A sweep is listed by its findings, so that another one is still new.
            needs_ids = ids != [findings.FAILURE] or check_id in _sweeps()
            updated.append({"check": check_id, "reason": reason} | ({"findings": ids} if needs_ids else {}))
    return updated


def _sweeps() -> set[str]:
    return {check.id for check in catalogue() if check.is_sweep}


def _ids_in(entry: dict[str, Any] | None) -> list[str]:
    return list(entry.get("findings") or [findings.FAILURE]) if entry else []


def _is_gone(finding_id: str, result: CheckResult) -> bool:
    return result.was_judged_whole and all(finding.id != finding_id for finding in result.findings)


def _reason(result: CheckResult, finding: Finding) -> str:
    """For the vendor to replace. It has none of the driver's text."""
    fault = upstream.FAULTS.get(finding.id)
    return fault.link if fault else f"Not yet met: {result.title}"


def _named(result: CheckResult, ids: list[str]) -> str:
    return result.id if ids == [findings.FAILURE] else f"{result.id} ({', '.join(ids)})"
