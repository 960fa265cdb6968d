"""Waits and holds. A time-out says what was awaited and what was last seen."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Generic, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_not_result

from dra_conformance.errors import HarnessError
from dra_conformance.failures import Failure
from dra_conformance.text import shown
from dra_conformance.waiting import journal, observer
from dra_conformance.waiting.deadlines import Deadline

T = TypeVar("T")

# A wait that has lasted this long asks whether its outcome still matters.
_LONG_WAIT_SECONDS = 5
_in_long_waits: ContextVar[Callable[[], None] | None] = ContextVar("in_long_waits", default=None)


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
    _in_long_waits.set(look)
    try:
        yield
    finally:
        _in_long_waits.set(None)


@contextmanager
def not_counted() -> Iterator[None]:
    """The block takes no time from the waits that it runs within."""
    began = time.monotonic()
    try:
        yield
    finally:
        _clock.seconds_not_counted += time.monotonic() - began


def _poll(done: Callable[[], bool], deadline: Deadline, longest_pause: float, sleep: Callable[[float], None]) -> bool:
    give_up = _clock.now() + deadline.seconds

    def pause(state: RetryCallState) -> float:
        waited = state.seconds_since_start or 0
        if waited > _LONG_WAIT_SECONDS and (look := _in_long_waits.get()):
            _in_long_waits.set(None)
            look()
            _in_long_waits.set(look)
        # Polling costs CPU that the cluster needs, so the longer a wait has lasted, the less often it polls.
        return min(0.04 + waited / 5, longest_pause)

    return Retrying(
        retry=retry_if_not_result(bool),
        stop=lambda _: _clock.now() >= give_up,
        wait=pause,
        sleep=sleep,
        retry_error_callback=lambda _: False,
    )(done)


class _Window(Generic[T]):
    """Observes until `ends` agrees with what is seen, the signal fires, or time runs out."""

    def __init__(
        self, observe: Callable[[], T], ends: Callable[[T], object], signal: Signal | None, *, each_state: bool
    ) -> None:
        self._observe, self._ends, self._signal = observe, ends, signal
        self._observer = observer.Observer(each_state=each_state)
        self.seen: T
        self.ended = self.signalled = False

    def run(self, deadline: Deadline, longest_pause: float) -> None:
        __tracebackhide__ = True
        # A wait within another's `observe` takes time, so that one's source may be out of date afterwards.
        observer.note_request()
        with closing(self._observer), observer.unobserved():
            if not _poll(self._is_over, deadline, longest_pause, self._observer.pause) and self._observer.feed:
                self._is_over(catch_up=True)

    def _is_over(self, *, catch_up: bool = False) -> bool:
        __tracebackhide__ = True
        # The signal is read first, so that the last observation is made after it.
        self.signalled = self._signal is not None and self._signal.fired()
        for seen, ended in self._observer.observations(self._judge, catch_up=catch_up or self.signalled):
            self.seen, self.ended = seen, ended
            if ended:
                break
        return self.ended or self.signalled

    def _judge(self) -> tuple[T, bool]:
        __tracebackhide__ = True
        seen = self._observe()
        return seen, bool(self._ends(seen))


def wait_for(
    what: str,
    observe: Callable[[], T],
    accept: Callable[[T], object] = bool,
    deadline: Deadline | None = None,
    *,
    describe: Callable[[T], str] = shown,
    before: Signal | None = None,
    however_brief: bool = False,
) -> T:
    """Observe until `accept` agrees, and return what was seen.

    With `before`, the signal ends the wait, and the longer of its deadline and `deadline` holds.
    `however_brief` is for something that need only happen: the wait then sees each state as `hold` does, and ends at
    once. Without it, a state that is right only on the way to a wrong one is rarely seen, and so does not pass.
    """
    __tracebackhide__ = True
    given = filter(None, [deadline, before.deadline if before else None])
    deadline = max(given, key=lambda one: one.value[0], default=Deadline.REACTION)
    window = _Window(observe, accept, before, each_state=however_brief)
    with journal.during("steps", f"Wait for {what}"):
        window.run(deadline, longest_pause=0.8)
        if window.ended:
            return window.seen
        last = f"Last seen: {describe(window.seen)}"
        if before is None:
            raise WaitTimeout(f"Waited {deadline} for {what}.\n{last}")
        if window.signalled:
            raise WaitTimeout(f"Expected {what} before {before.description}.\n{last}")
        raise NoSignal(f"Waited {deadline} for {what}, or {before.description}.\n{last}")


def hold(
    what: str,
    observe: Callable[[], T],
    accept: Callable[[T], object] = bool,
    *,
    until: Signal,
    describe: Callable[[T], str] = shown,
) -> T:
    """Assert that `accept` agrees with all that is observed, up to a last observation after the signal.

    An `observe` that reads one object or one list from the API server sees each of its states, however short-lived.
    """
    __tracebackhide__ = True
    window = _Window(observe, lambda seen: not accept(seen), until, each_state=True)
    with journal.during("steps", f"Expect {what} until {until.description}"):
        window.run(until.deadline, longest_pause=0.35)
        if window.ended:
            raise AssertionError(f"Expected {what} until {until.description}.\nSeen: {describe(window.seen)}")
        if window.signalled:
            return window.seen
        raise NoSignal(f"Waited {until.deadline} until {until.description}.\nLast seen: {describe(window.seen)}")


@contextmanager
def harness_duty() -> Iterator[None]:
    """A time-out in here is the harness's or the environment's fault, and no verdict on what is under test."""
    try:
        yield
    except (WaitTimeout, NoSignal) as timeout:
        raise HarnessError(str(timeout)) from timeout
