"""What ResourceSlices say, and the rules for them that the API server does not enforce."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from decimal import Decimal

from dra_conformance.audit import inventory
from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.shared_identifiers import shared_identifiers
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
_HAVE_STANDARD_NAMES = ("pcieRoot",)
_NAMESPACED_KINDS = ("Pod", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet", "ConfigMap", "Lease")
_OPERATIONS = {"NodePrepareResources", "NodeUnprepareResources"}

# A pool, a counter set in it, and a counter of that set.
CounterId = tuple[str, str, str]


class Slices(list[Object]):
    """A list of ResourceSlices. The methods that are named after a fault return each case of it, as text."""

    def pools(self) -> set[str]:
        """The names of their pools."""
        return {found["spec"]["pool"]["name"] for found in self}

    def of_pools(self, pools: Collection[str]) -> "Slices":
        """Those that belong to the pools with these names."""
        return Slices(found for found in self if found["spec"]["pool"]["name"] in pools)

    def node_local(self) -> "Slices":
        """Those that name a node."""
        return Slices(found for found in self if found["spec"].get("nodeName"))

    def repeated_devices(self) -> list[str]:
        """The devices that a pool lists more than once."""
        return inventory.repeated_devices(self)

    def wrong_slice_counts(self) -> list[str]:
        """The pools whose resourceSliceCount is not the number of their slices."""
        return inventory.wrong_slice_counts(self)

    def mixed_generations(self) -> list[str]:
        """The pools whose slices disagree on the generation."""
        return inventory.mixed_generations(self)

    def pools_not_named_after_node(self) -> list[str]:
        """The node-local pools whose name lacks their node's."""
        local = {(found["spec"]["pool"]["name"], found["spec"].get("nodeName")) for found in self}
        return sorted(f"pool {pool} is local to {node}" for pool, node in local if node and node not in pool)

    def private_names_for_standard_attributes(self) -> list[str]:
        """The attributes that have a standard name, and are published without it."""

        def bare(name: str) -> str:
            return re.sub(r"[^a-z]", "", name.rpartition("/")[2].lower())

        problems = set()
        for device in (device for found in self for device in found["spec"].get("devices") or []):
            names = device.get("attributes") or {}
            for standard in (f"{STANDARD_PREFIX}{name}" for name in _HAVE_STANDARD_NAMES):
                if standard not in names:
                    problems |= {f"{name} is used without {standard}" for name in names if bare(name) == bare(standard)}
        return sorted(problems)

    def malformed_standard_attributes(self) -> list[str]:
        """The attributes under resource.kubernetes.io whose value has the wrong type or form."""
        problems = []
        for (_, name), device in devices_in(self).items():
            for attribute, value in standard_attributes(device).items():
                if attribute in _STANDARD_FORMS:
                    kind, pattern, words = _STANDARD_FORMS[attribute]
                    values = [value[kind]] if kind in value else value.get(f"{kind}s")
                    if not (values and all(re.fullmatch(pattern, str(one)) for one in values)):
                        problems.append(f"{STANDARD_PREFIX}{attribute} of {name} is {as_json(value)}, and not {words}")
        return problems

    def shared_identifiers(self) -> list[str]:
        """The UUIDs, serials and bus addresses that two devices have which do not overlap."""
        return shared_identifiers(self)

    def wrong_owners(self, node: Object) -> list[str]:
        """The slices of this Node whose owner is missing, or is none that the garbage collector can follow."""
        problems, name, uid = [], node["metadata"]["name"], node["metadata"]["uid"]
        for found in self.node_local():
            owners, what = found["metadata"].get("ownerReferences", []), f"ResourceSlice {found['metadata']['name']}"
            problems += [f"{what} has no owner, unlike the driver's others"] * (not owners)
            for owner in owners:
                if owner["kind"] in _NAMESPACED_KINDS:
                    problems.append(f"{what} is owned by a {owner['kind']}, which cannot own what is in no namespace")
                elif owner["kind"] == "Node" and (owner["name"], owner["uid"]) != (name, uid):
                    problems.append(f"{what} is owned by Node {owner['name']} ({owner['uid']}), and not {name} ({uid})")
        return problems

    def broken_counters(self) -> list[str]:
        """Counter sets that share a name, and counters that are consumed and do not exist."""
        # In 1.34 a counter set shares a slice with its devices, and its name holds only there.
        alone = [found for found in self if not found["spec"].get("devices")]
        counts = Counter((pool, found["name"]) for pool, found in _counter_sets(alone))
        problems = [f"pool {pool} has {n} counter sets named {name}" for (pool, name), n in counts.items() if n > 1]
        offered = _offered(self)
        for (_, device), consumed in _consumed(self).items():
            for _, counter_set, counter in sorted(consumed.keys() - offered.keys()):
                problems.append(f"{device} consumes {counter_set}/{counter}, which its pool does not have")
        return problems

    def overlapping_partitions(self) -> tuple[DeviceId, DeviceId] | None:
        """A small device and a large one that the counters do not allow at once. Those furthest apart in size."""
        offered, consumed = _offered(self), _consumed(self)

        def size(device: DeviceId) -> Decimal:
            return sum(
                (amount / offered[one] for one, amount in consumed[device].items() if offered.get(one)), Decimal(0)
            )

        by_size = sorted(consumed, key=size)
        for large in reversed(by_size):
            for small in (device for device in by_size if device != large):
                both = consumed[small].keys() & consumed[large].keys() & offered.keys()
                if any(consumed[small][one] + consumed[large][one] > offered[one] for one in both):
                    return small, large
        return None

    def parts_of(self, whole: DeviceId) -> list[DeviceId]:
        """The other devices that draw only on counters which this one takes all of."""
        offered, consumed = _offered(self), _consumed(self)
        taken = {counter for counter, amount in consumed.get(whole, {}).items() if amount >= offered.get(counter, 0)}
        return sorted(device for device, counters in consumed.items() if device != whole and counters.keys() <= taken)

    def dangling_capacity_keys(self) -> list[str]:
        """The mappings to a node's allocatable resources that name no capacity of their device."""
        return [
            f"{name} maps {resource} to the capacity {key}, which it does not have"
            for (_, name), device in devices_in(self).items()
            for resource, key in capacity_keys(device).items()
            if key and key not in (device.get("capacity") or {})
        ]

    def need_no_plugin(self) -> bool:
        """Whether all of their devices skip both node operations."""
        with_devices = [found["spec"] for found in self if found["spec"].get("devices")]
        return bool(with_devices) and all(skipped_operations(spec) == _OPERATIONS for spec in with_devices)

    def taint_times(self) -> dict[str, str | None]:
        """The timeAdded of each taint."""
        return {
            f"{taint['key']}:{taint['effect']} on {name}": taint.get("timeAdded")
            for (_, name), device in devices_in(self).items()
            for taint in device.get("taints") or []
        }

    def tainted_versions(self) -> set[str]:
        """The resourceVersion of each slice that has a taint."""
        return {found["metadata"]["resourceVersion"] for found in self if Slices([found]).taint_times()}


def devices_in(slices: list[Object]) -> dict[DeviceId, Object]:
    specs = (found["spec"] for found in slices)
    return {(spec["pool"]["name"], device["name"]): device for spec in specs for device in spec.get("devices") or []}


def standard_attributes(device: Object) -> dict[str, Object]:
    named = (device.get("attributes") or {}).items()
    return {name.removeprefix(STANDARD_PREFIX): value for name, value in named if name.startswith(STANDARD_PREFIX)}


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


def capacity_keys(device: Object) -> dict[str, str | None]:
    """For each of the node's resources that the device is mapped to, the capacity that stands for it, if one does."""
    newer = (device.get("nodeAllocatableResources") or {}).items()
    mappings = (device.get("nodeAllocatableResourceMappings") or {}) | {
        resource: entry["mapping"] for resource, entry in newer if entry.get("mapping")
    }
    return {resource: mapping.get("capacityKey") for resource, mapping in mappings.items()}


def skipped_operations(holder: Object) -> set[str]:
    """Of a slice's spec, or of a result of an allocation."""
    skipped = set(holder.get("skipNodeOperations") or ())
    return _OPERATIONS if "*" in skipped else skipped & _OPERATIONS
