"""Is a node's CPU or memory booked twice, once by requests and once by claims?"""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from dra_conformance.kube import objects
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.quantity import parse_quantity


@dataclass(frozen=True)
class NodeBooking:
    """One resource of one node, in cores or bytes."""

    allocatable: Decimal
    requested: Decimal
    claimed: Decimal

    @property
    def unrequested(self) -> Decimal:
        return self.allocatable - self.requested

    @property
    def excess(self) -> Decimal:
        return max(Decimal(0), self.requested + self.claimed - self.allocatable)


def pod_request(pod: Object, resource: str) -> Decimal:
    """What the scheduler counts for the pod."""

    def request_of(holder: Object) -> Decimal:
        return parse_quantity(holder.get("resources", {}).get("requests", {}).get(resource, 0))

    spec = pod["spec"]
    sidecars = start_up_peak = Decimal(0)
    for container in spec.get("initContainers", []):
        start_up_peak = max(start_up_peak, sidecars + request_of(container))
        if container.get("restartPolicy") == "Always":
            sidecars += request_of(container)
    containers = max(start_up_peak, sidecars + sum(map(request_of, spec["containers"])))
    return (request_of(spec) or containers) + parse_quantity(spec.get("overhead", {}).get(resource, 0))


def claimed_amount(claim: Object, resource: str) -> Decimal:
    """The consumed capacity that is named after the resource, with or without a domain."""
    amounts = (
        parse_quantity(amount)
        for result in objects.allocation_results(claim)
        for name, amount in result.get("consumedCapacity", {}).items()
        if name.rpartition("/")[2] == resource
    )
    return sum(amounts, Decimal(0))


def booking(node: Object, pods: Iterable[Object], claims: Iterable[Object], resource: str) -> NodeBooking:
    present = [
        pod for pod in pods if pod["spec"].get("nodeName") == node["metadata"]["name"] and not objects.has_ended(pod)
    ]
    in_use = {(pod["metadata"]["namespace"], name) for pod in present for name in objects.claim_names(pod)}
    used = (claim for claim in claims if (claim["metadata"]["namespace"], claim["metadata"]["name"]) in in_use)
    return NodeBooking(
        allocatable=parse_quantity(node["status"]["allocatable"][resource]),
        requested=sum((pod_request(pod, resource) for pod in present), Decimal(0)),
        claimed=sum((claimed_amount(claim, resource) for claim in used), Decimal(0)),
    )
