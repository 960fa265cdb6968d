"""The one way from a run's observations to its report."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from dra_conformance.catalogue.checks import Check
from dra_conformance.skips import SkipKind
from dra_conformance.verdict import control, findings, hints, outcome, rule, sightings, unused_rights
from dra_conformance.verdict.dependencies import failed_foundation
from dra_conformance.verdict.model import CheckResult, Finding, Report
from dra_conformance.verdict.observation import Ending, Observation, Skip
from dra_conformance.verdict.outcome import AcceptedFailure


def settle(
    run: Report, observations: Sequence[Observation], catalogue: Sequence[Check], known: Mapping[str, AcceptedFailure]
) -> Report:
    """`run` has all but the checks. The order of the observations does not matter."""
    return rule.judged(run.model_copy(update={"checks": results_of(observations, catalogue, known)}))


def results_of(
    observations: Sequence[Observation], catalogue: Sequence[Check], known: Mapping[str, AcceptedFailure]
) -> list[CheckResult]:
    whole = unused_rights.listed(sightings.told_once(_one_for_each_check(observations, catalogue), catalogue))
    blocking = {one.check.id for one in whole if control.blocks_others(one.ending)}
    leak_is_told = any(one.check.finds_leaks for one in whole if one.check.id in blocking)
    places = {check.id: place for place, check in enumerate(catalogue)}
    results = []
    for observation in whole:
        check = observation.check
        result = outcome.result_of(observation, known.get(check.id))
        foundation = failed_foundation(check.after, blocking, catalogue)
        if result.outcome == "failed" and foundation:
            blocked = outcome.skipped(Skip(SkipKind.BLOCKED, result.reason or "", blocked_by=foundation))
            result = result.model_copy(update=blocked | {"findings": [], "no_longer_failing": [], "level": check.level})
        elif result.outcome in ("passed", "skipped") and result.leak and not (leak_is_told or foundation):
            result = _failed_by_leak(result, known.get(check.id))
        results.append(result.model_copy(update={"position": places.get(check.id, len(places))}))
    return rule.stand_down(sorted(results, key=lambda one: (one.position, one.suite, one.id, one.title)))


def blocking_checks(observations: Sequence[Observation], catalogue: Sequence[Check]) -> set[str]:
    """Those whose failure makes it pointless to go on with the checks that rest on them."""
    whole = _one_for_each_check(observations, catalogue)
    return {one.check.id for one in whole if control.blocks_others(one.ending)}


def _one_for_each_check(observations: Sequence[Observation], catalogue: Sequence[Check]) -> list[Observation]:
    """A failure in a step of discovery is told once, by that step's check, in place of any result that it has had."""
    owners = {check.step: check for check in catalogue if check.step}
    parts: dict[tuple[str, str], list[Observation]] = {}
    of_steps: dict[tuple[str, str], list[Observation]] = {}
    for observation in sorted(observations, key=_owners_first):
        step = observation.ending.step
        if step and control.has_failed(observation.ending):
            owner = owners[step]
            command = (observation.rerun or "").rpartition(f" {observation.check.id}")[0]
            rerun = f"{command} {owner.id}" if command else observation.rerun
            of_steps.setdefault((owner.id, ""), [replace(observation, check=owner, variant="", rerun=rerun)])
            blocked = Ending(skip=Skip(SkipKind.BLOCKED, blocked_by=owner.id))
            observation = outcome.only_ending(blocked, observation)
        parts.setdefault((observation.check.id, observation.variant), []).append(observation)
    return [outcome.joined(alike) for alike in (parts | of_steps).values()]


def _owners_first(observation: Observation) -> tuple[object, ...]:
    check, ending = observation.check, observation.ending
    return check.step != ending.step, check.id, observation.variant, repr(ending) if ending.step else ""


def _failed_by_leak(result: CheckResult, known: AcceptedFailure | None) -> CheckResult:
    """What a driver leaves behind fails the checks about that. If none of them saw it, it fails the check that did."""
    finding = Finding(id=findings.FAILURE, level=result.level, blame="driver", hint=hints.LEAK)
    changes = {"outcome": "failed", "blame": "driver", "skip_kind": None, "lacks": None, "blocked_by": None}
    found = [outcome.marked(finding, known)]
    words = {"hint": hints.LEAK, "reason": f"Clean-up found a leak. {result.leak}"}
    return result.model_copy(update=changes | words | {"findings": found, "no_longer_failing": []})
