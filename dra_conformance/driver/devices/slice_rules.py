"""Rules for the optional parts of ResourceSlices. Each returns what is wrong, as text."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal

from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.inventory import devices_in
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.quantity import parse_quantity
from dra_conformance.text import as_json

STANDARD_PREFIX = "resource.kubernetes.io/"
# By attribute: its type in the API, a pattern for its values, and that in words.
_STANDARD_FORMS = {
    "pcieRoot": ("string", r"pci[0-9a-f]{4,}:[0-9a-f]{2}", "a string such as pci0000:00"),
    "pciBusID": ("string", r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", "a string such as 0000:00:1f.0"),
    "numaNode": ("int", r"[0-9]+", "an integer of 0 or more"),
}
_NAMESPACED_KINDS = ("Pod", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet", "ConfigMap", "Lease")
_OPERATIONS = {"NodePrepareResources", "NodeUnprepareResources"}

# A pool, a counter set in it, and a counter of that set.
CounterId = tuple[str, str, str]


def standard_attributes(device: Object) -> dict[str, Object]:
    named = (device.get("attributes") or {}).items()
    return {name.removeprefix(STANDARD_PREFIX): value for name, value in named if name.startswith(STANDARD_PREFIX)}


def malformed_standard_attributes(slices: list[Object]) -> list[str]:
    problems = []
    for (_, name), device in devices_in(slices).items():
        for attribute, value in standard_attributes(device).items():
            if attribute in _STANDARD_FORMS:
                kind, pattern, words = _STANDARD_FORMS[attribute]
                values = [value[kind]] if kind in value else value.get(f"{kind}s")
                if not (values and all(re.fullmatch(pattern, str(one)) for one in values)):
                    problems.append(f"{STANDARD_PREFIX}{attribute} of {name} is {as_json(value)}, and not {words}")
    return problems


def wrong_owners(slices: list[Object], node: Object) -> list[str]:
    """Of a driver that gives its slices owners."""
    problems, name, uid = [], node["metadata"]["name"], node["metadata"]["uid"]
    for found in (found for found in slices if found["spec"].get("nodeName")):
        owners, what = found["metadata"].get("ownerReferences", []), f"ResourceSlice {found['metadata']['name']}"
        problems += [f"{what} has no owner, unlike the driver's others"] * (not owners)
        for owner in owners:
            if owner["kind"] in _NAMESPACED_KINDS:
                problems.append(f"{what} is owned by a {owner['kind']}, which cannot own what is in no namespace")
            elif owner["kind"] == "Node" and (owner["name"], owner["uid"]) != (name, uid):
                problems.append(f"{what} is owned by Node {owner['name']} ({owner['uid']}), and not {name} ({uid})")
    return problems


def _counter_sets(slices: list[Object]) -> Iterator[tuple[str, Object]]:
    for spec in (found["spec"] for found in slices):
        yield from ((spec["pool"]["name"], counter_set) for counter_set in spec.get("sharedCounters") or [])


def _amounts(pool: str, counter_set: str, counters: Object | None) -> dict[CounterId, Decimal]:
    return {(pool, counter_set, name): parse_quantity(one["value"]) for name, one in (counters or {}).items()}


def _offered(slices: list[Object]) -> dict[CounterId, Decimal]:
    amounts = (_amounts(pool, found["name"], found.get("counters")) for pool, found in _counter_sets(slices))
    return {counter: amount for of_set in amounts for counter, amount in of_set.items()}


def _consumed(slices: list[Object]) -> dict[DeviceId, dict[CounterId, Decimal]]:
    return {
        (pool, name): {
            counter: amount
            for use in device["consumesCounters"]
            for counter, amount in _amounts(pool, use["counterSet"], use.get("counters")).items()
        }
        for (pool, name), device in devices_in(slices).items()
        if device.get("consumesCounters")
    }


def broken_counters(slices: list[Object]) -> list[str]:
    # In 1.34 a counter set shares a slice with its devices, and its name holds only there.
    alone = [found for found in slices if not found["spec"].get("devices")]
    counts = Counter((pool, found["name"]) for pool, found in _counter_sets(alone))
    problems = [f"pool {pool} has {n} counter sets named {name}" for (pool, name), n in counts.items() if n > 1]
    offered = _offered(slices)
    for (_, device), consumed in _consumed(slices).items():
        for _, counter_set, counter in sorted(consumed.keys() - offered.keys()):
            problems.append(f"{device} consumes {counter_set}/{counter}, which its pool does not have")
    return problems


def overlapping_partitions(slices: list[Object]) -> tuple[DeviceId, DeviceId] | None:
    """A small device and a large one that the counters do not allow at once. Those furthest apart in size."""
    offered, consumed = _offered(slices), _consumed(slices)

    def size(device: DeviceId) -> Decimal:
        return sum((amount / offered[one] for one, amount in consumed[device].items() if offered.get(one)), Decimal(0))

    by_size = sorted(consumed, key=size)
    for large in reversed(by_size):
        for small in (device for device in by_size if device != large):
            both = consumed[small].keys() & consumed[large].keys() & offered.keys()
            if any(consumed[small][one] + consumed[large][one] > offered[one] for one in both):
                return small, large
    return None


def parts_of(whole: DeviceId, slices: list[Object]) -> list[DeviceId]:
    """The other devices that draw only on counters which this one takes all of."""
    offered, consumed = _offered(slices), _consumed(slices)
    taken = {counter for counter, amount in consumed.get(whole, {}).items() if amount >= offered.get(counter, 0)}
    return sorted(device for device, counters in consumed.items() if device != whole and counters.keys() <= taken)


def capacity_keys(device: Object) -> dict[str, str | None]:
    """For each of the node's resources that the device is mapped to, the capacity that stands for it, if one does."""
    newer = (device.get("nodeAllocatableResources") or {}).items()
    mappings = (device.get("nodeAllocatableResourceMappings") or {}) | {
        resource: entry["mapping"] for resource, entry in newer if entry.get("mapping")
    }
    return {resource: mapping.get("capacityKey") for resource, mapping in mappings.items()}


def dangling_capacity_keys(slices: list[Object]) -> list[str]:
    return [
        f"{name} maps {resource} to the capacity {key}, which it does not have"
        for (_, name), device in devices_in(slices).items()
        for resource, key in capacity_keys(device).items()
        if key and key not in (device.get("capacity") or {})
    ]


def skipped_operations(holder: Object) -> set[str]:
    """Of a slice's spec, or of a result of an allocation."""
    skipped = set(holder.get("skipNodeOperations") or ())
    return _OPERATIONS if "*" in skipped else skipped & _OPERATIONS


def need_no_plugin(slices: list[Object]) -> bool:
    with_devices = [found["spec"] for found in slices if found["spec"].get("devices")]
    return bool(with_devices) and all(skipped_operations(spec) == _OPERATIONS for spec in with_devices)


def taint_times(slices: list[Object]) -> dict[str, str | None]:
    return {
        f"{taint['key']}:{taint['effect']} on {name}": taint.get("timeAdded")
        for (_, name), device in devices_in(slices).items()
        for taint in device.get("taints") or []
    }


def tainted_versions(slices: list[Object]) -> set[str]:
    """The resourceVersion of each slice that has a taint."""
    return {found["metadata"]["resourceVersion"] for found in slices if taint_times([found])}


def whole_pools(slices: list[Object], of_all_nodes: list[Object]) -> list[Object]:
    """Every slice of the pools that these belong to. A pool may span nodes."""
    names = {found["spec"]["pool"]["name"] for found in slices}
    return [found for found in of_all_nodes if found["spec"]["pool"]["name"] in names]
