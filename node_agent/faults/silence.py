"""Notices that the harness has gone: no request has come, and none is in hand."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock


class Silence:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, Lock()
        self._limit: float | None = None
        self._in_hand = 0
        # None once this silence has been reported.
        self._since: float | None = None

    def allow(self, seconds: float) -> None:
        self._limit = seconds

    @contextmanager
    def request(self) -> Iterator[None]:
        with self._lock:
            self._in_hand += 1
        try:
            yield
        finally:
            with self._lock:
                self._in_hand -= 1
                self._since = self._clock()

    def has_fallen(self) -> bool:
        """True once for each silence, and never before the first heartbeat."""
        with self._lock:
            if self._in_hand or self._limit is None or self._since is None or self._clock() - self._since < self._limit:
                return False
            self._since = None
            return True
