"""One case of a sweep over a call's steps: disturb one step, do what the kubelet would do next, and ask the oracles."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Literal, Protocol

from dra_conformance.driver_features import DriverFeature
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.loads import Load
from dra_conformance.explore.sweep import Case, Sweep
from dra_conformance.kube.waiting import Deadline, WaitTimeout, timeout_scale, wait_for
from dra_conformance.under_test.claim_ref import ClaimRef
from dra_conformance.under_test.subject import set_up
from dra_conformance.under_test.wire import PREPARE, UNPREPARE, Answer

LASTING_CALLS = 3
# A driver that does not make the next call wait for the stalled one has answered it by then.
_STALL_SECONDS = 0.3
_QUIET_SECONDS = 0.1
_SHORT_NAMES = {PREPARE: "prepare", UNPREPARE: "unprepare"}


class Injector(Protocol):
    """The tracer or the API proxy, with one fault."""

    def armed(self) -> AbstractContextManager[None]: ...

    def has_fired(self) -> bool: ...

    def steps_taken(self) -> int: ...

    def end_stall(self, after_seconds: float) -> None: ...


@dataclass(frozen=True)
class Disturbance:
    id: str
    words: str
    effect: Literal["error", "lasting error", "kill", "stall"]


@dataclass(frozen=True)
class CleanRun:
    """Whether the driver's files named the claim and the neighbour, after each call."""

    prepared: list[bool]
    unprepared: list[bool]
    # It has state files, and a new process knows from them what is held. If not, other checks say so.
    remembers: bool


def run_cleanly(expected: Expected, load: Load, watch: Callable[[str], AbstractContextManager[None]]) -> CleanRun:
    """`watch` is entered around each call."""
    wire = expected.subject.wire
    with set_up():
        claim = expected.new_claim(load.origin, load.configs)
        with watch(PREPARE):
            answer = wire.prepare_with_retries(claim)
        expected.add(claim, answer)
        prepared = expected.records(claim)
        with watch(UNPREPARE):
            expected.unprepare(claim)
        unprepared = expected.records(claim)
        expected.prepare(claim)
        expected.learn_what_holding_means(load.origin)
        remembers = expected.subject.has(DriverFeature.STATE_FILES) and _remembers(expected, load, claim)
        expected.unprepare(claim)
        expected.assert_neighbour_is_known()
        expected.assert_at_rest()
    return CleanRun(prepared, unprepared, remembers)


def _remembers(expected: Expected, load: Load, claim: ClaimRef) -> bool:
    expected.subject.restart(kill=True)
    try:
        expected.assert_whole()
        expected.assert_held(claim, load.origin)
    except AssertionError:
        expected.unprepare_probes()
        return False
    return True


def revive_if_exited(sweep: Sweep) -> None:
    """To give up and exit is a fair answer to a fault, since whatever runs the driver starts it again."""
    installation = sweep.subject.installation
    if not installation.is_running():
        if installation.has_crashed():
            installation.assert_survived()
        sweep.note("After some of the faults the driver exits, and has to be started again.")
        installation.come_back()


@dataclass(frozen=True)
class CallCase:
    sweep: Sweep
    expected: Expected
    load: Load
    clean: CleanRun
    method: str
    disturbance: Disturbance
    injector: Injector
    # The call that follows one that failed.
    follow_up: str

    def at(self, number: int, of: int, step: str) -> Case:
        then = "retried" if self.follow_up == self.method else "unprepared"
        return Case(
            ",".join([self.load.id, _SHORT_NAMES[self.method], str(number), self.disturbance.id, then]),
            f"{self.disturbance.words} {step}, step {number} of {of} in {self.method}, {self.load.words}; then {then}",
            self._play,
        )

    def _play(self) -> bool:
        expected, wire = self.expected, self.expected.subject.wire
        claim = expected.new_claim(self.load.origin, self.load.configs)
        if self.method == UNPREPARE:
            expected.prepare(claim)
            expected.discard(claim)
        with self.injector.armed():
            method, answer = self._call(claim)
            fired = self.injector.has_fired()
        assert not answer.timed_out, f"{method} hangs.\n{answer}"
        if fired and self.disturbance.effect == "kill":
            expected.subject.disruptions.come_back()
        else:
            revive_if_exited(self.sweep)
        # It may have kept in memory what it could not write.
        is_doubtful = fired and not answer.errors and self.disturbance.effect in ("error", "lasting error")
        expected.assert_whole()
        # A success is never repeated, since that might mend what it left undone.
        if answer.errors:
            method = self.follow_up
            answer = (wire.prepare_with_retries if method == PREPARE else wire.unprepare_with_retries)(claim)
        if method == PREPARE:
            self._assert_prepared(claim, answer, is_doubtful=is_doubtful)
            is_doubtful = False
        self._assert_unprepared(claim, is_doubtful=is_doubtful)
        return fired

    def _call(self, claim: ClaimRef) -> tuple[str, Answer]:
        """The last call that was made while the fault was armed."""
        wire, effect = self.expected.subject.wire, self.disturbance.effect
        answers: list[Answer] = []

        def has_reached_the_step() -> bool:
            answers.append(wire.call(self.method, claim, give_up_at_stall=effect == "stall"))
            return not answers[-1].refuses(claim) or self.injector.has_fired()

        # A driver with a cache may have yet to see the claim.
        with suppress(WaitTimeout):
            wait_for(f"{self.method} to reach the step", has_reached_the_step, deadline=Deadline.SETTLE)
        answer = answers[-1]
        if effect == "stall" and self.injector.has_fired():
            return self._overtake_stall(claim, answer)
        for _ in range(LASTING_CALLS - 1 if effect == "lasting error" else 0):
            answer = wire.call(self.method, claim) if answer.refuses(claim) else answer
        return self.method, answer

    def _overtake_stall(self, claim: ClaimRef, answer: Answer) -> tuple[str, Answer]:
        seconds, method = _STALL_SECONDS * timeout_scale(), self.follow_up if answer.errors else self.method
        self.injector.end_stall(seconds)
        ends_at = time.monotonic() + seconds
        if answer.errors:
            answer = self.expected.subject.wire.call(method, claim)
        time.sleep(max(0, ends_at - time.monotonic()))
        taken, until = -1, time.monotonic() + Deadline.SETTLE.seconds
        while taken != (taken := self.injector.steps_taken()) and time.monotonic() < until:
            time.sleep(_QUIET_SECONDS)
        return method, answer

    def _assert_prepared(self, claim: ClaimRef, answer: Answer, *, is_doubtful: bool) -> None:
        expected = self.expected
        expected.add(claim, answer)
        if self._restarted(is_doubtful or expected.records(claim) != self.clean.prepared):
            with _after_restart():
                expected.assert_whole()
                expected.assert_held(claim, self.load.origin)
                expected.unprepare(claim)
                expected.assert_at_rest()
                expected.assert_neighbour_is_known()
        else:
            expected.assert_held(claim, self.load.origin)
            expected.unprepare(claim)

    def _assert_unprepared(self, claim: ClaimRef, *, is_doubtful: bool) -> None:
        expected = self.expected
        if self._restarted(is_doubtful or expected.records(claim) != self.clean.unprepared):
            with _after_restart():
                expected.assert_at_rest()
                expected.assert_neighbour_is_known()
        else:
            expected.assert_at_rest()

    def _restarted(self, is_doubtful: bool) -> bool:
        """A checkpoint that is wrong does its harm in the next process."""
        if restarts := is_doubtful and self.clean.remembers:
            with _after_restart():
                self.expected.subject.restart(kill=True)
        return restarts


@contextmanager
def _after_restart() -> Iterator[None]:
    try:
        yield
    except AssertionError as error:
        raise AssertionError(f"After a restart: {error}") from None


def follow_ups(method: str) -> list[str]:
    """The kubelet gives a prepare up when the pod is deleted, and never an unprepare."""
    return [PREPARE, UNPREPARE] if method == PREPARE else [UNPREPARE]
