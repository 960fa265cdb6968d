"""Any check may see the API server refuse a write of the driver's. One check tells each such cause, once."""

from collections.abc import Sequence

from msgspec.structs import replace

from dra_conformance.catalogue.checks import Check
from dra_conformance.failures import Cause
from dra_conformance.verdict.observation import Observation, Symptom


def told_once(observations: Sequence[Observation], catalogue: Sequence[Check]) -> list[Observation]:
    """By the first check that provokes refusals, also if it was not selected. The observations are joined ones."""
    told = {refused.resource for one in observations for refused in one.refused_writes if refused.is_told}
    places = {check.id: place for place, check in enumerate(catalogue)}
    witnesses: dict[str, list[tuple[Observation, str]]] = {}
    for one in sorted(observations, key=lambda one: (places.get(one.check.id, len(places)), one.check.id, one.variant)):
        for refused in one.refused_writes:
            if refused.resource not in told:
                witnesses.setdefault(refused.resource, []).append((one, refused.text))
    if not witnesses:
        return list(observations)
    owner = next(check for check in catalogue if Cause.WRITE_REFUSED in check.provokes)
    own = next((one for one in observations if one.check.id == owner.id), Observation(check=owner))
    # It is waived or blocked, or there is no verdict.
    if own.ending.skip or own.ending.error:
        return list(observations)
    symptoms = [_symptom(resource, seen) for resource, seen in sorted(witnesses.items())]
    # The owner's own steps need not lead to the write.
    rerun = own.rerun if own.ending.symptoms else witnesses[min(witnesses)][0][0].rerun
    ending = replace(own.ending, symptoms=(*own.ending.symptoms, *symptoms), of_driver=True)
    return [*(one for one in observations if one is not own), replace(own, ending=ending, rerun=rerun)]


def _symptom(resource: str, witnesses: list[tuple[Observation, str]]) -> Symptom:
    (first, text), others = witnesses[0], len({one.check.id for one, _ in witnesses}) - 1
    where = f"Seen in {first.check.id}" + (f", and in {others} more." if others else ".")
    return Symptom(seen=f"{text}\n{where}", cause=Cause.WRITE_REFUSED, target=resource, blocks=False)
