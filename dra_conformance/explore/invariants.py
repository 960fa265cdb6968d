"""What must hold of a driver and its pods, whatever has happened to them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from dra_conformance.driver.oracles.delivery_rules import Rule
from dra_conformance.driver.subject import Subject
from dra_conformance.errors import ClusterDown, HarnessError
from dra_conformance.failures import Failure
from dra_conformance.kube import objects
from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown
from dra_conformance.workloads.pod import Pod

HELD_ONCE = "no exclusive device is held twice"
PREPARED = "no pod runs unprepared"
RECOVERS = "pods start and go once faults stop"
RELEASED = "all is released in the end"
SURVIVES = "the driver keeps running"


class Violation(Failure):
    def __init__(self, invariant: str, seen: str) -> None:
        super().__init__(f"Expected that {invariant}.\n{seen}")
        self.invariant = invariant


@contextmanager
def upholding(invariant: str) -> Iterator[None]:
    try:
        yield
    except Violation:
        raise
    except AssertionError as error:
        raise Violation(invariant, str(error)) from None


def devices_held_twice(claims: Collection[Object]) -> dict[str, list[str]]:
    """The claims of each such device. Shares and admin access are not exclusive."""
    holders = defaultdict(list)
    for claim in claims:
        for result in objects.allocation_results(claim):
            if not (result.get("adminAccess") or result.get("shareID")):
                holders[f"{result['driver']}/{result['pool']}/{result['device']}"].append(claim["metadata"]["name"])
    return {device: names for device, names in holders.items() if len(names) > 1}


def assert_safe(subject: Subject, claims: Collection[Object], running: Collection[Pod]) -> None:
    """`claims` is one listing, taken after the containers of `running` were seen to answer."""
    with upholding(SURVIVES):
        subject.assert_survived()
    if twice := devices_held_twice(claims):
        raise Violation(HELD_ONCE, f"Allocated twice: {shown(twice)}")
    for pod in running:
        with unless_evicted(pod):
            _assert_prepared(subject, pod)


def _assert_prepared(subject: Subject, pod: Pod) -> None:
    claim = pod.claims()[0].object() or {}
    if not objects.allocation_results(claim):
        raise Violation(HELD_ONCE, f"{pod} runs, and its claim has given its device back.")
    if not subject.delivery.kubelet_has_record_of(claim["metadata"]["uid"]):
        raise Violation(PREPARED, f"{pod} runs, and the kubelet has no record of its claim.")
    with upholding(PREPARED):
        problems = subject.delivery.examine_container(pod)[1]
    with upholding(HELD_ONCE if any(problem.rule == Rule.GIVEN_ONCE for problem in problems) else PREPARED):
        subject.delivery.raise_for(problems, f"The container of {pod}")


@contextmanager
def unless_evicted(pod: Pod) -> Iterator[None]:
    """A driver may answer a flap with a NoExecute taint, and the pod may then end while it is looked into."""
    try:
        yield
    except (AssertionError, HarnessError) as error:
        if isinstance(error, ClusterDown) or not pod.is_being_deleted():
            raise
