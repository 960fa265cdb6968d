"""Several reports as one: shards of a run, and runs on different versions or backends."""

from collections.abc import Callable

from dra_conformance.report import verdict
from dra_conformance.report.model import CheckResult, Report

_WORST_FIRST = ("failed", "error", "partial", "known-gap", "passed", "skipped")


def merge(reports: list[Report], is_must: Callable[[str], bool]) -> Report:
    if len(reports) == 1:
        return reports[0]
    shards: dict[str, list[Report]] = {}
    for report in reports:
        shards.setdefault(report.environment.label, []).append(report)
    runs = [_join_shards(group, is_must) for group in shards.values()]
    if len(runs) == 1:
        return runs[0]
    return _whole(runs).model_copy(
        update={
            "verdict": min((run.verdict for run in runs), key=_WORST_FIRST.index),
            "merged": [environment for run in runs for environment in run.merged or [run.environment]],
            "checks": [
                result.model_copy(update={"ran_on": result.ran_on or run.environment.label})
                for run in runs
                for result in run.checks
            ],
            "deselected": list(dict.fromkeys(name for run in runs for name in run.deselected)),
        }
    )


def join_rounds(rounds: list[Report], is_must: Callable[[str], bool]) -> Report:
    """Repeats of one run. Each check counts as its worst round, and keeps the outcomes of all."""
    outcomes = [{(result.id, result.title): result.outcome for result in one.checks} for one in rounds]

    def with_rounds(result: CheckResult) -> CheckResult:
        return result.model_copy(update={"rounds": [seen.get((result.id, result.title)) for seen in outcomes]})

    marked = [one.model_copy(update={"checks": list(map(with_rounds, one.checks))}) for one in rounds]
    return _join_shards(marked, is_must)


def _join_shards(shards: list[Report], is_must: Callable[[str], bool]) -> Report:
    results: dict[tuple[str | None, str, str], CheckResult] = {}
    for result in (result for shard in shards for result in shard.checks):
        # A check that ran twice counts as its worse run: a rerun must not hide a flake.
        key = (result.ran_on, result.id, result.title)
        results[key] = min(
            results.get(key, result), result, key=lambda one: (_WORST_FIRST.index(one.outcome), not one.unstable)
        )
    checks = verdict.stand_down(sorted(results.values(), key=lambda result: result.position))
    ran = {result.id for result in checks}
    left_out = list(dict.fromkeys(name for shard in shards for name in shard.deselected if name not in ran))
    whole = _whole(shards)
    decided = verdict.decide(
        checks,
        must_left_out=any(map(is_must, left_out)),
        broken=whole.problem is not None,
        strict=any(shard.environment.strict for shard in shards),
    )
    return whole.model_copy(update={"verdict": decided, "checks": checks, "deselected": left_out})


def _whole(parts: list[Report]) -> Report:
    problems = dict.fromkeys(part.problem for part in parts if part.problem)
    return parts[0].model_copy(
        update={
            "problem": "\n".join(problems) or None,
            "started": min(part.started for part in parts),
            "seeds": [seed for part in parts for seed in part.seeds],
            "seconds": sum(part.seconds for part in parts),
        }
    )
