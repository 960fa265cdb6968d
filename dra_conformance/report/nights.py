"""Which stored reports belong to one night, by when they started and by what they repeat."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, combinations

from dra_conformance.errors import UsageError
from dra_conformance.report import environments
from dra_conformance.verdict import runs
from dra_conformance.verdict.model import Environment, Report

# Jobs of one night wait for runners, but not this long after the one before. Prow's jobs often run every six hours.
_PAUSE = timedelta(hours=4)
# Less than a day, as a scheduled job may start late on one night and on time on the next.
_LONGEST_NIGHT = timedelta(hours=20)

# Indexes of reports.
Night = list[int]


def started(report: Report) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(report.started)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None


def group(reports: Sequence[Report]) -> list[Night]:
    """The oldest first. Reports that repeat nothing are one night, however far apart they are."""
    starts = {index: start for index, report in enumerate(reports) if (start := started(report))}
    nights: list[Night] = []
    for batch in _batches(starts):
        is_soon = nights and starts[batch[0]] - starts[nights[-1][0]] < _LONGEST_NIGHT
        if is_soon and not _repeats_most([reports[one] for one in nights[-1]], [reports[one] for one in batch]):
            # A late shard, a job that was run again, or another part of the matrix.
            nights[-1] += batch
        else:
            nights.append(batch)
    ran = [_checks_by_environment([reports[index] for index in night]) for night in nights]
    if not any(_overlap(earlier, later) for earlier, later in combinations(ran, 2)):
        return [list(range(len(reports)))]
    # What has no date counts for the verdict, so that it cannot hide a failure.
    nights[-1] += [index for index in range(len(reports)) if index not in starts]
    return nights


def one_each(reports: Sequence[Report]) -> list[Night]:
    """The oldest first."""
    starts = [start for report in reports if (start := started(report))]
    if len(starts) < len(reports):
        raise UsageError("--nights needs to know when each run started, and one of these reports does not say.")
    return [[index] for index in sorted(range(len(starts)), key=starts.__getitem__)]


def split_at_reruns(reports: Sequence[Report], night: Night) -> list[Night]:
    """One part for each time that the whole job ran. A single shard that was run again makes no part of its own."""
    exact = _starts_by_work(reports, night, runs.identity)
    if all(len(starts) == 1 for starts in exact) or not all(started(reports[index]) for index in night):
        return [night]
    # Something ran twice unchanged, so other builds may be later ones too, and not more of a matrix.
    for found in (exact, _starts_by_work(reports, night, environments.lasting_name)):
        if len(set(map(len, found))) == 1:
            return [list(chain.from_iterable(part)) for part in zip(*found, strict=True)]
    return [night]


def _starts_by_work(
    reports: Sequence[Report], night: Night, name: Callable[[Environment], object]
) -> list[list[Night]]:
    """For each selection of checks and environments, and each time that it started: the reports of that."""
    found: dict[object, dict[str, Night]] = {}
    for index in sorted(night, key=lambda one: reports[one].started):
        work = frozenset(
            (name(run.environment), *(one.key for one in run.checks)) for run in runs.split(reports[index])
        )
        found.setdefault(work, {}).setdefault(reports[index].started, []).append(index)
    return [list(starts.values()) for starts in found.values()]


def _batches(starts: dict[int, datetime]) -> list[Night]:
    batches: list[Night] = []
    for index, start in sorted(starts.items(), key=lambda item: item[1]):
        if not batches or start - starts[batches[-1][-1]] >= _PAUSE or start - starts[batches[-1][0]] >= _LONGEST_NIGHT:
            batches.append([])
        batches[-1].append(index)
    return batches


def _repeats_most(earlier: list[Report], later: list[Report]) -> bool:
    before, after = (
        {(environments.lasting_name(where), check) for where, ids in _checks_by_environment(side) for check in ids}
        for side in (earlier, later)
    )
    return 2 * len(before & after) > len(before) or not before


def _checks_by_environment(reports: list[Report]) -> list[tuple[Environment, set[str]]]:
    found: dict[runs.Identity, tuple[Environment, set[str]]] = {}
    for run in (run for report in reports for run in runs.split(report)):
        _, ids = found.setdefault(runs.identity(run.environment), (run.environment, set()))
        ids.update(result.id for result in run.checks)
    return list(found.values())


def _overlap(earlier: list[tuple[Environment, set[str]]], later: list[tuple[Environment, set[str]]]) -> bool:
    """A run that broke off before its first check was meant to repeat something, for all that is known."""
    pairs = environments.pair([where for where, _ in earlier], [where for where, _ in later])
    sides = [(earlier[old][1], later[new][1]) for new, old in pairs.items()]
    return any(before & after or not (before and after) for before, after in sides)
