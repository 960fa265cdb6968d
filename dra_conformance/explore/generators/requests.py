"""Faults of the API server outside the calls: at the driver's start, as a pod starts, and while it is idle."""

from collections.abc import Iterator, Sequence

from dra_conformance.explore.generators.calls import DELAY, LOSE_REPLY, REFUSE, Operation
from dra_conformance.explore.steps import Case, Load, Step, Verb

_DISTURBANCES = (REFUSE, LOSE_REPLY, DELAY)
_CREATE_SLICE = "create resourceslices"
_SLICES_RETURN = (Step(Verb.AWAIT_SLICES), Step(Verb.REST))


def without_repeats(requests: Sequence[Operation]) -> list[Operation]:
    """How often a driver repeats a request depends on the clock. A second slice finds a pool that is half made."""
    return [one for one in requests if one.occurrence <= (2 if one.name == _CREATE_SLICE else 1)]


def usual_order(request: Operation) -> tuple[bool, str, int]:
    return not request.name.startswith(("get ", "list ", "watch ")), request.name, request.occurrence


def at_start(requests: Sequence[Operation], delay_seconds: float) -> Iterator[Case]:
    for number, request in enumerate(requests, 1):
        # A slice whose devices are listed in a random order is updated at some starts only.
        may_miss = request.name != _CREATE_SLICE
        for how in _DISTURBANCES:
            start = Step(Verb.START_AFRESH, fault=request.fault(how, delay_seconds * (how == DELAY)))
            words = f"{how.words} {request.words}, request {number} of {len(requests)} at start"
            steps = (start, *_SLICES_RETURN)
            yield Case(f"start,{number},{how.id}", words, Load.ALONE, steps, request.subject, may_miss=may_miss)


def as_pod_starts(requests: Sequence[Operation], delay_seconds: float) -> Iterator[Case]:
    for number, request in enumerate(requests, 1):
        for how in _DISTURBANCES:
            step = Step(Verb.AWAIT_STATUS, fault=request.fault(how, delay_seconds * (how == DELAY)))
            words = f"{how.words} {request.words}, request {number} of {len(requests)} as a pod starts"
            yield Case(f"pod,{number},{how.id}", words, Load.NONE, (step,), request.subject)


def outages(*, has_watches: bool) -> Iterator[Case]:
    """A driver that has lost its watch shows it by not noticing that its slices are gone."""
    if has_watches:
        steps = (Step(Verb.CUT_WATCHES), Step(Verb.WIPE), *_SLICES_RETURN)
        yield Case("cut-watches", "Cut the driver's watches, and wiped its ResourceSlices", Load.ALONE, steps, "watch")
    words = "Took the API server away for a while, and wiped the ResourceSlices"
    yield Case("outage", words, Load.ALONE, (Step(Verb.OUTAGE, "a"), *_SLICES_RETURN), "outage")
