"""Checks by night, for each environment: since when each fails, and which are unstable."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from statistics import median_low
from typing import NamedTuple

from dra_conformance.report import environments, merge, nights
from dra_conformance.report.compare import NOT_RUN, is_race
from dra_conformance.verdict import runs
from dra_conformance.verdict.model import CheckResult, Environment, Report

SIGNS = {"passed": ".", "known-gap": "g", "skipped": "s", "failed": "F", "error": "E", NOT_RUN: "-"}
LEGEND = ", ".join(f"{sign} {outcome}" for outcome, sign in SIGNS.items())
# What may be said of a check, the most pressing first.
STATES = ("failing", "unstable", "in error", "changed", "no longer judged")
_JUDGED = ("passed", "failed", "known-gap")
_HOW_IT_ENDED = {"passed": "passed", "known-gap": "met its known gap"}


class Remark(NamedTuple):
    state: str
    text: str


@dataclass(frozen=True)
class Row:
    latest: CheckResult
    results: list[CheckResult | None]
    remarks: list[Remark]

    @property
    def name(self) -> str:
        return "".join(self.latest.key)

    @property
    def outcomes(self) -> list[str]:
        return list(map(_outcome, self.results))

    @property
    def signs(self) -> str:
        return "".join(SIGNS[outcome] for outcome in self.outcomes)

    @property
    def note(self) -> str:
        return " ".join(f"{remark.text}." for remark in self.remarks)


@dataclass(frozen=True)
class Grid:
    """One environment."""

    name: str
    label: str | None
    """That of its run in the last night's report."""
    verdicts: list[str]
    differences: list[list[str]]
    """For each night: what changed since the environment's run before."""
    notable: list[Row]
    steady: list[Row]
    absence: str

    @property
    def summary(self) -> str:
        """Counts each check once."""
        states = Counter(" and ".join(remark.state for remark in row.remarks) for row in self.notable)
        counts = [f"{count} {state}" for state, count in states.items()]
        counts += [f"{len(self.steady)} steady"] if self.steady else []
        return "; ".join(filter(None, [self.absence, ", ".join(counts)])) or "no check ran"


@dataclass(frozen=True)
class History:
    dates: list[str]
    grids: list[Grid]
    notes: list[str]

    @property
    def heading(self) -> str:
        return f"History of {len(self.dates)} runs, {self.dates[0]} to {self.dates[-1]} (UTC)"


def of(reports: Sequence[Report], by_night: list[nights.Night], last: Report) -> History | None:
    """`last` is the merge of the last night. None if nothing was run again."""
    parts = [nights.split_at_reruns(reports, night) for night in by_night]
    if sum(map(len, parts)) < 2:
        return None
    columns = [merge.merge([reports[index] for index in part]) for night in parts for part in night]
    starts = [min(filter(None, (nights.started(reports[one]) for one in part))) for night in parts for part in night]
    dates = _dates(starts)
    counted = f"The verdict is that of {dates[-1]} alone."
    if (reruns := len(parts[-1])) > 1:
        counted = f"The last {reruns} runs are of one night, so the verdict counts each check's worst outcome in them."
        if all(len(part) == 1 for night in parts for part in night):
            counted += " With --nights, only the last run counts."
    labels = dict(zip(map(runs.identity, last.merged), last.labels, strict=False))
    grids = [_grid(name, series, dates, labels) for name, series in _series(columns)]
    grids.sort(key=lambda grid: (bool(grid.absence), _urgency(grid.notable[0]) if grid.notable else len(STATES)))
    return History(dates, grids, [counted, *_missing_nights(starts, dates)])


def _dates(starts: list[datetime]) -> list[str]:
    """As short as tells them apart."""
    for length in (len("2027-01-03"), len("2027-01-03 04:05"), len("2027-01-03 04:05:06")):
        if len(set(dates := [start.isoformat(" ")[:length] for start in starts])) == len(starts):
            break
    return dates


def _missing_nights(starts: list[datetime], dates: list[str]) -> list[str]:
    pauses = [later - earlier for earlier, later in pairwise(starts)]
    usual = max(median_low(pauses), timedelta(days=1))
    holes = [" and ".join(ends) for pause, ends in zip(pauses, pairwise(dates), strict=True) if pause > 1.5 * usual]
    return [f"There are no results between {', or between '.join(holes)}."] if holes else []


def _series(columns: list[Report]) -> Iterator[tuple[str, list[Report | None]]]:
    """Each environment's name, and its run of each night."""
    split = list(map(runs.split, columns))
    side_by_side = [{runs.identity(run.environment) for run in night} for night in split]

    def never_met(old: Environment, new: Environment) -> bool:
        """Otherwise, on a night that lacks one of two like environments, the other could take its place."""
        both = {runs.identity(old), runs.identity(new)}
        return len(both) == 1 or not any(both <= night for night in side_by_side)

    names: list[str] = []
    latest: list[Environment] = []
    series: list[list[Report | None]] = []
    for number, (column, night) in enumerate(zip(columns, split, strict=True)):
        pairs = environments.pair(latest, [run.environment for run in night], never_met)
        for index, (name, run) in enumerate(zip(environments.lasting_names(column), night, strict=False)):
            if (place := pairs.get(index, len(series))) == len(series):
                names.append(name)
                latest.append(run.environment)
                series.append([None] * len(columns))
            series[place][number] = run
            if run.environment.kubernetes:
                names[place], latest[place] = name, run.environment
    for name, environment, its_runs in zip(names, latest, series, strict=True):
        yield (name if names.count(name) == 1 else environment.label), its_runs


def _grid(name: str, series: list[Report | None], dates: list[str], labels: dict[runs.Identity, str]) -> Grid:
    by_key = [{result.key: result for result in run.checks} if run else {} for run in series]
    latest = {key: result for night in by_key for key, result in night.items()}
    rows = [
        _row(result, [night.get(result.key) for night in by_key], series, dates)
        for result in sorted(latest.values(), key=lambda result: result.position)
    ]
    differences: list[list[str]] = []
    before = None
    for run in series:
        differences.append(environments.differences(before.environment, run.environment) if before and run else [])
        before = run if run and (run.environment.kubernetes or not before) else before
    last = max(number for number, run in enumerate(series) if run)
    return Grid(
        name=name,
        label=labels.get(runs.identity(series[-1].environment)) if series[-1] else None,
        verdicts=[run.verdict if run else NOT_RUN for run in series],
        differences=differences,
        notable=sorted((row for row in rows if row.remarks), key=_urgency),
        steady=[row for row in rows if not row.remarks],
        absence=f"not run after {dates[last]}" if series[-1] is None else "",
    )


def _urgency(row: Row) -> int:
    return STATES.index(row.remarks[0].state)


def _outcome(result: CheckResult | None) -> str:
    return result.outcome if result else NOT_RUN


def _row(latest: CheckResult, results: list[CheckResult | None], series: list[Report | None], dates: list[str]) -> Row:
    outcomes = list(map(_outcome, results))
    # A night that judged nothing neither ends a failure nor makes a check unstable, and nor does a known race.
    same_as = {"known-gap": "passed"} if any(map(is_race, results)) else {}
    judged = [night for night, outcome in enumerate(outcomes) if outcome in _JUDGED]
    stretches = [list(run) for _, run in groupby(judged, lambda night: same_as.get(outcomes[night], outcomes[night]))]
    where = {night: run.environment for night, run in enumerate(series) if run}
    turns = [environments.differences(where[old[-1]], where[new[0]]) for old, new in pairwise(stretches)]
    is_unstable = _is_unstable(stretches, turns, outcomes) or any(one and one.unstable for one in results)
    is_failing = bool(judged) and outcomes[judged[-1]] == "failed"

    remarks = []
    if is_failing:
        last = stretches[-2][-1] if turns else None
        before = ", its first result" if last is None else f"; last {_HOW_IT_ENDED[outcomes[last]]} on {dates[last]}"
        since = f"Fails{' (known)' * latest.is_known} since {dates[stretches[-1][0]]}"
        remarks.append(Remark("failing", since + before + _listed("Changed in between", turns[-1] if turns else [])))
    if is_unstable:
        text = f"Unstable: {_odd_ones_out([results[night] for night in judged])}"
        if not is_failing and (failures := [night for night in judged if outcomes[night] == "failed"]):
            text += f"; last failed on {dates[failures[-1]]}"
            # A single stretch may also be a regression that was soon reverted.
            if len(stretches) == 3 and failures == stretches[1]:
                text += _listed("Changed as it began to fail", turns[0])
        remarks.append(Remark("unstable", text))
    elif turns and not is_failing:
        old, new = stretches[-2][0], stretches[-1][0]
        remarks.append(
            Remark("changed", f"{outcomes[old].capitalize()} from {dates[old]}, {outcomes[new]} since {dates[new]}")
        )
    *_, (now, its_nights) = ((outcome, list(run)) for outcome, run in groupby(where, lambda night: outcomes[night]))
    if now == "error":
        remarks.append(Remark("in error", f"Ends in error since {dates[its_nights[0]]}"))
    elif judged and now not in _JUDGED:
        remarks.append(Remark("no longer judged", f"{now.capitalize()} since {dates[its_nights[0]]}"))
    return Row(latest, results, remarks)


def _listed(heading: str, differences: list[str]) -> str:
    return f". {heading}: {'; '.join(differences)}" if differences else ""


def _is_unstable(stretches: list[list[int]], turns: list[list[str]], outcomes: list[str]) -> bool:
    """It came back to an earlier outcome, unless one build broke it for several nights and another mended it."""
    came_back = len({outcomes[stretch[0]] for stretch in stretches}) < len(stretches)
    return came_back and not (len(stretches) == 3 and len(stretches[1]) > 1 and all(turns))


def _odd_ones_out(results: list[CheckResult | None]) -> str:
    outcomes = [seen for one in filter(None, results) for seen in one.rounds or [one.outcome] if seen]
    odd = [f"{one} in {outcomes.count(one)}" for one in SIGNS if one != "passed" and one in outcomes]
    return f"{' and '.join(odd)} of {len(outcomes)} runs"
