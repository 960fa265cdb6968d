"""Calls a wait's `observe`: for each change of what it reads, where a watch can tell of them, and by polling otherwise.

A watch serves an `observe` that reads one object or one list, and nothing else. With a second source, a replayed state
of the first could be seen beside a later state of the second, which is something that never was.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Protocol, TypeVar, cast

from dra_conformance.errors import HarnessError

T = TypeVar("T")

# A watch that has gone silent looks like one with nothing to tell.
_RESYNC_SECONDS = 5


class Source(Protocol):
    def start_watch(self) -> None: ...

    def wait_for_change(self, seconds: float) -> None: ...

    def replay(self, *, catch_up: bool) -> Iterator[None]:
        """Yields after each change that has arrived or, with `catch_up`, that has happened."""

    def close(self) -> None: ...


S = TypeVar("S", bound=Source)


class Observer:
    def __init__(self, *, each_state: bool) -> None:
        """Without `each_state`, a watch only saves requests: `observe` sees the latest state at a poll's pace."""
        self._each_state = each_state
        self._source: Source | None = None
        self._key: Hashable = None
        self._polls = False
        self._caught_up_at = time.monotonic()

    @property
    def feed(self) -> Source | None:
        """The source that serves the wait, unless it polls."""
        return None if self._polls else self._source

    def observations(self, observe: Callable[[], T], *, catch_up: bool) -> Iterator[T]:
        """At least one. With `catch_up`, the last is of the present."""
        if feed := self.feed:
            if catch_up := catch_up or time.monotonic() - self._caught_up_at > _RESYNC_SECONDS:
                self._caught_up_at = time.monotonic()
            for _ in self._states(feed, catch_up):
                seen = self._call(observe)
                if self._polls:
                    break
                yield seen
            if not self._polls:
                return
        yield self._call(observe)

    def pause(self, seconds: float) -> None:
        if feed := self.feed:
            feed.start_watch()
            (feed.wait_for_change if self._each_state else time.sleep)(seconds)
        else:
            self.close()
            time.sleep(seconds)

    def close(self) -> None:
        if self._source:
            self._source.close()

    def source_for(self, key: Hashable, open_source: Callable[[], S]) -> S | None:
        if not (self._polls or self._source):
            # The plain request that follows meets the same trouble, and reports it.
            with suppress(HarnessError), unobserved():
                self._source, self._key = open_source(), key
        self._polls |= key != self._key
        return cast(S | None, self.feed)

    def poll_from_now_on(self) -> None:
        self._polls = True

    def _states(self, source: Source, catch_up: bool) -> Iterator[None]:
        """With no change there is still one: `observe` may also depend on the time."""
        observed = False
        try:
            for _ in source.replay(catch_up=catch_up):
                if self._each_state:
                    observed = True
                    yield
        except HarnessError:
            self.poll_from_now_on()
            return
        if not observed:
            yield

    def _call(self, observe: Callable[[], T]) -> T:
        __tracebackhide__ = True
        with _as_current(self):
            return observe()


_current: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def _as_current(observer: Observer | None) -> Iterator[None]:
    token = _current.set(observer)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def unobserved() -> Iterator[None]:
    """For what an `observe` does on the side, such as forcing a pod sync. Its requests go to the API server."""
    with _as_current(None):
        yield


def watched(key: Hashable, open_source: Callable[[], S]) -> S | None:
    """What answers this read in place of a request, if a wait makes it and a watch can serve that wait."""
    return observer.source_for(key, open_source) if (observer := _current.get()) else None


def note_request() -> None:
    """Every client calls this before it asks a server."""
    if observer := _current.get():
        observer.poll_from_now_on()
