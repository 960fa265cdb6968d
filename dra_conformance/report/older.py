"""The migration at load: fills in the fields that an older report lacks, so that no other code need ask its age."""

from typing import Any

from dra_conformance.catalogue.checks import CONFORMANCE, catalogue
from dra_conformance.skips import Lacks, SkipKind
from dra_conformance.verdict import rule, runs
from dra_conformance.verdict.model import CheckResult, Environment, Report, Run
from dra_conformance.verdict.statement import CORE

# The levels in the release that stored no `deselectedMust`. Today's must not judge its reports.
_SHOULD = {
    *("REG-002", "REG-003", "INV-005", "INV-006", "INV-007", "LIFE-012", "LIFE-013", "RPC-011", "RPC-015"),
    *("RPC-020", "RPC-021", "RPC-023", "REC-005", "REC-006", "DEV-001", "DEV-004", "CPU-001", "CPU-002"),
}
_OF_THE_PROFILE = ("the profile has ", "the profile names no ", "the profile does not say ")
_REFUSED = "the driver refuses "
_BEHAVIOUR_SUITES = ("PREP-", "HLTH-", "ADM-", "ACCT-")


def migrated(content: dict[str, Any]) -> Report:
    """Raises a ValidationError if `content` is no report."""
    has_levels = content.get("deselectedMust") is not None
    report = Report.model_validate(content if has_levels else content | {"deselectedMust": []})
    features = {check.id: check.feature and check.feature.value for check in catalogue()}
    for result in report.checks:
        # A check that the catalogue lacks counts with the core, where it is least likely to be overlooked.
        feature = result.feature or features.get(result.id) or CORE
        result.feature = feature if result.suite == CONFORMANCE else None
        if result.skip_kind == SkipKind.NOT_OFFERED:
            result.lacks = result.lacks or _lacks(result.reason or "")
    if not (has_levels or report.runs):
        report = runs.side_by_side(_runs_of(report))
    all_runs: list[Report | Run] = [report, *report.runs]
    for run in all_runs:
        found = {name: its for name in run.deselected if (its := features.get(name, CORE))}
        run.deselected_features = found | run.deselected_features
    return report


def lacks_findings(result: CheckResult) -> bool:
    """No migration can name a failure's findings, or tell whether a sweep that passed had run all its cases."""
    if result.outcome == "failed":
        return result.feature is not None and not result.findings
    is_sweep = any(check.is_sweep for check in catalogue() if check.id == result.id)
    return result.outcome == "passed" and result.cases is None and is_sweep


def _lacks(reason: str) -> Lacks:
    if reason.startswith(_REFUSED):
        return Lacks.REFUSED
    return Lacks.PROFILE if reason.startswith(_OF_THE_PROFILE) else Lacks.FEATURE


def _runs_of(report: Report) -> list[Report]:
    """One report for each run. Together they are never better than the verdict that was stored."""
    environments: dict[str, Environment] = {}
    for environment in report.merged or [report.environment]:
        environments.setdefault(environment.label, environment)
    parts = [_run(report, environment, list(environments)) for environment in environments.values()]
    earned = rule.worst(rule.judge(part).verdict for part in parts)
    if rule.worst([earned, report.verdict]) == earned:
        return parts
    return [part.model_copy(update={"at_best": report.verdict}) for part in parts]


def _run(report: Report, environment: Environment, labels: list[str]) -> Report:
    checks = runs.checks_of(report, environment.label, labels)
    left_out = report.deselected
    if len(labels) > 1:
        # Only the union was kept, so a run lacks whatever it could have run and did not.
        ran = {result.id for result in checks}
        left_out = [
            name
            for name in left_out
            if name not in ran and not (environment.driver and name.startswith(_BEHAVIOUR_SUITES))
        ]
    changes = {
        "environment": environment,
        "merged": [],
        "checks": checks,
        "deselected": left_out,
        "deselected_must": [name for name in left_out if name not in _SHOULD],
        "seconds": report.seconds if environment.label == labels[0] else 0,
    }
    return report.model_copy(update=changes)
