"""Has the scheduler allocate the claims that a case starts with."""

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.claim_specs import MOST_DEVICES
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.steps import Load
from dra_conformance.failures import set_up


class NotServed(Exception):
    """The driver serves no claim for all of its devices."""


def loads_for_calls(subject: Subject) -> list[Load]:
    """All capacity comes first: a share that leaks beside another claim would show there, in the wrong case."""
    has_more = subject.discovered.whole_device or subject.has(DriverFeature.SEVERAL_DEVICES)
    smallest = Load.BESIDE if subject.has(DriverFeature.SEVERAL_CLAIMS) else Load.ALONE
    # On a cluster that people use, no check takes all devices.
    return [Load.ALL, smallest] if has_more and subject.has_node_to_itself else [smallest]


def in_words(load: Load, origin: ClaimRef) -> str:
    words = {Load.ALL: f"on a claim for all of {origin.devices_in_words}", Load.BESIDE: "beside another claim"}
    return words.get(load, "on the smallest claim")


def allocate(load: Load, subject: Subject, expected: Expected) -> None:
    neighbour = None
    with set_up():
        if load == Load.NONE:
            origins = []
        elif load in (Load.ALL, Load.WHOLE_DEVICE) and subject.discovered.whole_device and subject.has_node_to_itself:
            origins = expected.held_origins(size=subject.discovered.whole_device)
        elif load == Load.ALL:
            origins = [_for_all_devices(subject, expected)]
        elif load == Load.BESIDE:
            neighbour, *origins = expected.held_origins(at_most=2)
        else:
            origins = expected.held_origins(at_most=2 if load in (Load.TWO, Load.POD) else 1)
        if load == Load.POD:
            # Its pod would take the CPUs and memory that the devices map to, and leave none for the real pod.
            subject.claims.delete(origins[0])
        expected.origins = dict(zip("ab", origins, strict=False))
        expected.begin(neighbour)


def _for_all_devices(subject: Subject, expected: Expected) -> ClaimRef:
    subject.claims.delete(smallest := subject.held_claim())
    copies = min(subject.discovered.fit, MOST_DEVICES // len(smallest.results))
    largest = subject.claims.held_if_it_fits(devices=copies)
    if largest and expected.adopt(largest):
        return largest
    if largest:
        subject.state.forget_all_as_large_as(largest)
    expected.end()
    raise NotServed
