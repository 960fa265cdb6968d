"""Polls with named deadlines. A time-out says what was awaited and what was last seen."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_not_result

from dra_conformance.errors import HarnessError
from dra_conformance.failures import Failure
from dra_conformance.text import shown
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline

T = TypeVar("T")

# A wait that has lasted this long asks whether its outcome still matters.
_LONG_WAIT_SECONDS = 5
_in_long_waits: list[Callable[[], None]] = []


class _Clock(threading.local):
    seconds_not_counted = 0.0

    def now(self) -> float:
        return time.monotonic() - self.seconds_not_counted


_clock = _Clock()


class WaitTimeout(Failure):
    """What was awaited did not happen."""


class NoSignal(Failure):
    """The signal that closes a window never came, so the window proves nothing."""


@dataclass(frozen=True)
class Signal:
    """A real happening that closes a window of observation, such as three more retries."""

    description: str
    fired: Callable[[], bool]
    deadline: Deadline = Deadline.REACTION


def passing_of(seconds: float) -> Signal:
    """For a driver's work in the background, of which no event tells."""
    until = time.monotonic() + seconds
    return Signal(f"{seconds:.1f} s have passed", lambda: time.monotonic() >= until, Deadline.REPUBLISH)


@contextmanager
def during_long_waits(look: Callable[[], None]) -> Iterator[None]:
    """`look` ends a wait by raising. It is then not called again, so that what cleans up after it can wait."""
    _in_long_waits.append(look)
    try:
        yield
    finally:
        _in_long_waits.clear()


@contextmanager
def not_counted() -> Iterator[None]:
    """The block takes no time from the waits that it runs within."""
    began = time.monotonic()
    try:
        yield
    finally:
        _clock.seconds_not_counted += time.monotonic() - began


def _poll(done: Callable[[], bool], deadline: Deadline, longest_pause: float) -> bool:
    give_up = _clock.now() + deadline.seconds

    def pause(state: RetryCallState) -> float:
        waited = state.seconds_since_start or 0
        if waited > _LONG_WAIT_SECONDS and _in_long_waits:
            look = _in_long_waits.pop()
            look()
            _in_long_waits.append(look)
        # Looking costs CPU that the cluster needs, so the longer a wait has lasted, the less often it looks.
        return min(0.04 + waited / 5, longest_pause)

    return Retrying(
        retry=retry_if_not_result(bool),
        stop=lambda _: _clock.now() >= give_up,
        wait=pause,
        retry_error_callback=lambda _: False,
    )(done)


def wait_for(
    what: str,
    observe: Callable[[], T],
    accept: Callable[[T], object] = bool,
    deadline: Deadline | None = None,
    *,
    describe: Callable[[T], str] = shown,
    before: Signal | None = None,
) -> T:
    """Observe until `accept` agrees, and return what was seen.

    With `before`, the signal ends the wait, and the longer of its deadline and `deadline` holds.
    """
    __tracebackhide__ = True
    given = filter(None, [deadline, before.deadline if before else None])
    deadline = max(given, key=lambda one: one.value[0], default=Deadline.REACTION)
    seen: list[T] = []

    def done() -> bool:
        # The signal is read first, so that the last look is taken after it.
        signalled = before is not None and before.fired()
        seen[:] = [observe()]
        if accept(seen[0]):
            return True
        if before and signalled:
            raise WaitTimeout(f"Expected {what} before {before.description}.\nLast seen: {describe(seen[0])}")
        return False

    with journal.during("steps", f"Wait for {what}"):
        if _poll(done, deadline, longest_pause=0.8):
            return seen[0]
        if before:
            raise NoSignal(f"Waited {deadline} for {what}, or {before.description}.\nLast seen: {describe(seen[0])}")
        raise WaitTimeout(f"Waited {deadline} for {what}.\nLast seen: {describe(seen[0])}")


def hold(
    what: str,
    observe: Callable[[], T],
    accept: Callable[[T], object] = bool,
    *,
    until: Signal,
    describe: Callable[[T], str] = shown,
) -> T:
    """Assert that `accept` agrees at every look, the last of them after the signal."""
    __tracebackhide__ = True
    seen: list[T] = []

    def done() -> bool:
        signalled = until.fired()
        seen[:] = [observe()]
        if not accept(seen[0]):
            raise AssertionError(f"Expected {what} until {until.description}.\nSeen: {describe(seen[0])}")
        return signalled

    with journal.during("steps", f"Expect {what} until {until.description}"):
        if _poll(done, until.deadline, longest_pause=0.35):
            return seen[0]
        raise NoSignal(f"Waited {until.deadline} until {until.description}.\nLast seen: {describe(seen[0])}")


@contextmanager
def harness_duty() -> Iterator[None]:
    """A time-out in here is the harness's or the environment's fault, and no verdict on what is under test."""
    try:
        yield
    except (WaitTimeout, NoSignal) as timeout:
        raise HarnessError(str(timeout)) from timeout
