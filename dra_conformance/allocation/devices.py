"""What one device means for one request, by the API's documentation.

https://kubernetes.io/docs/reference/kubernetes-api/workload-resources/resource-slice-v1/
"""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from math import ceil

from dra_conformance.allocation.world import GPU, Capacity, Choice, Device, Pool, Taint, Toleration, World


@dataclass(frozen=True)
class Published:
    pool: Pool
    device: Device
    # Those that have access to it.
    nodes: frozenset[int]

    @property
    def id(self) -> str:
        return f"{self.pool.driver}/{self.pool.name}/{self.device.name}"

    @property
    def is_shared(self) -> bool:
        return self.device.allow_multiple_allocations

    def matches(self, choice: Choice) -> bool:
        """A capacity request is a selector too."""
        has_names = self.pool.driver == GPU or not choice.qualified_names
        values = {one.name: one.value for one in self.device.capacity if has_names}
        has_capacity = all(one.name in values and values[one.name] >= one.value for one in choice.capacity_requests)
        return has_capacity and set(choice.selectors) <= set(self.device.attributes)

    def is_tolerated_by(self, choice: Choice) -> bool:
        return all(any(_tolerates(one, taint) for one in choice.tolerations) for taint in self.device.taints)

    def is_eligible_for(self, choice: Choice) -> bool:
        """Whether its policy allows the request, and rounds it to no more than its capacity."""
        share = self.share_for(choice)
        return share is not None and all(share.get(one.name, 0) <= one.value for one in self.device.capacity)

    def share_for(self, choice: Choice) -> dict[str, Decimal] | None:
        """What the request consumes of each capacity. None if the device's policy does not allow the request."""
        requested = {one.name: one.value for one in choice.capacity_requests}
        amounts = {one.name: _consumed(one, requested.get(one.name)) for one in self.device.capacity if self.is_shared}
        allowed = {name: amount for name, amount in amounts.items() if amount is not None}
        return allowed if allowed == amounts else None


def published(world: World) -> dict[str, Published]:
    """By id. Only the newest generation of a pool counts."""
    found = (
        Published(pool, device, frozenset(device.per_device_nodes or nodes_of(pool, world)))
        for pool in world.pools
        for device in pool.devices
    )
    return {one.id: one for one in found}


def nodes_of(pool: Pool, world: World) -> tuple[int, ...]:
    return world.nodes if pool.all_nodes else pool.node_selector or (pool.node,)


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.key in ("", taint.key)
        and toleration.effect in ("", taint.effect)
        and toleration.equal_to in (None, taint.value)
    )


def _consumed(capacity: Capacity, requested: Decimal | None) -> Decimal | None:
    policy = capacity.request_policy
    if requested is None:
        return policy.default if policy else capacity.value
    if policy and policy.valid_values:
        return min((value for value in policy.valid_values if value >= requested), default=None)
    if policy and (limits := policy.valid_range):
        amount = max(requested, limits.min)
        if limits.step:
            amount = limits.min + limits.step * ceil(Fraction(amount - limits.min) / Fraction(limits.step))
        return amount if limits.max is None or amount <= limits.max else None
    return requested
