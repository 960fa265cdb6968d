"""What happened during the check that this process is running, for its timeline."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class JournalEntry:
    lane: str
    label: str
    # Seconds since the epoch.
    at: float
    until: float | None = None
    bad: bool = False


_entries: list[JournalEntry] | None = None


def start() -> list[JournalEntry]:
    """Outside a check nothing is kept, so that a long-running command does not grow."""
    global _entries
    _entries = []
    return _entries


def add(entry: JournalEntry) -> None:
    if _entries is not None:
        _entries.append(entry)


def note(lane: str, label: str, *, bad: bool = False) -> None:
    add(JournalEntry(lane, label, time.time(), bad=bad))


@contextmanager
def during(lane: str, label: str) -> Iterator[None]:
    __tracebackhide__ = True
    entry = JournalEntry(lane, label, time.time(), bad=True)
    add(entry)
    try:
        yield
        entry.bad = False
    finally:
        entry.until = time.time()


@contextmanager
def condensed(lane: str, label: str) -> Iterator[None]:
    """As `during`. Unless the block fails, nothing else is kept of it."""
    __tracebackhide__ = True
    with during(lane, label):
        length = len(_entries or ())
        yield
        if _entries is not None:
            del _entries[length:]
