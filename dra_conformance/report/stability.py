"""What repeats of a run show of its checks, in words for every format."""

from collections import Counter

from dra_conformance.verdict.model import CheckResult, Report


def lines(report: Report) -> list[str]:
    seeds = [f"Seed{'s' * (len(report.seeds) > 1)}: {', '.join(map(str, report.seeds))}"] if report.seeds else []
    runs = sum(outcome is not None for result in report.checks for outcome in result.rounds)
    if not runs:
        return seeds
    unstable = [result for result in report.checks if result.unstable]
    count = f"Unstable: {len(unstable)} of {len(report.checks)} checks, over {runs} check runs"
    return [*seeds, count, *map(describe, unstable)]


def describe(result: CheckResult) -> str:
    (usual, times), *_ = Counter(filter(None, result.rounds)).most_common()
    odd = [f"{seen} in round {number}" for number, seen in enumerate(result.rounds, 1) if seen not in (usual, None)]
    return f"{result.id} is unstable: {usual} in {times} of {len(result.rounds)} rounds, {', '.join(odd)}"
