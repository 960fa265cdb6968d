"""Which of two configurations wins."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from dra_conformance.driver.devices.facts import listed
from dra_conformance.driver.oracles.conflicts import Conflict, conflicts
from dra_conformance.driver.oracles.effects import Contrast, Effects
from dra_conformance.driver.oracles.samples import Difference, confirmed, difference
from dra_conformance.driver.oracles.spelling import misapplied
from dra_conformance.kube.kinds import Object
from dra_conformance.text import as_json

_REPEATS = 8


def assert_claim_wins(effects: Effects, valid: Sequence[Object]) -> Iterator[str | None]:
    """For each conflict whose sides can be told apart, it yields the driver's refusal to take both, if any."""
    # Pods are slow, so they are tried only where they have been seen to tell more.
    needs_pods = any(found.in_pod for found in map(effects.of, valid) if found)
    ways = effects.observer.ways[: None if needs_pods else 1]
    for conflict in conflicts(valid):
        in_class, in_claim = conflict[:2]
        contrast = effects.contrast(in_class, in_claim, ways)
        if not contrast or _zero_means_unset(effects, conflict, contrast):
            continue
        loser, winner, in_pod = contrast
        like = effects.given(in_claim, to=effects.given(in_class, source="FromClass"))
        both = effects.observer.samples(like, in_pod=in_pod)
        if not both.refusal:
            found = confirmed(partial(misapplied, winner, both, loser), both, winner)
            assert not found, (
                f"The claim's configuration {as_json(in_claim)} does not override the DeviceClass's, "
                f"{as_json(in_class)}. Against the claim's alone:{found}"
            )
        yield both.refusal


def _zero_means_unset(effects: Effects, conflict: Conflict, contrast: Contrast) -> bool:
    """In many APIs "" is the same as no value, and so is a 0 in whose place the driver puts a default."""
    if conflict.without_key is None:
        return False
    loser, winner, in_pod = contrast
    omitted = effects.alone(conflict.without_key, in_pod=in_pod)
    if omitted.refusal or confirmed(partial(difference, winner, omitted), omitted, winner):
        return False
    instead = difference(loser, winner).extra
    return conflict.zero == "" or (
        bool(instead) and not any(re.match(r"0(?!\.?\d*[1-9])", one.value) for one in instead)
    )


def assert_same_one_wins(effects: Effects, first: Object, second: Object) -> Iterator[str | None]:
    """If the two can be told apart, it yields the driver's refusal to take both in one claim, if any."""
    if not (contrast := effects.contrast(first, second)):
        return
    one, other, in_pod = contrast
    both = effects.observer.samples(effects.given(second, to=effects.given(first)), in_pod=in_pod)
    if not both.refusal:
        for _ in range(_REPEATS - 1):
            both.again()

        def unsteady() -> Difference:
            """What comes and goes with both, and is steady with either."""
            return Difference(frozenset(), (both.ever - both.always) & (one.always | other.always))

        found = confirmed(unsteady, one, other).extra
        assert not found, (
            f"Claims with {as_json(first)} and {as_json(second)} do not all get the same. "
            f"Only some have: {listed(found)}"
        )
    yield both.refusal
