"""Signals that arrive together are one request to stop."""

import signal
from types import SimpleNamespace

import pytest

from dra_conformance.cli import interrupts


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(interrupts, "time", SimpleNamespace(monotonic=lambda: clock.now))
    before = {one: signal.signal(one, signal.SIG_DFL) for one in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield clock
    for number, handler in before.items():
        signal.signal(number, handler)


def interrupts_with(number):
    try:
        signal.raise_signal(number)
    except KeyboardInterrupt:
        return True
    return False


def test_only_a_later_signal_cuts_the_clean_up_short(clock):
    interrupts.install()

    assert [interrupts_with(one) for one in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)] == [True, False, False]
    clock.now += interrupts.SAME_REQUEST_SECONDS
    assert [interrupts_with(one) for one in (signal.SIGHUP, signal.SIGINT)] == [False, True]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_what_the_caller_ignores_stays_ignored(clock, number):
    signal.signal(number, signal.SIG_IGN)

    interrupts.install()

    assert [interrupts_with(one) for one in (number, signal.SIGTERM)] == [False, True]
