"""The little that the rules need of each object, so that a large cluster is never held whole in memory."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from dra_conformance.audit.booking import pod_request
from dra_conformance.errors import HarnessError
from dra_conformance.kube import objects
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.quantity import parse_quantity

RESOURCES = ("cpu", "memory")
REJECTED = "UnexpectedAdmissionError"
_HOSTNAME = "kubernetes.io/hostname"
_BARRING_EFFECTS = ("NoSchedule", "NoExecute")

Amounts = dict[str, Decimal]


@contextmanager
def of_known_shape() -> Iterator[None]:
    """For code that reads the server's objects as Kubernetes defines them."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
        what = f"the field {error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise HarnessError(f"The server sent an object that is not as Kubernetes defines it: {what}.") from None


def moment(stamp: str | None) -> float:
    """Seconds since the epoch, or 0 for no time."""
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0


def full_name(subject: Object) -> str:
    return f"{subject['metadata']['namespace']}/{subject['metadata']['name']}"


def rejected_at(pod: Object) -> float | None:
    """When the kubelet rejected the pod, or later. None for any other pod.

    No field holds that time, and `startTime` is from before the reboot. The last write to the status stands for it.
    """
    status, metadata = pod.get("status", {}), pod["metadata"]
    if objects.phase(pod) != "Failed" or status.get("reason") != REJECTED:
        return None
    stamps = [metadata.get("creationTimestamp"), status.get("startTime")]
    stamps += [write.get("time") for write in metadata.get("managedFields", []) if write.get("subresource") == "status"]
    stamps += [condition.get("lastTransitionTime") for condition in status.get("conditions") or []]
    stamps += [state.get("finishedAt") for found in _containers(pod) for state in found.get("state", {}).values()]
    return max(map(moment, stamps))


def last_write(subject: Object) -> float:
    metadata = subject["metadata"]
    stamps = [metadata.get("creationTimestamp"), *(write.get("time") for write in metadata.get("managedFields", []))]
    return max(map(moment, stamps))


def _counters(counter_set: str, counters: Object) -> Amounts:
    return {f"{counter_set}/{name}": parse_quantity(counter["value"]) for name, counter in counters.items()}


def _containers(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _amounts(quantities: Object) -> Amounts:
    """Those that are named `cpu` or `memory`, with or without a domain."""
    named = ((name.rpartition("/")[2], amount) for name, amount in quantities.items())
    return {name: parse_quantity(amount) for name, amount in named if name in RESOURCES}


class DeviceId(NamedTuple):
    driver: str
    pool: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


class BadHealth(NamedTuple):
    # None for the device of a device plugin.
    claim: str | None
    resource_id: str


@dataclass(frozen=True, slots=True)
class PodFacts:
    name: str
    uid: str
    node: str | None
    ended: bool
    # When the grace period of its deletion ends.
    due_to_go: float | None
    # Its deletion waits for the kubelet, and not merely for a finalizer.
    awaits_kubelet: bool
    rejected_at: float | None
    message: str
    last_start: float
    requests: Amounts
    claims: tuple[str, ...]
    reports_health: bool
    unhealthy: tuple[BadHealth, ...]

    @classmethod
    def of(cls, pod: Object) -> "PodFacts":
        metadata, status = pod["metadata"], pod.get("status", {})
        entries = [*pod["spec"].get("resourceClaims", []), *status.get("resourceClaimStatuses", [])]
        claims = {
            f"claim:{entry['name']}": f"{metadata['namespace']}/{entry['resourceClaimName']}"
            for entry in entries
            if entry.get("resourceClaimName")
        }
        # The claim that the scheduler makes for a pod's extended resources.
        implied = status.get("extendedResourceClaimStatus", {}).get("resourceClaimName")
        health = [
            (BadHealth(claims.get(group["name"].partition("/")[0]), device["resourceID"]), device.get("health"))
            for container in _containers(pod)
            for group in container.get("allocatedResourcesStatus", [])
            for device in group.get("resources", [])
        ]
        starts = (state.get("startedAt") for found in _containers(pod) for state in found.get("state", {}).values())
        return cls(
            name=full_name(pod),
            uid=metadata["uid"],
            node=pod["spec"].get("nodeName"),
            ended=objects.has_ended(pod),
            due_to_go=moment(metadata.get("deletionTimestamp")) or None,
            awaits_kubelet=metadata.get("deletionGracePeriodSeconds") != 0,
            rejected_at=rejected_at(pod),
            message=status.get("message", ""),
            last_start=max(map(moment, starts), default=0),
            requests={resource: pod_request(pod, resource) for resource in RESOURCES},
            claims=(*dict.fromkeys(claims.values()), *([f"{metadata['namespace']}/{implied}"] if implied else [])),
            reports_health=any(state in ("Healthy", "Unhealthy") for _, state in health),
            unhealthy=tuple(device for device, state in health if state == "Unhealthy"),
        )


class Share(NamedTuple):
    device: DeviceId
    # None where the claim has the whole device.
    consumed: Amounts | None
    admin_access: bool
    # What it takes of each capacity, by the device's names for them. None unless it is one of several shares.
    portions: Amounts | None


def _portions(result: Object) -> Amounts | None:
    consumed = result.get("consumedCapacity") or {}
    return {name: parse_quantity(one) for name, one in consumed.items()} if consumed or result.get("shareID") else None


@dataclass(frozen=True, slots=True)
class ClaimFacts:
    uid: str
    shares: tuple[Share, ...]
    # Pod names by UID.
    reserved_for: dict[str, str]
    has_other_users: bool

    @classmethod
    def of(cls, claim: Object) -> "ClaimFacts":
        users = claim.get("status", {}).get("reservedFor") or []
        pods = {user["uid"]: user["name"] for user in users if user["resource"] == "pods" and not user.get("apiGroup")}
        shares = tuple(
            Share(
                DeviceId(result["driver"], result["pool"], result["device"]),
                _amounts(result["consumedCapacity"]) if result.get("consumedCapacity") else None,
                bool(result.get("adminAccess")),
                _portions(result),
            )
            for result in objects.allocation_results(claim)
        )
        return cls(claim["metadata"]["uid"], shares, pods, len(users) > len(pods))


def bars_new_pods(taint: Object) -> bool:
    return taint.get("effect") in _BARRING_EFFECTS


@dataclass(frozen=True, slots=True)
class DeviceFacts:
    node: str | None
    capacity: Amounts
    tainted: bool
    # Every capacity, if claims take portions of them.
    shared_capacity: Amounts
    # What it consumes, by set/counter.
    counters: Amounts

    @classmethod
    def of(cls, device: Object, node: str | None) -> "DeviceFacts":
        capacity = {name: found["value"] for name, found in (device.get("capacity") or {}).items()}
        shared = capacity if device.get("allowMultipleAllocations") else {}
        consumed = (_counters(one["counterSet"], one["counters"]) for one in device.get("consumesCounters") or [])
        return cls(
            device.get("nodeName", node),
            _amounts(capacity),
            any(map(bars_new_pods, device.get("taints") or [])),
            {name: parse_quantity(amount) for name, amount in shared.items()},
            {name: amount for counters in consumed for name, amount in counters.items()},
        )


@dataclass(slots=True)
class PoolFacts:
    """The slices of one generation."""

    generation: int
    node: str | None
    created_at: float
    written_at: float = 0
    slices: int = 0
    stated_counts: set[int] = field(default_factory=set)
    devices: dict[str, DeviceFacts] = field(default_factory=dict)
    # By set/counter.
    counters: Amounts = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        return self.stated_counts == {self.slices}

    def add(self, resource_slice: Object) -> None:
        spec = resource_slice["spec"]
        self.slices += 1
        self.written_at = max(self.written_at, last_write(resource_slice))
        self.stated_counts.add(spec["pool"]["resourceSliceCount"])
        self.devices |= {one["name"]: DeviceFacts.of(one, spec.get("nodeName")) for one in spec.get("devices") or []}
        for counter_set in spec.get("sharedCounters") or []:
            self.counters |= _counters(counter_set["name"], counter_set["counters"])


@dataclass(frozen=True, slots=True)
class NodeFacts:
    allocatable: Amounts
    capacity: Amounts
    is_ready: bool
    # The control plane hears nothing from it. A node that says that it is not ready is not lost.
    is_lost: bool
    ready_changed_at: float
    # Its instance type, its number of CPUs and the keys of its taints.
    shape: tuple[str | None, Decimal | None, frozenset[str]]
    labels: frozenset[str]

    @classmethod
    def of(cls, node: Object) -> "NodeFacts":
        def own(field: str) -> Amounts:
            listed = node.get("status", {}).get(field, {})
            return {name: parse_quantity(listed[name]) for name in RESOURCES if name in listed}

        ready, labels = objects.condition(node, "Ready"), node["metadata"].get("labels") or {}
        taints = frozenset(taint["key"] for taint in node.get("spec", {}).get("taints") or [])
        return cls(
            own("allocatable"),
            own("capacity"),
            is_ready=ready.get("status") == "True",
            is_lost=ready.get("status") == "Unknown",
            ready_changed_at=moment(ready.get("lastTransitionTime")),
            shape=(labels.get("node.kubernetes.io/instance-type"), own("capacity").get("cpu"), taints),
            # Interned, since thousands of nodes have the same few.
            labels=frozenset(sys.intern(f"{key}={value}") for key, value in labels.items() if key != _HOSTNAME),
        )


class Failures(NamedTuple):
    """Failed prepares of one pod."""

    first: float
    last: float
    times: int
    message: str

    @classmethod
    def of(cls, event: Object) -> "Failures":
        series = event.get("series") or {}
        first = moment(event.get("firstTimestamp") or event.get("eventTime"))
        last = moment(event.get("lastTimestamp") or series.get("lastObservedTime")) or first
        return cls(first, last, event.get("count") or series.get("count") or 1, event.get("message", ""))


@dataclass
class ClusterSnapshot:
    taken_at: float
    pods: list[PodFacts] = field(default_factory=list)
    # Allocated claims only.
    claims: dict[str, ClaimFacts] = field(default_factory=dict)
    devices: dict[DeviceId, DeviceFacts] = field(default_factory=dict)
    # By driver and name.
    pools: dict[tuple[str, str], PoolFacts] = field(default_factory=dict)
    nodes: dict[str, NodeFacts] = field(default_factory=dict)
    # The selectors of the taint rules that keep new pods off.
    taint_selectors: list[Object] = field(default_factory=list)
    # Both by pod UID. Progress is the time of the last event that shows the kubelet to be past prepare.
    failures: dict[str, list[Failures]] = field(default_factory=dict)
    progress: dict[str, float] = field(default_factory=dict)
    # Why a resource could not be listed, by its plural.
    unread: dict[str, str] = field(default_factory=dict)
