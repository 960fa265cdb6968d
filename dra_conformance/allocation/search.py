"""Plays world after world, shrinks each new failure, and goes on past those that it knows."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Protocol

from dra_conformance.allocation.rules import Rule, Violation
from dra_conformance.allocation.shapes import Shape
from dra_conformance.allocation.shrink import fields_of, shrink, without
from dra_conformance.allocation.world import World
from dra_conformance.waiting.deadlines import Deadline

MOST_FINDINGS = 10
REPLAYS = 6
_AT_A_TIME = 128
# The scheduler picks among equal nodes and pools at random, so a world that fails may not do so each time.
_TRIES = 3


class Play(Protocol):
    def __call__(
        self, worlds: Sequence[World], *, alone: bool = ..., retry: Deadline = ...
    ) -> list[Violation | None]: ...


@dataclass(frozen=True)
class Finding:
    # Of the world that it was shrunk from, from 1. The example of a known gap has 0.
    number: int
    world: World
    violation: Violation
    # How many of its replays failed.
    recurrences: int

    def explains(self, world: World, violation: Violation) -> bool:
        return violation.is_like(self.violation) and (
            violation.is_own_words or fields_of(world) >= fields_of(self.world)
        )


@dataclass
class Search:
    play: Play
    # Of the gaps that this scheduler has.
    known: Sequence[Shape]
    on_finding: Callable[[Finding], None]
    findings: list[Finding] = field(default_factory=list)
    played: int = 0
    # By known gap, the numbers of the worlds that failed in its way.
    met: dict[str, list[int]] = field(default_factory=dict)
    # What did not come back in replays, of rules that the scheduler may break briefly.
    passing: list[Violation] = field(default_factory=list)

    def run(self, numbered: Iterator[tuple[int, World]]) -> None:
        again: list[tuple[int, World]] = []
        while len(self.findings) < MOST_FINDINGS and (taken := list(islice(chain(again, numbered), _AT_A_TIME))):
            batch = [(number, self._defused(world)) for number, world in taken]
            self.played, again = max(self.played, batch[-1][0]), []
            for (number, world), violation in zip(batch, self.play([world for _, world in batch]), strict=True):
                if violation and (rest := self._past(number, world, violation)) != world:
                    again.append((number, rest))

    def _defused(self, world: World) -> World:
        for shape in self.known:
            if shape.is_avoided_in and shape.is_avoided_in(world):
                world = without(world, shape.dropped)
        return world

    def _past(self, number: int, world: World, violation: Violation) -> World:
        """The world without what may have made it fail. If something else did, it fails again."""
        if shape := self._shape_met(number, world, violation):
            return without(world, shape.dropped)
        finding = next((one for one in self.findings if one.explains(world, violation)), None)
        if not finding and len(self.findings) < MOST_FINDINGS and (finding := self._shrunk(number, world, violation)):
            if shape := self._shape_met(number, finding.world, finding.violation):
                return without(world, shape.dropped)
            self.findings.append(finding)
            self.on_finding(finding)
        return without(world, fields_of(finding.world)) if finding else world

    def _shape_met(self, number: int, world: World, violation: Violation) -> Shape | None:
        if shape := next((one for one in self.known if one.matches(world, violation)), None):
            self.met.setdefault(shape.gap, []).append(number)
        return shape

    def _shrunk(self, number: int, drawn: World, violation: Violation) -> Finding | None:
        seen = {drawn: violation}
        until = time.monotonic() + Deadline.SHRINK.seconds

        def fail(worlds: Sequence[World], tries: int, retry: Deadline = Deadline.SETTLE) -> list[bool]:
            failing: set[World] = set()
            for _ in range(tries):
                rest = [one for one in worlds if one not in failing]
                played = self.play(rest, alone=violation.rule.is_judged_alone, retry=retry)
                for one, found in zip(rest, played, strict=True):
                    if found and found.is_like(violation):
                        failing.add(one)
                        seen[one] = found
            return [one in failing for one in worlds]

        def shrunk(start: World, tries: int) -> tuple[World, int]:
            small = shrink(start, lambda worlds: fail(worlds, tries if time.monotonic() < until else 0))
            return small, sum(fail([small], 1)[0] for _ in range(REPLAYS))

        # Only a long wait shows that a pod is not tried again. Shrinking makes do with short ones.
        is_slow = violation.rule == Rule.REQUEUED
        world, recurrences = drawn, 0
        if fail([drawn], 1 if is_slow else REPLAYS, Deadline.REACTION) == [True]:
            world, recurrences = shrunk(drawn, 1)
            if recurrences < REPLAYS:
                world, recurrences = shrunk(world, _TRIES)
            if is_slow and fail([world], 1, Deadline.REACTION) == [False]:
                world, recurrences = drawn, sum(fail([drawn], 1, Deadline.REACTION)[0] for _ in range(REPLAYS))
        if recurrences < 2 and violation.rule.may_be_broken_briefly:
            self.passing.append(violation)
            return None
        return Finding(number, world, seen[world], recurrences)
