"""What changed between two runs."""

from collections import Counter
from dataclasses import dataclass

from dra_conformance.verdict.model import CheckResult, Report

KINDS = ("new failure", "new error", "closed gap", "reopened gap", "fixed", "no longer run", "now skipped", "now run")


@dataclass(frozen=True)
class Change:
    kind: str
    result: CheckResult
    before: str
    after: str

    def __str__(self) -> str:
        where = f" on {self.result.ran_on}" if self.result.ran_on else ""
        return f"{self.kind}: {self.result.id}{where} ({self.before} to {self.after}) {self.result.title}"


def changes(base: Report, new: Report) -> list[Change]:
    def by_key(report: Report) -> dict[tuple[str | None, str, str], CheckResult]:
        shared = {check_id for check_id, count in Counter(one.id for one in report.checks).items() if count > 1}
        # Titles may be reworded, so they only tell apart the variants of one parametrized check.
        return {
            (result.ran_on, result.id, result.title * (result.id in shared and not result.ran_on)): result
            for result in report.checks
        }

    old, now = by_key(base), by_key(new)
    found = []
    for key, result in (old | now).items():
        before, after = (side[key].outcome if key in side else "not run" for side in (old, now))
        if before != after:
            found.append(Change(_kind(before, after, result), result, before, after))
    return sorted(found, key=lambda change: KINDS.index(change.kind))


def _kind(before: str, after: str, result: CheckResult) -> str:
    if before == "known-gap" and result.gap and result.gap.state == "closed":
        return "closed gap"
    if after == "known-gap" and before == "passed":
        return "reopened gap"
    kinds = {"failed": "new failure", "error": "new error", "not run": "no longer run", "skipped": "now skipped"}
    return kinds.get(after) or ("fixed" if before in ("failed", "error") else "now run")
