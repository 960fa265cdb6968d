"""Any check may see a write of the driver's refused, or its race detector report. One check tells each cause, once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dra_conformance.catalogue.checks import Check
from dra_conformance.failures import Cause
from dra_conformance.skips import SkipKind
from dra_conformance.verdict.observation import Observation, Symptom, Upstream

_MOST_NAMED = 8


class _Sighting(NamedTuple):
    # The same for all of one finding.
    target: str
    text: str
    # A check's id, or "discovery".
    during: str
    rerun: str | None
    upstream: Upstream | None = None


def told_once(observations: Sequence[Observation], catalogue: Sequence[Check]) -> list[Observation]:
    """By the first check that provokes the cause, also if it was not selected. The observations are joined ones."""
    places = {check.id: place for place, check in enumerate(catalogue)}
    ordered = sorted(observations, key=lambda one: (places.get(one.check.id, len(places)), one.check.id, one.variant))
    told = {refused.resource for one in ordered for refused in one.refused_writes if refused.is_told}
    refusals = [
        _Sighting(refused.resource, refused.text, one.check.id, one.rerun)
        for one in ordered
        for refused in one.refused_writes
        if refused.resource not in told
    ]
    races = [
        _Sighting(
            race.upstream.id if race.upstream else race.accesses,
            race.text,
            "discovery" if race.in_discovery else one.check.id,
            one.rerun,
            race.upstream,
        )
        for one in ordered
        for race in one.races
    ]
    whole = _told(list(observations), catalogue, Cause.WRITE_REFUSED, refusals, _first_and_count)
    return _told(whole, catalogue, Cause.DATA_RACE, races, _by_name)


def _told(
    observations: list[Observation],
    catalogue: Sequence[Check],
    cause: Cause,
    sightings: list[_Sighting],
    in_words: Callable[[list[str]], str],
) -> list[Observation]:
    witnesses: dict[str, list[_Sighting]] = {}
    for sighting in sightings:
        witnesses.setdefault(sighting.target, []).append(sighting)
    if not witnesses:
        return observations
    owner = next(check for check in catalogue if cause in check.provokes)
    own = next((one for one in observations if one.check.id == owner.id), Observation(check=owner))
    # It is waived or blocked, or there is no verdict. A process that it did not meet may yet have had the detector.
    if (own.ending.skip and own.ending.skip.kind != SkipKind.NOT_OFFERED) or own.ending.error:
        return observations
    symptoms = []
    for target, seen in sorted(witnesses.items()):
        where = in_words(list(dict.fromkeys(one.during for one in seen)))
        text = f"{seen[0].text}\nSeen in {where}."
        symptoms.append(Symptom(seen=text, cause=cause, target=target, blocks=False, upstream=seen[0].upstream))
    # The owner's own steps need not lead to it.
    rerun = own.rerun if own.ending.symptoms else witnesses[min(witnesses)][0].rerun
    ending = replace(own.ending, symptoms=(*own.ending.symptoms, *symptoms), skip=None, of_driver=True)
    return [*(one for one in observations if one is not own), replace(own, ending=ending, rerun=rerun)]


def _first_and_count(checks: list[str], named: int = 1) -> str:
    return ", ".join(checks[:named]) + f", and in {len(checks) - named} more" * (len(checks) > named)


def _by_name(checks: list[str]) -> str:
    """What they have in common points to the race's cause."""
    return _first_and_count(checks, _MOST_NAMED)
