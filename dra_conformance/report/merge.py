"""Several reports as one: shards of a run, and runs on different versions or backends.

A merged report is taken apart into its runs again, so it does not matter in what steps reports are merged.
"""

from dra_conformance.skips import COSTS_NOTHING
from dra_conformance.verdict import code_coverage, rule, runs
from dra_conformance.verdict.model import CheckResult, Report

_BUILD = ("driver_version", "driver_version_source", "driver_digest", "driver_artifact", "driver_chart", "hardware")
_WORST_FIRST = ("failed", "error", "known-gap", "passed", "skipped")


def merge(reports: list[Report]) -> Report:
    """Also of one report, whose verdict is then decided anew."""
    shards: dict[runs.Identity, list[Report]] = {}
    for report in reports:
        # The statements that it came with are not to be trusted.
        for run in runs.split(report.model_copy(update={"statements": []})):
            if run not in (group := shards.setdefault(runs.identity(run.environment), [])):
                group.append(run)
    _join_rebuilt(shards)
    _place_unidentified(shards)
    joined = [rule.judged(group[0] if len(group) == 1 else _join_shards(group)) for group in shards.values()]
    return rule.judged(runs.side_by_side(joined))


def _join_rebuilt(shards: dict[runs.Identity, list[Report]]) -> None:
    """Jobs that each build the driver get different digests. With no check in common, they are shards of one run."""
    for common in dict.fromkeys(identity._replace(driver_digest=None) for identity in list(shards)):
        builds = [one for one in shards if one != common and one._replace(driver_digest=None) == common]
        ran = [check_id for build in builds for check_id in {one.id for shard in shards[build] for one in shard.checks}]
        if len(builds) > 1 and len(ran) == len(set(ran)):
            group = [shard for build in builds for shard in shards.pop(build)]
            shards.setdefault(common, []).extend(map(_without_digest, group))


def _without_digest(shard: Report) -> Report:
    """No one build has earned the result."""
    return shard.model_copy(update={"environment": shard.environment.model_copy(update={"driver_digest": None})})


def _place_unidentified(shards: dict[runs.Identity, list[Report]]) -> None:
    """Shards that never met the driver join the one build that they can be of.

    What passed or failed on an unknown build stays apart: it must not count for another.
    """
    for identity, group in list(shards.items()):
        met = any(one.feature and one.outcome in ("passed", "failed") for shard in group for one in shard.checks)
        builds = [other for other in shards if identity.may_be(other)]
        if not met and len(builds) == 1:
            shards[builds[0]] += [shard for shard in shards.pop(identity) if shard not in shards[builds[0]]]


def join_rounds(rounds: list[Report]) -> Report:
    """Repeats of one run. Each check counts as its worst round, and keeps the outcomes of all."""
    outcomes = [{(result.id, result.title): result.outcome for result in one.checks} for one in rounds]

    def with_rounds(result: CheckResult) -> CheckResult:
        return result.model_copy(update={"rounds": [seen.get((result.id, result.title)) for seen in outcomes]})

    marked = [one.model_copy(update={"checks": list(map(with_rounds, one.checks))}) for one in rounds]
    whole = _join_shards(marked)
    if len({one.environment.driver_digest for one in rounds} - {None}) > 1:
        whole.problem = "\n".join(filter(None, [whole.problem, "The driver's digest changed between rounds."]))
    return rule.judged(whole)


def _join_shards(shards: list[Report]) -> Report:
    results: dict[tuple[str | None, str, str], CheckResult] = {}
    for result in (rule.reinstate(result) for shard in shards for result in shard.checks):
        key = (result.ran_on, *result.key)
        results[key] = _worse(results.get(key, result), result)
    checks = rule.stand_down(sorted(results.values(), key=lambda result: result.position))
    ran = {result.id for result in checks if result.ran_on is None}
    whole, environments = runs.totals(shards), [shard.environment for shard in shards]
    identified = max(
        environments, key=lambda one: (bool(one.driver_digest), bool(one.driver_version), bool(one.driver_chart))
    )
    shared = {
        **{name: getattr(identified, name) for name in _BUILD},
        "code_coverage": code_coverage.of_all(environments),
        "strict": any(environment.strict for environment in environments),
        "discovery": next((environment.discovery for environment in environments if environment.discovery), None),
    }
    limits = [shard.at_best for shard in shards if shard.at_best]
    return whole.model_copy(
        update={
            "environment": whole.environment.model_copy(update=shared),
            "checks": checks,
            "deselected": [name for name in whole.deselected if name not in ran],
            "deselected_must": [name for name in whole.deselected_must if name not in ran],
            "deselected_features": {name: one for name, one in whole.deselected_features.items() if name not in ran},
            "at_best": rule.worst(limits) if limits else None,
        }
    )


def _worse(first: CheckResult, second: CheckResult) -> CheckResult:
    """A check that ran twice counts as its worse run, and stays unstable: a rerun must not hide a flake."""
    worse = min(
        first,
        second,
        key=lambda one: (
            _WORST_FIRST.index(one.outcome),
            one.is_known,
            # A whole sweep makes up for the replay of one of its cases.
            one.case is not None and one.outcome == "passed",
            not rule.leaves_must_open(one),
            one.skip_kind in COSTS_NOTHING,
            one.case is not None,
            one.level != "must",
        ),
    )
    flaky = next((one for one in (worse, first, second) if one.unstable), worse)
    other = second if worse is first else first
    return worse.model_copy(update={"rounds": flaky.rounds} | _not_to_be_hidden(worse, other))


def _not_to_be_hidden(worse: CheckResult, other: CheckResult) -> dict[str, object]:
    """The exit code forgives a known failure, and must still see what else the other run of the check met."""
    levels = {(finding.id, finding.level) for finding in worse.findings}
    more = [finding for finding in other.findings if (finding.id, finding.level) not in levels]
    found = [*worse.findings, *more]
    error = (other.reason or "") if other.outcome == "error" and worse.outcome != "error" else other.error
    return {
        "findings": found,
        "reason": "\n".join(filter(None, [worse.reason, other.reason])) if more else worse.reason,
        "level": "must" if any(one.blame == "driver" and one.level == "must" for one in more) else worse.level,
        "error": error if worse.error is None else worse.error,
        "no_longer_failing": [name for name in worse.no_longer_failing if all(one.id != name for one in found)],
        # It is then unstable only because the check that it rests on is.
        "blocked_by": worse.blocked_by or (other.blocked_by if worse.outcome == "passed" and worse.rounds else None),
    }
