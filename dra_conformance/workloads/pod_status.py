"""Reads what a pod's status says of scheduling and of its claims."""

from collections.abc import Iterator
from decimal import Decimal

from dra_conformance.kube import objects
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.quantity import parse_quantity


def is_running(pod: Object) -> bool:
    containers = pod.get("status", {}).get("containerStatuses", [])
    alive = bool(containers) and all("running" in container["state"] for container in containers)
    return objects.phase(pod) == "Running" and alive and "deletionTimestamp" not in pod["metadata"]


def refusal(pod: Object) -> str:
    scheduled = objects.condition(pod, "PodScheduled")
    return str(scheduled.get("message", "")) if scheduled.get("reason") == "Unschedulable" else ""


def health(pod: Object) -> dict[str, str]:
    return {resource["resourceID"]: resource.get("health", "") for resource in _devices(pod)}


def health_of(pod: Object, device: str, part: str = "health") -> str | None:
    # The resource ID is the device's first CDI ID, or else driver/pool/device.
    endings = (f"-{device}", f"/{device}")
    return next((found.get(part, "") for found in _devices(pod) if found["resourceID"].endswith(endings)), None)


def describe_health(pod: Object) -> str:
    devices = (
        f"{one['resourceID']} is {one.get('health')}" + (f" ({one['message']!r})" if "message" in one else "")
        for one in _devices(pod)
    )
    return f"allocatedResourcesStatus: {'; '.join(devices) or 'none, so no device has a health'}"


def describe_scheduling(pod: Object) -> str:
    found = objects.condition(pod, "PodScheduled")
    facts = ", ".join(found[key] for key in ("status", "reason", "message") if found.get(key))
    return f"PodScheduled: {facts or 'none'}"


def describe_containers(pod: Object) -> str:
    statuses = pod.get("status", {}).get("containerStatuses", [])
    facts = (f"{one.get('containerID', 'none')} (restartCount {one.get('restartCount')})" for one in statuses)
    return f"containerID: {', '.join(facts) or 'none'}"


def claimed_amounts(pod: Object, field: str) -> dict[str, dict[str, Decimal]]:
    """By claim, then by resource. `field` holds a map in one version and a list in the next."""
    claimed = {}
    for entry in pod.get("status", {}).get("nodeAllocatableResourceClaimStatuses", []):
        stated = entry.get(field) or {}
        amounts = stated if isinstance(stated, dict) else {item["name"]: item["quantity"] for item in stated}
        claimed[entry["resourceClaimName"]] = {name: parse_quantity(amount) for name, amount in amounts.items()}
    return claimed


def claimed_total(pod: Object, field: str) -> dict[str, Decimal]:
    """By resource. Where `field` is empty, the version states only the total, in the entry of no container."""
    if field:
        by_claim = claimed_amounts(pod, field).values()
        return {name: sum((one.get(name, Decimal()) for one in by_claim), Decimal()) for name in set().union(*by_claim)}
    entries = pod.get("status", {}).get("extraNodeAllocatableResources", [])
    requests: Object = next((entry.get("requests", {}) for entry in entries if not entry.get("containerName")), {})
    return {name: parse_quantity(amount) for name, amount in requests.items()}


def _devices(pod: Object) -> Iterator[Object]:
    for container in pod.get("status", {}).get("containerStatuses", []):
        for claim in container.get("allocatedResourcesStatus", []):
            yield from claim.get("resources", [])
