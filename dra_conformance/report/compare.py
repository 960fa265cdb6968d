"""What changed between two reports, environment by environment."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from dra_conformance.report import environments, nights
from dra_conformance.verdict import runs
from dra_conformance.verdict.model import CheckResult, Report

NOT_RUN = "not run"
# In the order in which they are shown.
KINDS = (
    *("new failure", "new finding", "fails, not judged before", "new error", "closed gap", "reopened gap", "fixed"),
    *("now a known gap", "no longer run", "now skipped", "now run"),
)
# One cause, such as a missing shard, gives dozens of these. They share a line.
_IN_BULK = ("new error", "no longer run", "now skipped", "now run")


@dataclass(frozen=True)
class Change:
    kind: str
    result: CheckResult
    before: str
    after: str
    new_findings: tuple[str, ...] = ()

    @property
    def remark(self) -> str:
        """What follows the check's id."""
        if self.kind in _IN_BULK:
            return self.result.key[1] + " (had failed)" * (self.before == "failed")
        return f" ({', '.join(self.new_findings) or f'{self.before} to {self.after}'}) {self.result.title}"


@dataclass(frozen=True)
class Pair:
    """An environment that both reports have."""

    label: str
    differences: list[str]
    changes: list[Change]

    @property
    def summary(self) -> str:
        what = (
            f"Changed: {'; '.join(self.differences)}." if self.differences else "The recorded environment is the same."
        )
        return what + " No outcome changed." * (not self.changes)

    @property
    def rows(self) -> Iterator[tuple[str, list[Change]]]:
        for kind, group in groupby(self.changes, key=lambda change: change.kind):
            changes = list(group)
            yield from [(kind, changes)] if kind in _IN_BULK else ((kind, [change]) for change in changes)

    @property
    def lines(self) -> list[str]:
        return [f"{kind}: {', '.join(one.result.id + one.remark for one in changes)}" for kind, changes in self.rows]


@dataclass(frozen=True)
class Comparison:
    heading: str
    pairs: list[Pair]
    """Those in which anything changed."""
    notes: list[str]
    """On the other environments."""


def compare(base: Report, new: Report) -> Comparison:
    earlier, later = runs.split(base), runs.split(new)
    paired = environments.pair([run.environment for run in earlier], [run.environment for run in later])
    if len(earlier) == len(later) == 1:
        # They were named to be compared, however unlike they are.
        paired = {0: 0}
    pairs, notes = [], []
    for index, (label, run) in enumerate(zip(new.labels, later, strict=False)):
        if index in paired:
            old = earlier[paired[index]]
            pairs.append(Pair(label, environments.differences(old.environment, run.environment), _changes(old, run)))
        else:
            notes.append(f"New environment: {label}{_failures(run)}")
    notes += [
        f"Environment no longer run: {label}{_failures(run)}"
        for index, (label, run) in enumerate(zip(base.labels, earlier, strict=False))
        if index not in paired.values()
    ]
    changed = [pair for pair in pairs if pair.differences or pair.changes]
    if same := len(pairs) - len(changed):
        others = f"{same}{' other' * bool(changed or notes)} environment{'s' * (same > 1)}"
        notes.append("No change." if len(earlier) == len(later) == 1 else f"No change in {others}.")
    changed.sort(key=lambda pair: KINDS.index(pair.changes[0].kind) if pair.changes else len(KINDS))
    since = f"{start:%Y-%m-%d %H:%M} UTC" if (start := nights.started(base)) else "the earlier run"
    return Comparison(f"Changes since {since}", changed, notes)


def _failures(run: Report) -> str:
    failed = sum(result.outcome == "failed" for result in run.checks)
    return f" ({failed} of {len(run.checks)} checks failed)" if failed else ""


def _changes(base: Report, new: Report) -> list[Change]:
    old, now = ({result.key: result for result in run.checks} for run in (base, new))
    results = now | {key: result for key, result in old.items() if key not in now}
    found = filter(None, (_change(old.get(key), now.get(key), result) for key, result in results.items()))
    return sorted(found, key=lambda change: (KINDS.index(change.kind), change.result.position))


def _change(old: CheckResult | None, new: CheckResult | None, result: CheckResult) -> Change | None:
    before, after = (one.outcome if one else NOT_RUN for one in (old, new))
    if old and new and before == after == "failed":
        # An older report names no findings, and a sweep that was cut short may not have got to them.
        had = {finding.id for finding in old.findings}
        more = tuple(finding.id for finding in new.findings if finding.id not in had)
        return Change("new finding", new, before, after, more) if more and had and old.was_judged_whole else None
    if before == after or ({before, after} == {"passed", "known-gap"} and (is_race(old) or is_race(new))):
        return None
    return Change(_kind(before, after), result, before, after)


def is_race(result: CheckResult | None) -> bool:
    """Its gap shows in only some runs."""
    return bool(result and result.gap and result.gap.race)


def _kind(before: str, after: str) -> str:
    if after == "failed":
        return "new failure" if before in ("passed", "known-gap") else "fails, not judged before"
    by_both = {
        ("known-gap", "passed"): "closed gap",
        ("passed", "known-gap"): "reopened gap",
        ("failed", "passed"): "fixed",
        ("failed", "known-gap"): "now a known gap",
    }
    by_outcome = {"error": "new error", NOT_RUN: "no longer run", "skipped": "now skipped"}
    return by_both.get((before, after)) or by_outcome.get(after, "now run")
