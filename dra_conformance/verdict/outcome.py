"""The result of one check, before any other check is looked at."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from dra_conformance.catalogue.checks import CONFORMANCE
from dra_conformance.catalogue.coverage import added_up
from dra_conformance.skips import COSTS_NOTHING, SkipKind
from dra_conformance.verdict import findings, upstream
from dra_conformance.verdict.control import explained
from dra_conformance.verdict.dependencies import blocked_reason
from dra_conformance.verdict.model import Cases, CheckResult, Finding, GapResult
from dra_conformance.verdict.observation import CaseIds, Control, Ending, Observation, Skip

_MOST_NAMED = 6


class AcceptedFailure(NamedTuple):
    reason: str
    findings: Sequence[str]


def joined(parts: Sequence[Observation]) -> Observation:
    """The parts of a sweep as one, whichever worker was first. Its ending needs no control any more."""
    parts = sorted(parts, key=_place_among_parts) if len(parts) > 1 else parts
    endings, first = [explained(part.ending) for part in parts], parts[0]
    counted = [part.cases for part in parts if part.cases]
    required = tuple(dict.fromkeys(case for cases in counted for case in cases.required))
    run = tuple(case for cases in counted for case in cases.run)
    places = {case: place for place, case in enumerate(required)}
    symptoms = sorted(
        (symptom for ending in endings for symptom in ending.symptoms),
        key=lambda one: (
            one.after_short_wait,
            one.after_restart,
            len(one.case or " " * 999),
            places.get(one.case or "", 0),
            findings.id_of(one),
        ),
    )
    worst = max(endings, key=_weight)
    error = max((one.error for one in endings if one.error), key=lambda one: one.of_check, default=None)
    return msgspec.structs.replace(
        first,
        ending=msgspec.structs.replace(worst, symptoms=tuple(symptoms), error=error, control=Control()),
        cases=CaseIds(required, run, counted[0].only) if counted else None,
        races=tuple(race for part in parts for race in part.races),
        leak=next((part.leak for part in parts if part.leak), None),
        refused_writes=tuple(refused for part in parts for refused in part.refused_writes),
        requests=tuple(request for part in parts for request in part.requests),
        seconds=round(sum(part.seconds for part in parts), 2),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        coverage=added_up(part.coverage for part in parts),
        timeline=parts[endings.index(worst)].timeline,
        evidence=tuple(name for part in parts for name in part.evidence),
    )


def _place_among_parts(part: Observation) -> tuple[object, ...]:
    return (part.cases.run if part.cases else ()), repr(part)


def _weight(ending: Ending) -> tuple[object, ...]:
    """A part that had nothing to judge must not hide one that could not be judged."""
    skip = ending.skip
    of_skip = (skip.kind not in COSTS_NOTHING, skip.kind, skip.lacks or "", skip.blocked_by or "") if skip else ()
    return bool(ending.symptoms), ending.of_driver, bool(ending.error), ending.behind_gap is not None, of_skip


def result_of(observation: Observation, known: AcceptedFailure | None = None) -> CheckResult:
    """`observation` is a joined one."""
    check, ending, cases = observation.check, observation.ending, observation.cases
    facts: dict[str, Any] = check.described() | {
        name: getattr(observation, name)
        for name in ("seconds", "leak", "measurements", "notes", "timeline", "bookings", "rerun", "evidence")
    }
    facts["coverage"] = observation.coverage
    facts["title"] = f"{check.title} {observation.variant}".strip()
    facts["gap"] = (ending.gap and not ending.error and msgspec.to_builtins(ending.gap)) or None
    facts["error"] = ending.error.text if ending.error and ending.symptoms else None
    if cases:
        facts["cases"] = Cases(required=len(cases.required), run=len(cases.required) - len(_not_run(cases)))
        facts["case"] = cases.only
    result = CheckResult.model_validate(facts | _outcome(observation, known))
    if known and result.was_judged_whole:
        result.no_longer_failing = [name for name in known.findings if all(one.id != name for one in result.findings)]
    return result


def _outcome(observation: Observation, known: AcceptedFailure | None) -> dict[str, Any]:
    ending = observation.ending
    if ending.symptoms and ending.of_driver:
        return _of_driver(observation, known)
    if ending.symptoms:
        return {"outcome": "failed", "blame": "kubernetes", "reason": ending.symptoms[0].seen + ending.place}
    if ending.error:
        blame = "check" if ending.error.of_check else "environment"
        return {"outcome": "error", "blame": blame, "reason": ending.error.text + ending.place}
    if ending.behind_gap is not None:
        found = _behind_gap(observation, known)
        return {"outcome": "known-gap", "blame": "kubernetes", "reason": ending.behind_gap, "findings": found}
    if skip := ending.skip or _cut_short(observation.cases):
        return skipped(skip)
    return {"outcome": "passed"}


def skipped(skip: Skip) -> dict[str, Any]:
    reason = "\n".join(filter(None, [skip.blocked_by and blocked_reason(skip.blocked_by), skip.reason]))
    facts = {"lacks": skip.lacks, "blocked_by": skip.blocked_by, "blame": None}
    return {"outcome": "skipped", "skip_kind": skip.kind.value, "reason": reason} | facts


def _of_driver(observation: Observation, known: AcceptedFailure | None) -> dict[str, Any]:
    groups = findings.grouped(observation.ending.symptoms)
    found = [marked(findings.finding_of(alike, observation), known) for alike in groups.values()]
    # What is new and the driver's own comes first.
    found.sort(key=lambda one: (one.known is not None, one.blame != "driver", one.level != "must"))
    own, theirs = [one for one in found if one.blame == "driver"], [one for one in found if one.blame != "driver"]
    reason = _in_words(observation, found)
    facts: dict[str, Any] = {"findings": found, "reason": reason, "hint": found[0].hint}
    # A broken SHOULD must not hide that a MUST was kept from being judged.
    is_only_advice = all(one.level != observation.check.level for one in own)
    if theirs and is_only_advice:
        fault = upstream.FAULTS[theirs[0].id]
        gap = GapResult(id=fault.id, link=fault.link, state="open", race=fault.race)
        return facts | {"outcome": "known-gap", "blame": fault.blame, "gap": gap, "hint": fault.remedy}
    if is_only_advice and (skip := _cut_short(observation.cases)):
        return facts | skipped(Skip(skip.kind, f"{skip.reason}\n{reason}"))
    return facts | {"outcome": "failed", "blame": "driver"} | ({"level": "should"} if is_only_advice else {})


def _in_words(observation: Observation, found: list[Finding]) -> str:
    groups, cases = findings.grouped(observation.ending.symptoms), observation.cases
    with_hints = len({one.hint for one in found}) > 1
    texts = [findings.in_words(groups[one.id][0], one, observation, with_hint=with_hints) for one in found]
    if not any(symptom.done for symptom in observation.ending.symptoms):
        return "\n".join(texts) + observation.ending.place
    failed = len({case for one in found for case in one.cases})
    count = [f"{failed} of {len(cases.run) if cases else failed} cases failed."] if cases or failed else []
    return "\n".join([*count, *texts])


def _behind_gap(observation: Observation, known: AcceptedFailure | None) -> list[Finding]:
    """In a behaviour suite the gap is the expected result. Here it kept the check from the driver."""
    check, gap = observation.check, observation.ending.gap
    if not (gap and check.suite == CONFORMANCE):
        return []
    return [marked(Finding(id=gap.id, level=check.level, blame="kubernetes"), known)]


def marked(finding: Finding, known: AcceptedFailure | None) -> Finding:
    return finding.model_copy(update={"known": known.reason}) if known and finding.id in known.findings else finding


def _not_run(cases: CaseIds) -> list[str]:
    run = set(cases.run)
    return [case for case in cases.required if case not in run]


def _cut_short(cases: CaseIds | None) -> Skip | None:
    if cases and cases.only is not None:
        return None if cases.run else Skip(SkipKind.UNVERIFIABLE, f"the fault of {cases.only} did not meet its step")
    if not (cases and (left := _not_run(cases))):
        return None
    more = f", and {len(left) - _MOST_NAMED} more" if len(left) > _MOST_NAMED else ""
    named = f"{' '.join(left[:_MOST_NAMED])}{more}"
    return Skip(SkipKind.UNVERIFIABLE, f"{len(left)} of its {len(cases.required)} required cases did not run: {named}")


def only_ending(ending: Ending, observation: Observation) -> Observation:
    """The observation of a check that did nothing but meet this ending."""
    check, variant = observation.check, observation.variant
    return Observation(check=check, variant=variant, ending=ending, rerun=observation.rerun, races=observation.races)
