"""The rule about nodes. Unlike a check, an audit does not know what a claim or a request was meant for."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal

from dra_conformance.audit.booking import NodeBooking
from dra_conformance.audit.facts import RESOURCES, ClusterSnapshot, PodFacts, Share
from dra_conformance.audit.findings import AuditFinding, Criteria

_NONE = Decimal(0)
_MEBIBYTE = 1 << 20


def overbooked_nodes(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[AuditFinding]:
    present = defaultdict(list)
    for pod in seen.pods:
        if pod.node in seen.nodes and not pod.ended:
            present[pod.node].append(pod)
    memory_drivers = criteria.memory_drivers | _drivers_of_node_memory(seen)

    def amount(share: Share, resource: str) -> Decimal:
        if share.admin_access or (resource == "memory" and share.device.driver not in memory_drivers):
            return _NONE
        if share.consumed is not None:
            return share.consumed.get(resource, _NONE)
        is_core = resource == "cpu" and share.device.driver in criteria.cpu_drivers
        capacity = seen.devices[share.device].capacity if share.device in seen.devices else {}
        return capacity.get(resource, Decimal(is_core))

    for node, pods in present.items():
        claims = {name: seen.claims[name] for pod in pods for name in pod.claims if name in seen.claims}
        for resource in (name for name in RESOURCES if name in seen.nodes[node].allocatable):
            claimed = {name: sum((amount(s, resource) for s in claim.shares), _NONE) for name, claim in claims.items()}
            requested = sum((pod.requests[resource] for pod in pods), _NONE)
            booked = NodeBooking(
                seen.nodes[node].allocatable[resource], requested, _unmirrored(pods, claimed, resource)
            )
            if booked.claimed and booked.excess:
                yield _finding(node, resource, booked)


def memory_left_out(seen: ClusterSnapshot, criteria: Criteria) -> list[str]:
    """Drivers whose claims take portions of a `memory` that is not known to be the node's."""
    shares = (share for claim in seen.claims.values() for share in claim.shares)
    drivers = {share.device.driver for share in shares if "memory" in (share.consumed or {})}
    return sorted(drivers - criteria.memory_drivers - _drivers_of_node_memory(seen))


def _drivers_of_node_memory(seen: ClusterSnapshot) -> set[str]:
    """A GPU's memory is called `memory` too. The node's own is known by its size, on each node that the driver has."""
    totals: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
    for name, device in seen.devices.items():
        if device.node in seen.nodes and "memory" in device.capacity:
            totals[name.driver, device.node] += device.capacity["memory"]
    misfits = {
        driver
        for (driver, node), total in totals.items()
        if not seen.nodes[node].allocatable.get("memory", 0) <= total <= seen.nodes[node].capacity.get("memory", 0)
    }
    return {driver for driver, _ in totals} - misfits


def _unmirrored(pods: list[PodFacts], claimed: dict[str, Decimal], resource: str) -> Decimal:
    """What the claims hold at least, beyond the requests of their own pods, which may stand for the same thing."""
    users = defaultdict(list)
    for pod in pods:
        for name in pod.claims:
            users[name].append(pod.uid)
    spare = {pod.uid: pod.requests[resource] for pod in pods}
    total = _NONE
    for name in sorted(claimed, key=lambda name: len(users[name])):
        mirrored = min(claimed[name], sum((spare[uid] for uid in users[name]), _NONE))
        total += claimed[name] - mirrored
        if len(users[name]) == 1:
            spare[users[name][0]] -= mirrored
    return total


def _finding(node: str, resource: str, booked: NodeBooking) -> AuditFinding:
    def shown(amount: Decimal) -> str:
        return f"{float(amount):g} CPU" if resource == "cpu" else f"{amount / _MEBIBYTE:.0f} MiB"

    summary = (
        f"Overbooked by {shown(booked.excess)}: requests hold {shown(booked.requested)} and claims "
        f"{shown(booked.claimed)} more, of {shown(booked.allocatable)}."
    )
    amounts = {name: float(getattr(booked, name)) for name in ("allocatable", "requested", "claimed", "excess")}
    return AuditFinding(node, node, summary, {"resource": resource, **amounts}, (resource,))
