"""Waits and windows."""

import time
from types import SimpleNamespace

import pytest

from dra_conformance import Signal, hold, wait_for
from dra_conformance.errors import HarnessError
from dra_conformance.kube import pulls
from dra_conformance.waiting import deadlines, waits
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import NoSignal, WaitTimeout, harness_duty

NEVER = Signal("the bell rings", lambda: False)


def looks(*values):
    return iter(values).__next__


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(deadlines, "_scale", 0.001)


def test_a_wait_returns_what_it_accepted():
    assert wait_for("three", looks(1, 2, 3), lambda seen: seen == 3) == 3


def test_a_time_out_says_what_was_awaited_and_last_seen(impatient):
    with pytest.raises(WaitTimeout, match=r"Waited 0.04 s \(.*--timeout-scale.*\) for a start.\nLast seen: Pending"):
        wait_for("a start", lambda: "Pending", lambda phase: phase == "Running")


def test_an_attempt_that_outlasts_the_deadline_is_the_last(impatient):
    replies = looks(False, True)

    with pytest.raises(WaitTimeout):
        wait_for("a reply", lambda: time.sleep(2 * Deadline.REACTION.seconds) or replies())


def test_an_error_in_a_look_is_not_retried():
    with pytest.raises(ZeroDivisionError):
        wait_for("anything", lambda: 1 / 0)


def test_a_signal_ends_a_wait():
    with pytest.raises(WaitTimeout, match="Expected a start before the bell"):
        wait_for("a start", looks(False, False), before=Signal("the bell", looks(False, True)))


def test_a_window_closes_with_its_signal():
    assert hold("calm", looks(1, 2), until=Signal("the bell", looks(False, True))) == 2


def test_a_breach_inside_the_window_fails_even_if_it_heals():
    with pytest.raises(AssertionError, match="Expected calm until the bell rings"):
        hold("calm", looks(True, False, True), until=NEVER)


def test_the_last_look_comes_after_the_signal():
    happened = []
    signal = Signal("the bell", lambda: happened.append("breach") or True)

    with pytest.raises(AssertionError, match="breach"):
        hold("calm", lambda: happened, lambda seen: not seen, until=signal)


def test_a_window_whose_signal_never_comes_proves_nothing(impatient):
    with pytest.raises(NoSignal):
        hold("calm", lambda: True, until=NEVER)
    with pytest.raises(NoSignal):
        wait_for("a start", lambda: False, before=NEVER)


@pytest.mark.parametrize(
    ("given", "holds"), [(Deadline.REPUBLISH, "0.18 s"), (Deadline.LEAK, "0.09 s"), (None, "0.09 s")]
)
def test_beside_a_signal_the_longer_deadline_holds(impatient, given, holds):
    with pytest.raises(NoSignal, match=holds):
        wait_for("a start", lambda: False, deadline=given, before=Signal("the bell", bool, Deadline.REGISTRATION))


def test_the_harnesss_own_time_out_is_no_verdict(impatient):
    with pytest.raises(HarnessError, match="for a cluster"), harness_duty():
        wait_for("a cluster", lambda: False)


def test_only_a_long_wait_is_ended_from_outside_and_only_once(monkeypatch):
    def end():
        raise InterruptedError

    with waits.during_long_waits(end):
        assert wait_for("two", looks(0, 2)) == 2
        monkeypatch.setattr(waits, "_LONG_WAIT_SECONDS", 0)
        with pytest.raises(InterruptedError):
            wait_for("two", looks(0, 2))
        assert wait_for("what cleans up", looks(0, 2)) == 2


def test_a_slow_pull_takes_no_time_from_the_wait_for_a_pod(monkeypatch):
    monkeypatch.setattr(deadlines, "_scale", 0.1)
    pod = {"metadata": {"name": "p", "namespace": "n", "uid": "u"}, "status": {"phase": "Pending"}}
    pulled_at, moments = time.monotonic() + 3 * Deadline.SETTLE.seconds, []

    def events(*_, **__):
        reasons = ["Pulling", *["Pulled"] * (time.monotonic() > pulled_at)]
        return [{"reason": reason, "message": reason, "involvedObject": {}} for reason in reasons]

    def has_started():
        pulls.wait_while_pulling(SimpleNamespace(get=lambda *_: pod, all=events), pod)
        moments.append(time.monotonic())
        return len(moments) > 1

    wait_for("the pod", has_started, deadline=Deadline.SETTLE)

    assert moments[0] > pulled_at
