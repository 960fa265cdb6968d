"""From the outcomes of checks to a verdict and an exit code. Every command and the plugin ask `judge`."""

from collections.abc import Iterable
from typing import NamedTuple

from dra_conformance.errors import ExitCode
from dra_conformance.skips import COSTS_NOTHING, SkipKind
from dra_conformance.verdict import runs, statement
from dra_conformance.verdict.model import CheckResult, Outcome, Report, Verdict

_WORST_FIRST: tuple[Verdict, ...] = ("failed", "error", "partial", "passed")
# A sound driver can pass on one node, with an alpha gate off, or with its real hardware spared. The statement says
# which features that left out.
_EXCUSES_A_NAMED_FEATURE = (SkipKind.TOO_FEW_NODES, SkipKind.MISSING_FEATURE, SkipKind.NOT_ASKED_FOR)


class Judgement(NamedTuple):
    verdict: Verdict
    exit_code: ExitCode


def judge(report: Report, *, allow_partial: bool = False, is_selection: bool = False) -> Judgement:
    """Goes by the report's checks and their own levels, never by the verdict that it states.

    The exit code forgives what the verdict does not: known failures, and in a selection the checks left out of it.
    """
    split = runs.split(report)
    forgiven = [(run, _decide(_forgiven(run, is_selection=is_selection))) for run in split]
    uncertified = any(verdict == "partial" and run.environment.driver for run, verdict in forgiven)
    otherwise = ExitCode.PARTIAL if uncertified and not allow_partial else ExitCode.OK
    codes = {"failed": ExitCode.CHECK_FAILED, "error": ExitCode.ENVIRONMENT}
    return Judgement(worst(map(_decide, split)), codes.get(worst(verdict for _, verdict in forgiven), otherwise))


def judged(report: Report) -> Report:
    """The report, with the verdict and the statements that it earns."""
    labelled = zip(runs.split(report), report.labels, strict=False)
    statements = [found for run, label in labelled if (found := statement.of_run(run, label, _decide(run)))]
    return report.model_copy(update={"verdict": judge(report).verdict, "statements": statements})


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_WORST_FIRST.index)


def leaves_must_open(result: CheckResult) -> bool:
    """Whether a MUST ran and did not get to judge what is under test."""
    # In a behaviour suite the gap is the finding. In the conformance suite it kept the check from the driver.
    behind_gap = result.outcome == "known-gap" and result.suite == "conformance"
    skipped = result.outcome == "skipped" and result.skip_kind not in COSTS_NOTHING
    if skipped and result.skip_kind in _EXCUSES_A_NAMED_FEATURE:
        skipped = result.feature in (None, statement.CORE)
    cut_short = result.cases is not None and not result.cases.are_all_run
    return result.level == "must" and (behind_gap or skipped or cut_short or result.case is not None)


def _forgiven(run: Report, *, is_selection: bool) -> Report:
    """The run with each known failure, and each check that one has blocked, as if it had passed."""
    known = {one.id for one in run.checks if _has_known(one) and _by_new_findings(one, strict=True) != "failed"}
    while blocked := {result.id for result in run.checks if result.blocked_by in known} - known:
        known |= blocked

    def forgive(result: CheckResult) -> CheckResult:
        changes: dict[str, object] = {"case": None, "cases": None} if is_selection and result.case else {}
        if result.outcome != "error" and (result.blocked_by in known or _has_known(result)):
            changes |= {"outcome": _by_new_findings(result, strict=run.environment.strict), "rounds": []}
        return result.model_copy(update=changes)

    unselected: dict[str, object] = {"deselected": [], "deselected_must": []} if is_selection else {}
    return run.model_copy(update={"checks": list(map(forgive, run.checks))} | unselected)


def _has_known(result: CheckResult) -> bool:
    return any(finding.known is not None for finding in result.findings)


def _by_new_findings(result: CheckResult, *, strict: bool) -> Outcome:
    new = [finding for finding in result.findings if finding.known is None]
    if any(finding.blame == "driver" and (strict or finding.level == "must") for finding in new):
        return "failed"
    return "known-gap" if any(finding.blame != "driver" for finding in new) else "passed"


def _decide(run: Report) -> Verdict:
    """A failure that was found stands even if the run then broke off."""
    results, strict = run.checks, run.environment.strict
    rules: list[tuple[object, Verdict]] = [
        (any(result.outcome == "failed" and (strict or result.level == "must") for result in results), "failed"),
        (run.problem is not None or any(result.met_error for result in results), "error"),
        (any(result.unstable for result in results), "failed"),
        (run.deselected_must or not results or any(map(leaves_must_open, results)), "partial"),
    ]
    earned: Verdict = next((verdict for fits, verdict in rules if fits), "passed")
    return worst([earned, run.at_best or "passed"])


def stand_down(results: list[CheckResult]) -> list[CheckResult]:
    """Where a build closes a gap, the checks that assert the old behaviour are bound to fail. They are skipped."""
    shown = [(result.gap, result.outcome) for result in results if result.gap]
    closed = {gap.id for gap, outcome in shown if gap.state == "closed" and outcome == "passed"}
    changes = {"outcome": "skipped", "skip_kind": SkipKind.SUPERSEDED.value, "blame": None}
    return [
        result.model_copy(update=changes | {"reason": f"{_closes(result)}{result.reason or ''}"})
        if result.outcome == "failed" and result.describes in closed
        else result
        for result in results
    ]


def reinstate(result: CheckResult) -> CheckResult:
    """Undo `stand_down`: another run may show the gap open after all."""
    if result.skip_kind != SkipKind.SUPERSEDED:
        return result
    reason = (result.reason or "").removeprefix(_closes(result)) or None
    return result.model_copy(update={"outcome": "failed", "skip_kind": None, "blame": "kubernetes", "reason": reason})


def _closes(result: CheckResult) -> str:
    return f"this build closes {result.describes}. "
