"""A world: nodes, pools of devices, and pods that arrive one after another.

Fields are named after those of the API. Each default is the plainest value, so a world shrinks by going back to the
defaults, and its shape is the set of fields that differ from them.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

GPU, NIC = "gpu.allocation.test", "nic.allocation.test"
GI = 2**30
LARGEST = 2**63 - 1
MOST_NODES = 3
# Of each node.
ALLOCATABLE = {"cpu": Decimal(4), "memory": Decimal(4 * GI)}


class Part(Struct, frozen=True, repr_omit_defaults=True):
    pass


class Amount(Part, frozen=True):
    name: str
    value: Decimal


class Attribute(Part, frozen=True):
    name: str
    type: Literal["int", "string", "bool", "version"]
    value: str


class Taint(Part, frozen=True):
    key: str
    effect: str
    value: str = ""


class Toleration(Part, frozen=True):
    key: str = ""
    effect: str = ""
    # With the operator Equal. Without it, the operator is Exists.
    equal_to: str | None = None


class Range(Part, frozen=True):
    min: Decimal
    max: Decimal | None = None
    step: Decimal | None = None


class RequestPolicy(Part, frozen=True):
    default: Decimal
    valid_values: tuple[Decimal, ...] = ()
    valid_range: Range | None = None


class Capacity(Part, frozen=True):
    name: str
    value: Decimal
    request_policy: RequestPolicy | None = None


class Counter(Part, frozen=True):
    counter_set: str
    name: str
    amount: Decimal = Decimal(1)


class Mapping(Part, frozen=True):
    """To a node's resource: for each device, or on a device that is shared, for each unit of its first capacity."""

    resource: str
    multiplier: Decimal


class Device(Part, frozen=True):
    name: str
    attributes: tuple[Attribute, ...] = ()
    capacity: tuple[Capacity, ...] = ()
    allow_multiple_allocations: bool = False
    consumes_counters: tuple[Counter, ...] = ()
    taints: tuple[Taint, ...] = ()
    mappings: tuple[Mapping, ...] = ()
    # In place of the pool's nodes.
    per_device_nodes: tuple[int, ...] = ()


class Pool(Part, frozen=True):
    name: str
    devices: tuple[Device, ...] = ()
    driver: str = GPU
    # Each of these three overrides the one before.
    node: int = 0
    node_selector: tuple[int, ...] = ()
    all_nodes: bool = False
    shared_counters: tuple[Counter, ...] = ()
    slice_per_device: bool = False
    # One slice is missing.
    incomplete: bool = False
    # The node that still has a slice of the generation before.
    outdated_slice: int | None = None


class Choice(Part, frozen=True):
    """What `exactly` holds, or one entry of `firstAvailable`."""

    name: str
    count: int = 1
    all: bool = False
    selectors: tuple[Attribute, ...] = ()
    capacity_requests: tuple[Amount, ...] = ()
    # The capacities are named with the domain of the GPU driver.
    qualified_names: bool = False
    tolerations: tuple[Toleration, ...] = ()
    admin_access: bool = False


class Request(Part, frozen=True):
    name: str
    choices: tuple[Choice, ...] = ()
    first_available: bool = False

    def named_choices(self) -> dict[str, Choice]:
        """By the name that an allocation gives them."""
        return {f"{self.name}/{one.name}" if self.first_available else self.name: one for one in self.choices}


class Constraint(Part, frozen=True):
    attribute: str
    # All of the claim's, if none is named.
    only_requests: tuple[str, ...] = ()


class Claim(Part, frozen=True):
    name: str
    requests: tuple[Request, ...] = ()
    match_attribute: tuple[Constraint, ...] = ()
    distinct_attribute: tuple[Constraint, ...] = ()

    def named_choices(self) -> dict[str, Choice]:
        return {name: choice for request in self.requests for name, choice in request.named_choices().items()}

    @property
    def has_negative_capacity(self) -> bool:
        return any(amount.value < 0 for choice in self.named_choices().values() for amount in choice.capacity_requests)


class Pod(Part, frozen=True):
    name: str
    claims: tuple[Claim, ...] = ()
    # Claims of earlier pods, by name.
    shared_claims: tuple[str, ...] = ()
    resources: tuple[Amount, ...] = ()
    # The earlier pods that are deleted once the scheduler has tried this one.
    then_deleted: tuple[str, ...] = ()


class World(Part, frozen=True):
    pools: tuple[Pool, ...] = ()
    pods: tuple[Pod, ...] = ()
    more_nodes: tuple[int, ...] = ()

    @property
    def nodes(self) -> tuple[int, ...]:
        return 0, *self.more_nodes

    def claims(self) -> dict[str, Claim]:
        return {claim.name: claim for pod in self.pods for claim in pod.claims}

    def claims_of(self, pod: Pod) -> list[Claim]:
        return [*(self.claims()[name] for name in pod.shared_claims), *pod.claims]

    def choices(self) -> Iterator[Choice]:
        return (choice for claim in self.claims().values() for choice in claim.named_choices().values())


def tidied(world: World) -> World:
    """Without what the API forbids, and without references to what is not there."""
    pods: list[Pod] = []
    for pod in world.pods:
        claims = {claim.name for earlier in pods for claim in earlier.claims}
        present = {earlier.name for earlier in pods} - {name for earlier in pods for name in earlier.then_deleted}
        pods.append(
            replace(
                pod,
                claims=tuple(map(_tidied_claim, pod.claims)),
                shared_claims=tuple(name for name in pod.shared_claims if name in claims),
                then_deleted=tuple(name for name in pod.then_deleted if name in present),
            )
        )
    # Only two drivers may have pools of the same name.
    pools: dict[tuple[str, str], Pool] = {}
    for number, pool in enumerate(world.pools):
        name = f"{pool.name}-{number}" if (pool.driver, pool.name) in pools else pool.name
        pools[pool.driver, name] = _tidied_pool(replace(pool, name=name), world.nodes)
    return replace(world, pools=tuple(pools.values()), pods=tuple(pods))


def _tidied_pool(pool: Pool, nodes: tuple[int, ...]) -> Pool:
    def present(numbers: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(number for number in numbers if number in nodes)

    def tidied_device(device: Device) -> Device:
        counters = {(one.counter_set, one.name) for one in pool.shared_counters}
        shared = device.allow_multiple_allocations
        return replace(
            device,
            capacity=tuple(_tidied_capacity(one, shared) for one in device.capacity),
            consumes_counters=tuple(one for one in device.consumes_counters if (one.counter_set, one.name) in counters),
            mappings=() if shared and not device.capacity else device.mappings,
            per_device_nodes=present(device.per_device_nodes),
        )

    node_selector = () if pool.all_nodes else present(pool.node_selector)
    return replace(
        pool,
        devices=tuple(map(tidied_device, pool.devices)),
        node=pool.node if pool.node in nodes and not (pool.all_nodes or node_selector) else 0,
        node_selector=node_selector,
        outdated_slice=pool.outdated_slice if pool.outdated_slice in (None, *nodes) else 0,
    )


def _tidied_capacity(capacity: Capacity, shared: bool) -> Capacity:
    policy = capacity.request_policy if shared else None
    if policy and policy.valid_values:
        policy = replace(policy, valid_values=tuple(sorted({policy.default, *policy.valid_values})))
    return replace(capacity, request_policy=policy)


def _tidied_claim(claim: Claim) -> Claim:
    requests = tuple(_tidied_request(request) for request in claim.requests if request.choices)
    names = {name for request in requests for name in (request.name, *request.named_choices())}

    def tidied_constraints(constraints: tuple[Constraint, ...]) -> tuple[Constraint, ...]:
        return tuple(
            replace(one, only_requests=tuple(name for name in one.only_requests if name in names))
            for one in constraints
        )

    return Claim(
        claim.name, requests, tidied_constraints(claim.match_attribute), tidied_constraints(claim.distinct_attribute)
    )


def _tidied_request(request: Request) -> Request:
    choices = (
        replace(
            choice,
            count=1 if choice.all else choice.count,
            qualified_names=choice.qualified_names and bool(choice.capacity_requests),
            tolerations=tuple(one if one.key else replace(one, equal_to=None) for one in choice.tolerations),
            admin_access=choice.admin_access and not request.first_available,
        )
        for choice in request.choices[: None if request.first_available else 1]
    )
    return replace(request, choices=tuple(choices))
