"""The claims on which the steps of a call are swept: one beside another, and one for all capacity."""

from collections.abc import Iterator
from typing import NamedTuple

from dra_conformance.driver_features import DriverFeature
from dra_conformance.explore.expected import Expected, held_origins
from dra_conformance.explore.sweep import Sweep
from dra_conformance.kube.kinds import Object
from dra_conformance.under_test.claim_ref import ClaimRef
from dra_conformance.under_test.claim_specs import MOST_DEVICES
from dra_conformance.under_test.subject import Subject, set_up


class Load(NamedTuple):
    id: str
    words: str
    origin: ClaimRef
    # The part of the sweep's time by which its cases must have begun.
    until_share: float
    configs: tuple[Object, ...] = ()


def loads(sweep: Sweep, expected: Expected, *, all_capacity: bool = True) -> Iterator[Load]:
    """Each is set up when it is asked for, and after its cases the node is looked at once more."""
    subject = sweep.subject
    # First, since a share that leaks beside another claim would show only here, and be put on the wrong case.
    if all_capacity and _has_larger_claim(subject) and (largest := _largest_claim(sweep, expected)):
        yield Load("all", f"on a claim for all of {largest.devices_in_words}", largest, 0.4)
        _end(sweep, expected)
    if not sweep.has_time():
        if sweep.only_case is None:
            sweep.note("No time was left for the cases beside another claim.")
        return
    *others, origin = held_origins(expected, at_most=2)
    neighbour = others[0] if others else None
    with set_up():
        expected.begin(neighbour)
    name, words = ("beside", "beside another claim") if neighbour else ("alone", "on the smallest claim")
    yield Load(name, words, origin, 1)
    for number, config in enumerate(subject.profile.configs.valid, 1):
        if sweep.has_time():
            yield Load(f"config-{number}", f"{words}, with valid configuration {number}", origin, 1, (config,))
    _end(sweep, expected)


def _end(sweep: Sweep, expected: Expected) -> None:
    def look() -> None:
        expected.assert_at_rest()
        expected.assert_neighbour_is_known()

    sweep.look_for_late_work(look)
    expected.end()


def _has_larger_claim(subject: Subject) -> bool:
    """On a cluster that people use, no check takes all devices."""
    has_more = subject.discovered.whole_device or subject.has(DriverFeature.SEVERAL_DEVICES)
    return bool(subject.has_node_to_itself and has_more)


def _largest_claim(sweep: Sweep, expected: Expected) -> ClaimRef | None:
    subject, found = sweep.subject, sweep.subject.discovered
    with set_up():
        if found.whole_device:
            largest: ClaimRef | None = held_origins(expected, size=found.whole_device)[0]
        else:
            subject.claims.delete(smallest := subject.held_claim())
            largest = subject.claims.held_if_it_fits(devices=min(found.fit, MOST_DEVICES // len(smallest.results)))
            if not (largest and expected.adopt(largest)):
                sweep.note("The driver serves no claim for all of its devices, so that was not swept.")
                expected.end()
                return None
        expected.begin()
    return largest
