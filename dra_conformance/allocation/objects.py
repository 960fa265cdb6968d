"""A world as Kubernetes objects, and the scheduler's allocations back in the world's names."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from msgspec.structs import asdict

from dra_conformance.allocation import world as parts
from dra_conformance.allocation.devices import published
from dra_conformance.allocation.rules import Allocation, Result
from dra_conformance.allocation.world import ALLOCATABLE, GPU, World
from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster import versions
from dra_conformance.fakes import mappings
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.kube.quantity import format_quantity, parse_quantity

DEVICE_CLASS = "allocation.test"
_HOSTNAME = "kubernetes.io/hostname"


@dataclass(frozen=True)
class Spelling:
    """What sets the objects of one world apart from those of others, and one version's from another's."""

    kubernetes: str
    # Those of DRA that the cluster's real Nodes have.
    declared_features: tuple[str, ...]
    namespace: str = "allocation"
    # Before the name of each node, and of each other object.
    node_prefix: str = "test-"
    prefix: str = ""
    labels: tuple[tuple[str, str], ...] = ()

    def node_name(self, number: int) -> str:
        return f"{self.node_prefix}node-{number}"

    def plain(self, message: str) -> str:
        """With the names that the world's manifest has."""
        return message.replace(f"{self.namespace}/", "").replace(self.prefix, "").replace(self.node_prefix, "test-")

    def namespace_object(self) -> Object:
        labels = dict(self.labels) | {"resource.kubernetes.io/admin-access": "true"}
        return kinds.NAMESPACE.new(self.namespace, labels=labels)

    def device_class(self) -> Object:
        selectors = [{"cel": {"expression": f'device.driver.endsWith(".{DEVICE_CLASS}")'}}]
        return kinds.DEVICE_CLASS.new(DEVICE_CLASS, labels=dict(self.labels), spec={"selectors": selectors})

    def node(self, number: int) -> Object:
        name, amounts = self.node_name(number), {name: str(amount) for name, amount in ALLOCATABLE.items()}
        status = _given({"capacity": amounts | {"pods": "110"}, "declaredFeatures": list(self.declared_features)})
        return kinds.NODE.new(name, labels=dict(self.labels) | {_HOSTNAME: name}, status=status)

    def slices(self, world: World) -> list[Object]:
        specs = [spec for pool in world.pools for spec in self._slices_of(pool, world)]
        return [self._new(kinds.SLICE, f"slice-{number}", spec) for number, spec in enumerate(specs)]

    def claim(self, claim: parts.Claim) -> Object:
        constraints = [
            _given({"requests": list(one.only_requests), field: f"{GPU}/{one.attribute}"})
            for field, listed in {
                "matchAttribute": claim.match_attribute,
                "distinctAttribute": claim.distinct_attribute,
            }.items()
            for one in listed
        ]
        devices = _given({"requests": list(map(_request, claim.requests)), "constraints": constraints})
        return self._new(kinds.CLAIM, claim.name, {"devices": devices})

    def pod(self, pod: parts.Pod, world: World) -> Object:
        claims = [claim.name for claim in world.claims_of(pod)]
        resources = _given({"requests": _amounts(pod.resources), "claims": [{"name": name} for name in claims]})
        nodes = {"requiredDuringSchedulingIgnoredDuringExecution": self._selector(world.nodes)}
        spec = {
            "containers": [_given({"name": "main", "image": "never-pulled", "resources": resources})],
            "resourceClaims": [{"name": name, "resourceClaimName": self.prefix + name} for name in claims],
            "affinity": {"nodeAffinity": nodes},
            # A Node that no kubelet reports on gets tainted.
            "tolerations": [{"operator": "Exists"}],
        }
        return self._new(kinds.POD, pod.name, _given(spec) | {"automountServiceAccountToken": False})

    def allocation_of(self, claim: Object, world: World) -> Allocation | None:
        status = claim.get("status", {})
        if "allocation" not in status:
            return None
        results = tuple(
            Result(
                one["request"],
                f"{one['driver']}/{one['pool'].removeprefix(self.prefix)}/{one['device']}",
                bool(one.get("adminAccess")),
                {
                    name.removeprefix(f"{one['driver']}/"): parse_quantity(amount)
                    for name, amount in one.get("consumedCapacity", {}).items()
                },
                one.get("shareID"),
            )
            for one in status["allocation"].get("devices", {}).get("results", [])
        )
        selector = status["allocation"].get("nodeSelector")
        nodes = (node for node in world.nodes if selector is None or _selects(selector, self.node_name(node)))
        pods = (one["name"].removeprefix(self.prefix) for one in status.get("reservedFor", []))
        return Allocation(results, frozenset(nodes), frozenset(pods))

    def _slices_of(self, pool: parts.Pool, world: World) -> list[Object]:
        sets = [{"name": name, "counters": counters} for name, counters in _by_set(pool.shared_counters).items()]
        counters_apart = self._names(Feature.PARTITIONABLE_DEVICES).get("counters") == "own-slice"
        is_split = pool.slice_per_device and len(pool.devices) > 1 and (counters_apart or not sets)
        groups = [(device,) for device in pool.devices] if is_split else [pool.devices]
        specs = [self._with_devices(pool, group, world, is_split) for group in groups]
        if sets and counters_apart:
            # Whoever sees a device must see its counters. On any other node, they would make All wait for the pool.
            has_own_nodes = any(device.per_device_nodes for device in pool.devices)
            nodes = {node for one in published(world).values() if one.pool == pool for node in one.nodes}
            reach = self._reach(sorted(nodes)) if has_own_nodes else self._reach_of(pool)
            specs.append(reach | {"sharedCounters": sets})
        elif sets:
            specs[0]["sharedCounters"] = sets
        generation = 1 + (pool.outdated_slice is not None)
        head = {"name": self.prefix + pool.name, "generation": generation}
        specs = [{"pool": head | {"resourceSliceCount": len(specs) + pool.incomplete}} | spec for spec in specs]
        if pool.outdated_slice is not None:
            outdated = {"pool": head | {"generation": 1, "resourceSliceCount": 1}} | self._reach((pool.outdated_slice,))
            specs.append(outdated | {"devices": [{"name": "removed"}]})
        return [{"driver": pool.driver} | spec for spec in specs]

    def _with_devices(self, pool: parts.Pool, devices: Sequence[parts.Device], world: World, is_split: bool) -> Object:
        listed = [self._device(device, pool) for device in devices]
        reaches = [
            self._reach(one.per_device_nodes) if one.per_device_nodes else self._reach_of(pool) for one in devices
        ]
        if is_split or not any(device.per_device_nodes for device in devices):
            return (reaches[0] if reaches else self._reach_of(pool)) | _given({"devices": listed})
        return {
            "perDeviceNodeSelection": True,
            "devices": [one | reach for one, reach in zip(listed, reaches, strict=True)],
        }

    def _device(self, device: parts.Device, pool: parts.Pool) -> Object:
        # A name without a domain is in the driver's own.
        domain = "" if pool.driver == GPU else f"{GPU}/"
        names, key = self._names(Feature.NODE_ALLOCATABLE), device.capacity[0].name if device.capacity else ""
        values = {
            one.resource: {"capacity-key": key, "per-capacity": format_quantity(one.multiplier)}
            if device.allow_multiple_allocations
            else {"per-device": format_quantity(one.multiplier)}
            for one in device.mappings
        }
        fields = {
            "name": device.name,
            "attributes": {domain + one.name: {one.type: _typed(one)} for one in device.attributes},
            "allowMultipleAllocations": device.allow_multiple_allocations,
            "capacity": {one.name: _capacity(one) for one in device.capacity},
            "consumesCounters": [
                {"counterSet": name, "counters": counters}
                for name, counters in _by_set(device.consumes_counters).items()
            ],
            "taints": [_given({"key": one.key, "value": one.value, "effect": one.effect}) for one in device.taints],
        }
        return _given(fields) | mappings.spelt(names, values)

    def _reach_of(self, pool: parts.Pool) -> Object:
        if pool.all_nodes:
            return {"allNodes": True}
        return {"nodeSelector": self._selector(pool.node_selector)} if pool.node_selector else self._reach((pool.node,))

    def _reach(self, nodes: Sequence[int]) -> Object:
        return {"nodeName": self.node_name(nodes[0])} if len(nodes) == 1 else {"nodeSelector": self._selector(nodes)}

    def _selector(self, nodes: Sequence[int]) -> Object:
        expression = {"key": _HOSTNAME, "operator": "In", "values": list(map(self.node_name, nodes))}
        return {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}

    def _names(self, feature: Feature) -> Mapping[str, str]:
        requirement = _requirements(self.kubernetes).get(feature)
        return requirement.names if requirement else {}

    def _new(self, kind: Kind, name: str, spec: Object) -> Object:
        return kind.new(self.prefix + name, self.namespace, dict(self.labels), spec=spec)


_requirements = cache(versions.requirements)


def _request(request: parts.Request) -> Object:
    if request.first_available:
        return {"name": request.name, "firstAvailable": [{"name": one.name} | _choice(one) for one in request.choices]}
    return {"name": request.name, "exactly": _choice(request.choices[0])}


def _choice(choice: parts.Choice) -> Object:
    domain = f"{GPU}/" if choice.qualified_names else ""
    expressions = (f'device.attributes["{GPU}"].?{one.name}.orValue("") == "{one.value}"' for one in choice.selectors)
    requested = {domain + name: amount for name, amount in _amounts(choice.capacity_requests).items()}
    return _given(
        {
            "deviceClassName": DEVICE_CLASS,
            "allocationMode": "All" if choice.all else None,
            "count": choice.count if choice.count > 1 else None,
            "selectors": [{"cel": {"expression": expression}} for expression in expressions],
            "capacity": _given({"requests": requested}),
            "tolerations": list(map(_toleration, choice.tolerations)),
            "adminAccess": choice.admin_access,
        }
    )


def _toleration(toleration: parts.Toleration) -> Object:
    operator = "Exists" if toleration.equal_to is None else "Equal"
    return _given(
        {"key": toleration.key, "operator": operator, "value": toleration.equal_to, "effect": toleration.effect}
    )


def _capacity(capacity: parts.Capacity) -> Object:
    if not (policy := capacity.request_policy):
        return {"value": format_quantity(capacity.value)}
    limits = asdict(policy.valid_range) if policy.valid_range else {}
    fields = {
        "default": format_quantity(policy.default),
        "validValues": list(map(format_quantity, policy.valid_values)),
        "validRange": {name: format_quantity(limit) for name, limit in limits.items() if limit is not None},
    }
    return {"value": format_quantity(capacity.value), "requestPolicy": _given(fields)}


def _by_set(counters: Sequence[parts.Counter]) -> dict[str, Object]:
    sets: dict[str, Object] = {}
    for counter in counters:
        sets.setdefault(counter.counter_set, {})[counter.name] = {"value": format_quantity(counter.amount)}
    return sets


def _typed(attribute: parts.Attribute) -> object:
    return json.loads(attribute.value) if attribute.type in ("int", "bool") else attribute.value


def _amounts(amounts: Sequence[parts.Amount]) -> dict[str, str]:
    return {amount.name: format_quantity(amount.value) for amount in amounts}


def _selects(selector: Object, node: str) -> bool:
    """A world's selectors all go by a node's name, with the operator In."""
    return any(
        all(node in one["values"] for one in (*term.get("matchExpressions", ()), *term.get("matchFields", ())))
        for term in selector["nodeSelectorTerms"]
    )


def _given(fields: Mapping[str, object]) -> Object:
    return {name: value for name, value in fields.items() if value}
