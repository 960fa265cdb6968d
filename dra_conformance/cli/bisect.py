"""`run --bisect`: exit codes for `git bisect run`, which takes 1 to 127 for a bad commit, except 125."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dra_conformance.errors import ExitCode

if TYPE_CHECKING:
    from dra_conformance.verdict.model import Report

OLD, NEW, SKIP, STOP = 0, 1, 125, 128


def is_asked_for(arguments: Sequence[str]) -> bool:
    """Told from the words alone, since a command line that cannot be parsed must not make a commit bad."""
    return any(word.partition("=")[0] == "--bisect" for word in arguments)


def exit_code(ordinary: int) -> int:
    """Every commit would meet a mistake in the command, so that stops the search."""
    return STOP if ordinary == ExitCode.USAGE else SKIP if ordinary == ExitCode.ENVIRONMENT else ordinary


def judge(report: "Report", named: Collection[str], sought: str) -> tuple[int, str]:
    """The exit code, and why. `named` has the ids that were asked for one by one, and not as part of a suite."""
    if failed := [one.id for one in report.checks if one.outcome == "failed" and not one.is_known]:
        return OLD if sought == "fix" else NEW, f"{', '.join(dict.fromkeys(failed))} failed"
    if report.problem or any(one.met_error for one in report.checks):
        return SKIP, "the run met an error"
    # In the conformance suite, a known gap has kept the check from the driver.
    skipped = {
        one.id for one in report.checks if one.outcome == "skipped" or (one.outcome == "known-gap" and one.feature)
    }
    judged = {one.id for one in report.checks} - skipped
    if unjudged := sorted(set(named) - judged):
        return SKIP, f"{', '.join(unjudged)} did not run to the end"
    if not judged:
        return SKIP, "no check ran"
    return NEW if sought == "fix" else OLD, "no check failed"


def conclude(results: Path, named: Collection[str], sought: str) -> int:
    from dra_conformance.report import stored

    code, why = judge(stored.load(results).report, named, sought)
    verdict = {OLD: f"is before the {sought}", NEW: f"has the {sought}", SKIP: "cannot be judged"}[code]
    print(f"Bisect: this commit {verdict}, since {why}.")
    return code
