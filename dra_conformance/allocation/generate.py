"""Draws worlds with Hypothesis.

Each world uses only a few of the API's fields, so that it meets those often and in every combination. All draws are
from short lists: Hypothesis mixes the constants of the loaded modules into wider ones, and a seed would then stand for
other worlds on another machine.
"""

from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import count
from typing import TypeVar

import hypothesis
from hypothesis import strategies
from hypothesis.configuration import set_hypothesis_home_dir
from msgspec.structs import replace

from dra_conformance import scratch
from dra_conformance.allocation.reference import Reference
from dra_conformance.allocation.world import (
    GI,
    GPU,
    LARGEST,
    NIC,
    Amount,
    Attribute,
    Capacity,
    Choice,
    Claim,
    Constraint,
    Counter,
    Device,
    Mapping,
    Pod,
    Pool,
    Range,
    Request,
    RequestPolicy,
    Taint,
    Toleration,
    World,
    tidied,
)
from dra_conformance.catalogue.needs import Feature

T = TypeVar("T")

# In a longer run, Hypothesis follows each world with several that differ in only one value.
_WORLDS_IN_A_RUN = 9
# What a world may use: the chance in tenths that it does, and the feature that it needs.
_TOPICS: dict[str, tuple[int, Feature | None]] = {
    "nodes": (4, None),
    "pools": (4, None),
    "updates": (2, None),
    "selectors": (3, None),
    "count": (4, None),
    "all": (3, None),
    "constraints": (3, None),
    "resources": (2, None),
    "deletions": (4, None),
    "shared claims": (2, None),
    "edges": (3, None),
    "prioritized lists": (3, Feature.PRIORITIZED_LIST),
    "admin access": (2, Feature.ADMIN_ACCESS),
    "taints": (3, Feature.DEVICE_TAINTS),
    "counters": (5, Feature.PARTITIONABLE_DEVICES),
    "per-device nodes": (2, Feature.PARTITIONABLE_DEVICES),
    "capacity": (5, Feature.CONSUMABLE_CAPACITY),
    "mappings": (3, Feature.NODE_ALLOCATABLE),
}
_MODELS = (Attribute("model", "string", "a"), Attribute("model", "string", "b"))
_NUMA_NODES = (Attribute("numa", "int", "0"), Attribute("numa", "int", "1"))
# Equal to the others only for someone who ignores the type.
_ODD_NUMA_NODES = (
    Attribute("numa", "string", "1"),
    Attribute("numa", "bool", "false"),
    Attribute("numa", "version", "1.0.0"),
    Attribute("numa", "int", str(LARGEST)),
)
_TAINTS = (Taint("hot", "NoSchedule"), Taint("hot", "NoSchedule", "very"), Taint("broken", "NoExecute"))
_TOLERATIONS = (
    *(Toleration(), Toleration("hot"), Toleration("hot", equal_to="very"), Toleration("hot", equal_to="")),
    *(Toleration("broken", "NoExecute"), Toleration("broken", "NoSchedule"), Toleration(effect="NoSchedule")),
)
_0, _1, _2, _3, _4 = map(Decimal, range(5))
# Each is valid for a capacity of 4 or more.
_POLICIES = (
    RequestPolicy(_1),
    RequestPolicy(_0),
    RequestPolicy(_1, valid_values=(_1, _3)),
    RequestPolicy(_2, valid_values=(_1, _2, _4)),
    RequestPolicy(_2, valid_range=Range(_2, _3)),
    RequestPolicy(_2, valid_range=Range(_0, step=_2)),
    RequestPolicy(_2, valid_range=Range(_2, step=_2)),
    RequestPolicy(_1, valid_range=Range(_1, _3, _2)),
)


def worlds(seed: int, features: Collection[Feature]) -> Iterator[World]:
    """Endless, and each one new. Only `features` are used."""
    seen: set[int] = set()
    for run in count():
        for world in _run(f"{seed}/{run}", features):
            if hash(world) not in seen:
                seen.add(hash(world))
                yield world


def _run(seed: str, features: Collection[Feature]) -> list[World]:
    drawn: list[World] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_WORLDS_IN_A_RUN,
        phases=[hypothesis.Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategies.composite(lambda draw: _Drawing(draw, features).world())())
    def collect(world: World) -> None:
        drawn.append(world)

    # Hypothesis would leave its caches in the user's folder.
    with scratch.folder() as home:
        set_hypothesis_home_dir(home)
        try:
            collect()
        finally:
            set_hypothesis_home_dir(None)
    return drawn


class _Drawing:
    def __init__(self, draw: strategies.DrawFn, features: Collection[Feature]) -> None:
        self._draw, self._features = draw, features
        self._topics = {
            topic
            for topic, (tenths, feature) in _TOPICS.items()
            if (feature is None or feature in features) and self._chance(tenths)
        }
        self._nodes = range(self._one_of(2, 2, 3) if "nodes" in self._topics else 1)

    def world(self) -> World:
        pools = self._one_of(2, 2, 3) if self._topics & {"nodes", "pools"} else 1
        world = World(tuple(self._pool(one, pools) for one in range(pools)), more_nodes=tuple(self._nodes[1:]))
        for _ in range(self._one_of(1, 2, 3, 3, 3, 4) + ("deletions" in self._topics)):
            world = self._with_another_pod(world)
        return world

    def _with_another_pod(self, world: World) -> World:
        """Most pods would fit if they were alone. Only those compete for what others have booked."""
        for _ in range(self._one_of(1, 3, 3, 3)):
            larger = tidied(replace(world, pods=(*world.pods, self._pod(world.pods))))
            if Reference(larger).way_to_fit(larger.pods[-1]):
                break
        return larger

    def _pool(self, number: int, pools: int) -> Pool:
        counters = self._counters() if self._uses("counters", 9) else ()
        devices = self._one_of(1, 2, 2, 3, 3, 4) if pools == 1 else self._one_of(1, 1, 2, 2, 3 if pools == 2 else 0)
        is_second_driver = number > 0 and self._uses("pools", 4)
        return Pool(
            f"pool-{0 if is_second_driver else number}",
            tuple(self._device(f"dev-{index}", counters) for index in range(devices)),
            driver=NIC if is_second_driver else GPU,
            node=self._one_of(*self._nodes),
            node_selector=self._some_of(self._nodes) if self._uses("nodes", 3) else (),
            all_nodes=self._uses("nodes", 1),
            shared_counters=counters,
            slice_per_device=self._chance(2),
            incomplete=self._uses("updates", 4),
            outdated_slice=self._one_of(*self._nodes) if self._uses("updates", 3) else None,
        )

    def _counters(self) -> tuple[Counter, ...]:
        names = [("set-0", "memory"), ("set-0", "cores"), ("set-1", "memory")]
        return tuple(Counter(*name, self._amount(2, 2, 2, 3)) for name in names if name == names[0] or self._chance(2))

    def _device(self, name: str, counters: Sequence[Counter]) -> Device:
        attributes = [self._one_of(*_MODELS)] if self._uses("selectors", 9) else []
        if self._uses("constraints", 9):
            attributes.append(self._one_of(*(_ODD_NUMA_NODES if self._uses("edges", 4) else _NUMA_NODES)))
        capacities = [one for one, tenths in (("memory", 9), ("cores", 2)) if self._uses("capacity", tenths)]
        resources = [one for one, tenths in (("cpu", 7), ("memory", 3)) if self._uses("mappings", tenths)]
        consumed = [one for one in counters if self._chance(9)]
        return Device(
            name,
            tuple(attributes),
            capacity=tuple(map(self._capacity, capacities)),
            allow_multiple_allocations=self._uses("capacity", 7),
            consumes_counters=tuple(Counter(one.counter_set, one.name, self._amount(1, 1, 2, 2)) for one in consumed),
            taints=self._some_of(_TAINTS) if self._uses("taints", 4) else (),
            mappings=tuple(Mapping(one, self._of_resource(one)) for one in resources),
            per_device_nodes=self._some_of(self._nodes) if self._uses("per-device nodes", 5) else (),
        )

    def _capacity(self, name: str) -> Capacity:
        value = self._amount(2, 4, 4, 4, 5)
        return Capacity(name, value, self._one_of(*_POLICIES) if value >= 4 and self._chance(6) else None)

    def _pod(self, earlier: Sequence[Pod]) -> Pod:
        name, claims = f"pod-{len(earlier)}", [claim.name for pod in earlier for claim in pod.claims]
        shared = self._some_of(claims) if claims and self._uses("shared claims", 6) else ()
        has_resources = self._uses("resources", 7) or self._uses("mappings", 4)
        own = self._one_of(0, 1) if shared or has_resources else self._one_of(1, 1, 1, 1, 2)
        resources = self._some_of(("cpu", "cpu", "memory")) if has_resources else ()
        return Pod(
            name,
            tuple(self._claim(f"claim-{len(claims) + index}") for index in range(own)),
            shared,
            tuple(Amount(one, self._of_resource(one)) for one in resources),
            self._some_of([pod.name for pod in earlier]) if earlier and self._uses("deletions", 6) else (),
        )

    def _claim(self, name: str) -> Claim:
        how_many = self._one_of(1, 2, 2) if "constraints" in self._topics else self._one_of(1, 1, 1, 2)
        requests = [self._request(f"req-{index}") for index in range(how_many - self._uses("edges", 1))]
        names = list(dict.fromkeys(one for request in requests for one in (request.name, *request.named_choices())))

        def constraints(tenths: int) -> tuple[Constraint, ...]:
            attributes = ["numa"] * self._uses("constraints", tenths) + ["model"] * self._uses("constraints", 1)
            return tuple(
                Constraint(one, self._some_of(names) if names and self._chance(3) else ()) for one in attributes
            )

        distinct = constraints(4) if Feature.CONSUMABLE_CAPACITY in self._features else ()
        return Claim(name, tuple(requests), constraints(5), distinct)

    def _request(self, name: str) -> Request:
        is_list = self._uses("prioritized lists", 6)
        choices = [self._choice(f"sub-{index}") for index in range(self._one_of(1, 2, 2, 2, 3) if is_list else 1)]
        # As lists are used: a certain model, or else several devices. Otherwise the first choice would mostly do.
        if len(choices) > 1 and self._chance(5):
            choices[0] = replace(choices[0], selectors=(self._one_of(*_MODELS),))
            choices[-1] = replace(choices[-1], count=2, all=self._chance(6))
        return Request(name, tuple(choices), is_list)

    def _choice(self, name: str) -> Choice:
        capacities = [one for one, tenths in (("memory", 7), ("cores", 1)) if self._uses("capacity", tenths)]
        counts = (32, 33, LARGEST) if self._uses("edges", 1) else (2, 2, 2, 3)
        return Choice(
            name,
            count=self._one_of(*counts) if self._uses("count", 4) else 1,
            all=self._uses("all", 4),
            selectors=(self._one_of(*_MODELS),) if self._uses("selectors", 6) else (),
            capacity_requests=tuple(Amount(one, self._requested()) for one in capacities),
            qualified_names=self._uses("capacity", 1),
            tolerations=self._some_of(_TOLERATIONS) if self._uses("taints", 4) else (),
            admin_access=self._uses("admin access", 4),
        )

    def _requested(self) -> Decimal:
        return self._one_of(Decimal(-1), Decimal(LARGEST)) if self._uses("edges", 2) else self._amount(1, 1, 2, 2, 3, 5)

    def _amount(self, *usual: int) -> Decimal:
        edges = ("0", "0.5", "1.001", str(LARGEST - 1), str(LARGEST))
        return Decimal(self._one_of(*edges)) if self._uses("edges", 3) else Decimal(self._one_of(*usual))

    def _of_resource(self, name: str) -> Decimal:
        return Decimal(self._one_of("1", "1", "2", "2", "3", "4", "0.5")) * (GI if name == "memory" else 1)

    def _uses(self, topic: str, tenths: int) -> bool:
        return topic in self._topics and self._chance(tenths)

    def _chance(self, tenths: int) -> bool:
        return self._draw(strategies.integers(0, 9)) >= 10 - tenths

    def _one_of(self, *values: T) -> T:
        return values[self._draw(strategies.integers(0, len(values) - 1))]

    def _some_of(self, values: Sequence[T]) -> tuple[T, ...]:
        """One or two."""
        return tuple(dict.fromkeys(self._one_of(*values) for _ in range(self._one_of(1, 1, 2))))
