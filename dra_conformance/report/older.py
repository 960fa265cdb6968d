"""Works out what the fields that an older report lacks would have said."""

from dra_conformance.skips import Lacks, SkipKind
from dra_conformance.verdict import rule, runs
from dra_conformance.verdict.model import CheckResult, Environment, Report

# The catalogue of the release that wrote such reports. Today's levels must not judge them.
_SHOULD = {
    *("REG-002", "REG-003", "INV-005", "INV-006", "INV-007", "LIFE-012", "LIFE-013", "RPC-011", "RPC-015"),
    *("RPC-020", "RPC-021", "RPC-023", "REC-005", "REC-006", "DEV-001", "DEV-004", "CPU-001", "CPU-002"),
}
_OF_THE_PROFILE = ("the profile has ", "the profile names no ", "the profile does not say ")
_REFUSED = "the driver refuses "
_BEHAVIOUR_SUITES = ("PREP-", "HLTH-", "ADM-", "ACCT-")


def with_lacks(result: CheckResult) -> CheckResult:
    """Before `lacks`, the start of the reason said it."""
    if result.lacks or result.skip_kind != SkipKind.NOT_OFFERED:
        return result
    reason = result.reason or ""
    lacks = Lacks.PROFILE if reason.startswith(_OF_THE_PROFILE) else Lacks.FEATURE
    return result.model_copy(update={"lacks": (Lacks.REFUSED if reason.startswith(_REFUSED) else lacks)})


def runs_of(report: Report) -> list[Report]:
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
