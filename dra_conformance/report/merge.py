"""Several reports as one: shards of a run, and runs on different versions or backends.

A merged report is taken apart into its runs again, so it does not matter in what steps reports are merged.
"""

import re

from dra_conformance.report import older, runs, verdict
from dra_conformance.report.model import CheckResult, Report

_WORST_FIRST = ("failed", "error", "known-gap", "passed", "skipped")
# pytest's id of one variant of a parametrized check.
_VARIANT = re.compile(r" \[.*\]\Z", re.DOTALL)


def merge(reports: list[Report]) -> Report:
    """Also of one report, whose verdict is then decided anew."""
    shards: dict[tuple[str, str, str], list[Report]] = {}
    for report in reports:
        for run in older.runs_of(report) if report.deselected_must is None and not report.runs else runs.split(report):
            if run not in (group := shards.setdefault(runs.identity(run.environment), [])):
                group.append(run)
    joined = [verdict.judged(group[0] if len(group) == 1 else _join_shards(group)) for group in shards.values()]
    return verdict.judged(runs.side_by_side(joined))


def join_rounds(rounds: list[Report]) -> Report:
    """Repeats of one run. Each check counts as its worst round, and keeps the outcomes of all."""
    outcomes = [{(result.id, result.title): result.outcome for result in one.checks} for one in rounds]

    def with_rounds(result: CheckResult) -> CheckResult:
        return result.model_copy(update={"rounds": [seen.get((result.id, result.title)) for seen in outcomes]})

    marked = [one.model_copy(update={"checks": list(map(with_rounds, one.checks))}) for one in rounds]
    return verdict.judged(_join_shards(marked))


def _join_shards(shards: list[Report]) -> Report:
    results: dict[tuple[str | None, str, str], CheckResult] = {}
    for result in (verdict.reinstate(result) for shard in shards for result in shard.checks):
        # Titles may be reworded, so only the variant tells apart results of one id.
        key = (result.ran_on, result.id, "".join(_VARIANT.findall(result.title)))
        results[key] = _worse(results.get(key, result), result)
    checks = verdict.stand_down(sorted(results.values(), key=lambda result: result.position))
    ran = {result.id for result in checks if result.ran_on is None}
    whole, environments = runs.totals(shards), [shard.environment for shard in shards]
    shared = {
        "strict": any(environment.strict for environment in environments),
        "discovery": next((environment.discovery for environment in environments if environment.discovery), None),
    }
    limits = [shard.at_best for shard in shards if shard.at_best]
    return whole.model_copy(
        update={
            "environment": whole.environment.model_copy(update=shared),
            "checks": checks,
            "deselected": [name for name in whole.deselected if name not in ran],
            "deselected_must": [name for name in whole.deselected_must or [] if name not in ran],
            "at_best": verdict.worst(limits) if limits else None,
        }
    )


def _worse(first: CheckResult, second: CheckResult) -> CheckResult:
    """A check that ran twice counts as its worse run, and stays unstable: a rerun must not hide a flake."""
    worse = min(
        first,
        second,
        key=lambda one: (_WORST_FIRST.index(one.outcome), not verdict.leaves_must_open(one), one.level != "must"),
    )
    flaky = next((one for one in (worse, first, second) if one.unstable), worse)
    return worse.model_copy(update={"rounds": flaky.rounds})
