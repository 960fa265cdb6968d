"""Hundreds of claims one after the other, and a while with none."""

import statistics
import time
from contextlib import suppress
from typing import Protocol

from msgspec.structs import replace

from dra_conformance.driver.calls.wire import PREPARE, UNPREPARE
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.subject import Subject
from dra_conformance.explore import growth
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.sweep import Tally
from dra_conformance.verdict.observation import CaseIds
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline, timeout_scale
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from node_agent.protocol import Usage

_CYCLES_PER_ROUND, _SLOW_FACTOR = 40, 10
# The agent closes each connection half a second after its call.
_LINGER_SECONDS = 0.7
# Longer than the 30 s by which the Go helper delays its answer to a change, also to one of its own.
_IDLE_SECONDS = 35
_REWRITES = 3


class Gauge(Protocol):
    def __call__(self, name: str, value: float, unit: str = "") -> None: ...


class Soak:
    """The `dra_soak` fixture: looks for what shows only with time."""

    def __init__(self, subject: Subject, measure: Gauge, tally: Tally, *, slow: bool) -> None:
        self._subject, self._measure, self._tally = subject, measure, tally
        self._factor = _SLOW_FACTOR if slow else 1
        self._required: tuple[str, ...] = ()
        self._latencies: dict[str, list[float]] = {PREPARE: [], UNPREPARE: []}

    def leaks(self) -> list[str]:
        """Each cycle prepares and unprepares a new claim. The first round warms the driver up."""
        expected = Expected(self._subject)
        origin = expected.held_origins()[0]
        expected.begin()
        cycles = _CYCLES_PER_ROUND * self._factor
        self._required = tuple(f"cycle-{number + 1}" for number in range(cycles * (1 + growth.ROUNDS)))
        self._round(expected, origin, cycles)
        samples = [self._usage()]
        # What looks like a leak gets as many rounds again to level off.
        while len(samples) <= growth.ROUNDS or (len(samples) <= 2 * growth.ROUNDS and growth.leaks(samples, cycles)):
            self._round(expected, origin, cycles)
            samples.append(self._usage())
        self._report()
        if (found := growth.leaks(samples, cycles)) and not self._is_given_back(samples, cycles):
            return [f"After each round of {cycles} cycles, its {line}" for line in found]
        expected.assert_at_rest()
        expected.end()
        return []

    def rewrites_while_idle(self) -> list[float]:
        """When its slices were written, in seconds. Empty if they came to rest."""
        inventory, quiet = self._subject.inventory, _IDLE_SECONDS * self._factor * timeout_scale()
        inventory.wait_until_quiet()
        began, versions, moments = time.monotonic(), inventory.versions(), [0.0]
        while len(moments) <= _REWRITES:
            time.sleep(Deadline.SETTLE.seconds)
            if versions != (versions := inventory.versions()):
                moments.append(round(time.monotonic() - began))
            elif time.monotonic() - began - moments[-1] > quiet:
                self._measure("idle for", quiet, "s")
                return []
        return moments[1:]

    def _round(self, expected: Expected, origin: ClaimRef, cycles: int) -> None:
        wire = self._subject.wire
        with journal.condensed("steps", "A round of cycles"):
            for _ in range(cycles):
                self._count_cycles()
                claim = expected.new_claim(origin)
                answer = wire.prepare_with_retries(claim)
                expected.add(claim, answer)
                expected.discard(claim)
                self._latencies[PREPARE].append(answer.seconds)
                self._latencies[UNPREPARE].append(wire.unprepare_with_retries(claim).seconds)
            # A driver may cache the claims that exist. But the scheduler takes a deleted claim's device for free.
            if self._subject.has_node_to_itself:
                expected.delete_claims()
        self._count_cycles()

    def _count_cycles(self) -> None:
        self._tally.cases = CaseIds(self._required, self._required[: len(self._latencies[UNPREPARE])])

    def _is_given_back(self, samples: list[Usage], cycles: int) -> bool:
        with suppress(WaitTimeout):
            return wait_for(
                "what has grown to be given back",
                lambda: not growth.leaks([*samples[:-1], self._usage()], cycles),
                deadline=Deadline.DRIVER_REACTION,
            )
        return False

    def _usage(self) -> Usage:
        subject = self._subject
        time.sleep(_LINGER_SECONDS)
        subject.assert_survived()
        usage = subject.state.usage(subject.registration.pid)
        subject.require(usage, "the agent cannot see the driver's process")
        assert usage is not None
        if subject.registration.pid in subject.go_programs.watch():
            self._tally.note("Memory was not judged, since that of the race detector grows by itself.")
            return replace(usage, memory=0)
        return usage

    def _report(self) -> None:
        self._measure("cycles", len(self._latencies[PREPARE]))
        for method, seconds in self._latencies.items():
            self._measure(f"{method}, median", round(1000 * statistics.median(seconds), 1), "ms")
            percentiles = statistics.quantiles(seconds, n=100, method="inclusive")
            self._measure(f"{method}, 99th percentile", round(1000 * percentiles[-1], 1), "ms")
