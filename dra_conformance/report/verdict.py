"""From the outcomes of checks to a verdict and an exit code."""

from dra_conformance.errors import ExitCode
from dra_conformance.report.model import CheckResult, Verdict
from dra_conformance.skips import SkipKind

_COSTS_NOTHING = (SkipKind.SUPERSEDED, SkipKind.NOT_OFFERED, SkipKind.NOT_IN_VERSION)


def stand_down(results: list[CheckResult]) -> list[CheckResult]:
    """Where a build closes a gap, the checks that assert the old behaviour are bound to fail. They are skipped."""
    shown = [(result.gap, result.outcome) for result in results if result.gap]
    closed = {gap.id for gap, outcome in shown if gap.state == "closed" and outcome == "passed"}
    changes = {"outcome": "skipped", "skip_kind": SkipKind.SUPERSEDED.value, "blame": None}
    return [
        result.model_copy(update=changes | {"reason": f"this build closes {result.describes}. {result.reason}"})
        if result.outcome == "failed" and result.describes in closed
        else result
        for result in results
    ]


def decide(results: list[CheckResult], *, must_left_out: bool, broken: bool, strict: bool) -> Verdict:
    """`broken` says that the run itself went wrong. A failure that was found stands even then."""
    if any(result.outcome == "failed" and (strict or result.level == "must") for result in results):
        return "failed"
    if broken or any(result.outcome == "error" for result in results):
        return "error"
    if any(result.unstable for result in results):
        return "failed"
    skipped = (result for result in results if result.outcome == "skipped" and result.level == "must")
    if must_left_out or not results or any(result.skip_kind not in _COSTS_NOTHING for result in skipped):
        return "partial"
    return "passed"


def exit_code(verdict: Verdict) -> ExitCode:
    return {"failed": ExitCode.CHECK_FAILED, "error": ExitCode.ENVIRONMENT}.get(verdict, ExitCode.OK)
