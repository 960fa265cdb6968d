"""Compares what two ways of preparing a claim give, less all that differs when one of them is repeated."""

from collections.abc import Callable
from typing import NamedTuple

from dra_conformance.driver.devices.facts import Fact, Facts, listed
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import passing_of, wait_for

# How often a difference must show again before it counts.
_CONFIRMATIONS = 3


class Look(NamedTuple):
    """One claim, while it was prepared."""

    facts: Facts = frozenset()
    refusal: str | None = None
    # The refusal is that of an admission webhook, which shows nothing of what the plugin reads.
    is_denied: bool = False


class Samples:
    """Looks at claims that are all made in one way. A timestamp or a token is in no two of them."""

    def __init__(self, first: Look, repeat: Callable[[], Facts]) -> None:
        self.refusal, self.is_denied, self._repeat = first.refusal, first.is_denied, repeat
        self.always = self.ever = first.facts

    def again(self) -> None:
        facts = self._repeat()
        self.always, self.ever = self.always & facts, self.ever | facts


class Difference(NamedTuple):
    lacking: Facts
    extra: Facts

    def __bool__(self) -> bool:
        return bool(self.lacking or self.extra)

    def __str__(self) -> str:
        return f"\n  Lacking: {listed(self.lacking)}\n  Extra: {listed(self.extra)}"

    def only(self, counts: Callable[[Fact], object]) -> "Difference":
        return Difference(frozenset(filter(counts, self.lacking)), frozenset(filter(counts, self.extra)))


def difference(wanted: Samples, seen: Samples) -> Difference:
    return Difference(wanted.always - seen.ever, seen.always - wanted.ever)


def confirmed(find: Callable[[], Difference], *repeated: Samples) -> Difference:
    """What is left of a difference once the claims have been prepared several times more. Most find none at once."""
    for remaining in reversed(range(_CONFIRMATIONS)):
        if not find():
            break
        if not remaining:
            _let_clocks_move()
        for samples in repeated:
            samples.again()
    return find()


def _let_clocks_move() -> None:
    wait_for("whatever changes by itself to change", passing_of(Deadline.SETTLE.seconds).fired)


def effect_of(configured: Samples, plain: Samples) -> Difference:
    """`plain` was first looked at before `configured`, so that a slow clock differs within one of the two."""
    for samples in (configured, plain):
        if difference(plain, configured):
            samples.again()
    return difference(plain, configured)
