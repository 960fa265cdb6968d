"""A configuration does the same however it is given: for all requests, for requests by name, or in the class."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from dra_conformance.driver.calls.claims import FOREIGN_REQUEST
from dra_conformance.driver.devices.facts import FILE, INSPECT, PROBE, STATUS
from dra_conformance.driver.oracles.effects import Contrast, Effects, Source
from dra_conformance.driver.oracles.samples import Difference, Samples, confirmed, difference
from dra_conformance.kube.kinds import Object
from dra_conformance.text import as_json

_FREE_TEXT = (FILE, STATUS, INSPECT, PROBE)


class Form(NamedTuple):
    requests: Sequence[str] = ()
    source: Source = "FromClaim"

    def __str__(self) -> str:
        return f"for the requests {as_json(list(self.requests))}" if self.requests else "in the DeviceClass"

    def reaches(self, request: str) -> bool:
        return not self.requests or request in {name.partition("/")[0] for name in self.requests}


def assert_still_refused(effects: Effects, config: Object, forms: Sequence[Form]) -> Iterator[None]:
    """Yields for each form in which a refusal shows that the driver has read the configuration."""
    refusal_of = effects.observer.refusal_of
    usual = refusal_of(effects.given(config))
    if usual.is_denied or not usual.refusal:
        return
    for form in forms:
        assert refusal_of(effects.given(config, *form)).refusal, (
            f"The configuration {as_json(config)} is refused in a claim's entry for all requests, "
            f"and {form} it is ignored. The refusal: {usual.refusal}"
        )
        # The control: a driver that decodes every entry first refuses it whichever requests it lists.
        if not (form.requests and refusal_of(effects.given(config, [FOREIGN_REQUEST])).refusal):
            yield None


def assert_same_effect(effects: Effects, config: Object, forms: Sequence[Form]) -> Iterator[str | None]:
    """If the configuration has a visible effect, it yields the driver's refusal of each form, if any."""
    if not (contrast := effects.of(config)):
        return
    for form in forms:
        seen = effects.observer.samples(effects.given(config, *form), in_pod=contrast.in_pod)
        if not seen.refusal:
            _assert_reach(effects.claim.requests, config, form, seen, contrast)
        yield seen.refusal


def _assert_reach(requests: list[str], config: Object, form: Form, seen: Samples, contrast: Contrast) -> None:
    plain, usual, _ = contrast
    # What is of the whole claim or of the node can be foreseen only if the form lists every request.
    for request in [*requests, *[""] * all(map(form.reaches, requests))]:
        applies = not request or form.reaches(request)
        wanted, other = (usual, plain) if applies else (plain, usual)
        found = confirmed(partial(_difference_for, request, wanted, seen, other), seen, wanted)
        whose = f"the devices of the request {as_json(request)}" if request else "the claim's devices"
        assert not found, (
            f"The configuration {as_json(config)} {form} {'does not reach' if applies else 'also changes'} {whose}. "
            f"Against a claim {'that has it for all requests' if applies else 'without it'}:{found}"
        )


def _difference_for(request: str, wanted: Samples, seen: Samples, other: Samples) -> Difference:
    return misapplied(wanted, seen, other).only(lambda fact: fact.request == request)


def misapplied(wanted: Samples, seen: Samples, other: Samples) -> Difference:
    """Free text may also tell how a configuration was given, so there only what `other` would explain is extra."""
    lacking, extra = difference(wanted, seen)
    return Difference(lacking, frozenset(fact for fact in extra if fact.kind not in _FREE_TEXT or fact in other.ever))
