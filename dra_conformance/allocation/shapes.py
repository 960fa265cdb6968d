"""How a known gap is recognised: by the rule that it breaks, and the fields that are left once a world is shrunk."""

from collections.abc import Callable
from dataclasses import dataclass

from dra_conformance.allocation.rules import Rule, Violation
from dra_conformance.allocation.shrink import fields_of
from dra_conformance.allocation.world import World
from dra_conformance.catalogue.needs import Feature

_FEATURE_OF_FIELD = {
    "first_available": Feature.PRIORITIZED_LIST,
    "admin_access": Feature.ADMIN_ACCESS,
    "taints": Feature.DEVICE_TAINTS,
    "shared_counters": Feature.PARTITIONABLE_DEVICES,
    "per_device_nodes": Feature.PARTITIONABLE_DEVICES,
    "allow_multiple_allocations": Feature.CONSUMABLE_CAPACITY,
    "capacity_requests": Feature.CONSUMABLE_CAPACITY,
    "distinct_attribute": Feature.CONSUMABLE_CAPACITY,
    "mappings": Feature.NODE_ALLOCATABLE,
}


@dataclass(frozen=True)
class Shape:
    # Its id in clusters/versions.yaml.
    gap: str
    # Shows it each time. A scheduler that passes this world is not excused the gap in any other.
    example: World
    # The example breaks the first.
    rules: tuple[Rule, ...]
    # No world shows it without one of these. The search goes on with them taken out.
    dropped: tuple[str, ...]
    # Nor without all of these.
    beside: tuple[str, ...] = ()
    # A part of what is seen, or of what the scheduler says.
    words: str = ""
    # It is in the code of this feature, though its example has no field of it.
    in_code_of: Feature | None = None
    # For a gap that can break any rule, or a crash that so many worlds would meet that restarts would fill the run.
    is_avoided_in: Callable[[World], bool] | None = None

    @property
    def needs(self) -> set[Feature]:
        return set(filter(None, [self.in_code_of, *map(_FEATURE_OF_FIELD.get, fields_of(self.example))]))

    def matches(self, world: World, violation: Violation) -> bool:
        fields = fields_of(world)
        has_fields = not fields.isdisjoint(self.dropped) and fields.issuperset(self.beside)
        has_fields &= not self.is_avoided_in or self.is_avoided_in(world)
        # A crash ends all the worlds that are played, so only its words tell.
        return (
            (has_fields or violation.rule == Rule.NO_CRASH)
            and violation.rule in self.rules
            and self.words in str(violation)
        )
