"""What the scheduler is held to, and what was seen of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum


class Rule(StrEnum):
    DEVICE_ONCE = "A device is allocated once, unless it allows multiple allocations"
    COUNTERS = "Allocated devices consume no more of a counter than its set has"
    CAPACITY = "The shares of a device consume no more than its capacity"
    NODE_RESOURCES = "Pods and their claims book no more CPU or memory than a node has"
    COUNT = "Each request gets as many devices as it asks for"
    ALL = "allocationMode: All gets every matching device of complete pools"
    MATCHES = "An allocated device is in its pool's newest generation, and matches the request"
    TAINTS = "An allocated device has no taint that the request does not tolerate"
    CONSTRAINTS = "Allocated devices meet the claim's constraints"
    SHARE = "A share has an ID of its own, and consumes what the request and the policy say"
    ADMIN_ACCESS = "An allocation has adminAccess if its request has, and only then"
    NODE_ACCESS = "A claim is available, and its pod runs, only on nodes that have access to its devices"
    RESERVED = "A scheduled pod's claims are allocated and reserved for it, and keep their devices"
    FIRST_AVAILABLE = "A subrequest is used only if no earlier one can be"
    FITS = "A pod that fits is scheduled"
    REQUEUED = "A pending pod is tried again when room is freed"
    DEALLOCATED = "A claim is deallocated when its last pod is gone"
    ANSWERS = "The scheduler tries each pod"
    NO_ERROR = "The scheduler reports no error for valid objects"
    NO_CRASH = "The scheduler does not crash"

    @property
    def may_be_broken_briefly(self) -> bool:
        """The scheduler works from caches, and tries again. Only what comes back in a replay is its fault."""
        return self in (Rule.FIRST_AVAILABLE, Rule.FITS, Rule.REQUEUED, Rule.NO_ERROR)

    @property
    def is_judged_alone(self) -> bool:
        """A crash ends other worlds too, and other worlds make the scheduler try a pending pod again."""
        return self in (Rule.NO_CRASH, Rule.REQUEUED)


@dataclass(frozen=True)
class Violation:
    rule: Rule
    seen: str
    # In the scheduler's own words: its error, or its panic.
    said: str = ""

    @property
    def is_own_words(self) -> bool:
        """Whether `said` tells it from other violations of its rule."""
        return self.rule in (Rule.NO_ERROR, Rule.NO_CRASH)

    def is_like(self, other: "Violation") -> bool:
        """The same rule, and for an error or a panic the same words, names and numbers aside."""
        words = {re.sub(r"\S*\d\S*", "", one.said) for one in (self, other)}
        return self.rule == other.rule and (not self.is_own_words or len(words) == 1)

    def __str__(self) -> str:
        return f"{self.seen}\n{self.said}".strip()


@dataclass(frozen=True)
class Result:
    """An entry of a claim's status.allocation.devices.results."""

    request: str
    # As driver/pool/device.
    device: str
    admin_access: bool = False
    consumed_capacity: Mapping[str, Decimal] = field(default_factory=dict)
    share_id: str | None = None


@dataclass(frozen=True)
class Allocation:
    results: tuple[Result, ...]
    # Those of the world that its node selector matches.
    nodes: frozenset[int]
    reserved_for: frozenset[str]


@dataclass(frozen=True)
class Decision:
    """What the scheduler made of a pod: a node, or the reason and the message of its PodScheduled condition."""

    node: int | None = None
    # Those of a scheduled pod, by claim.
    allocations: Mapping[str, Allocation] = field(default_factory=dict)
    reason: str = ""
    message: str = ""
