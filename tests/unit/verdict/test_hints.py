"""What a driver's failure says, and that its hint fits the cause that was seen."""

from types import SimpleNamespace

import pytest

from dra_conformance.catalogue import checks
from dra_conformance.driver.calls import pods
from dra_conformance.driver.calls.wire import Wire
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.oracles import delivery, state_rules
from dra_conformance.driver.oracles.delivery_rules import Problem, Rule
from dra_conformance.errors import DriverFault, HarnessError
from dra_conformance.failures import Cause, hinting, set_up
from dra_conformance.plugin.observing import observe, own_words
from dra_conformance.verdict.hints import BY_CAUSE, IN_SET_UP
from dra_conformance.verdict.observation import Observation
from dra_conformance.verdict.settle import results_of
from dra_conformance.waiting import deadlines
from dra_conformance.waiting.waits import WaitTimeout

CLAIM = ClaimRef("ns", "claim-1", "uid-1")
REQUEST = '{"claims": [{"namespace": "ns", "name": "claim-1", "uid": "uid-1"}]}'
DEATH = "The driver exited with 2. Its output:\npanic: nil map"


def wire_that_gets(code=None, error=None):
    reply = SimpleNamespace(seconds=45, code=code, message="no", claims={} if code else {CLAIM.uid: {"error": error}})
    client = SimpleNamespace(require_calls=lambda: None, call=lambda _: [reply])
    registration = SimpleNamespace(endpoint="", dra_versions=["v1"])
    return Wire(client, SimpleNamespace(registration=registration, assert_survived=lambda: None))


@pytest.fixture
def hint(monkeypatch):
    """None stands for the check's own."""
    monkeypatch.setattr("dra_conformance.plugin.evidence.gather", lambda *_, **__: {})

    def of(error, check_id="RPC-008", *, wire=None, death=""):
        context = SimpleNamespace(
            subject=SimpleNamespace(wire=wire or wire_that_gets()),
            breakage=lambda: None,
            death_of_subject=lambda: death,
            excuse_for_driver=lambda: None,
            upstream_fault=lambda _: None,
            with_gates=lambda symptom: symptom,
        )
        (check,) = checks.select([check_id])
        (result,) = results_of([Observation(check=check, ending=observe(error, context))], [check], {})
        assert (result.outcome, result.blame) == ("failed", "driver")
        return None if result.hint == check.hint else result.hint

    return of


def in_set_up(error):
    with pytest.raises(AssertionError) as raised, set_up():
        raise error
    return raised.value


def test_an_answer_shows_its_request_and_its_reply():
    assert str(wire_that_gets(error="busy").unprepare(CLAIM)).splitlines() == [
        f"Request: NodeUnprepareResources {REQUEST}",
        'Reply: {"claims": {"uid-1": {"error": "busy"}}}',
    ]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("DEADLINE_EXCEEDED", Cause.TIMED_OUT),
        ("UNAVAILABLE", Cause.UNAVAILABLE),
        ("UNIMPLEMENTED", Cause.UNIMPLEMENTED),
    ],
)
def test_a_call_without_an_answer_explains_the_failure_that_follows_it(hint, code, cause):
    wire = wire_that_gets(code)
    wire.prepare(CLAIM)

    assert hint(AssertionError("It was not refused."), wire=wire) == BY_CAUSE[cause]
    assert hint(AssertionError("It was not refused.")) is None


@pytest.mark.parametrize(("call", "cause"), [("prepare", Cause.PREPARE_FAILED), ("unprepare", Cause.UNPREPARE_FAILED)])
def test_an_error_that_outlasts_the_retries(hint, monkeypatch, call, cause):
    monkeypatch.setattr(deadlines, "_scale", 0.0001)

    with pytest.raises(WaitTimeout, match="Last seen: busy\nRequest: Node") as raised:
        getattr(wire_that_gets(error="busy"), f"{call}_with_retries")(CLAIM)

    assert hint(raised.value) == BY_CAUSE[cause]


@pytest.mark.parametrize("error", [DriverFault(DEATH), DriverFault("Wrong device.", hint="Other"), KeyError("x")])
def test_a_death_explains_whatever_failed(hint, error):
    assert hint(error, death=DEATH) == BY_CAUSE[Cause.EXITED]
    assert hint(error, "REC-006", death=DEATH) is None


def test_a_check_that_provokes_the_cause_keeps_its_hint_except_in_set_up(hint):
    fault = delivery.fault([Problem(Rule.DELIVERED, "no spec", Cause.UNRESOLVED_CDI_ID)], "The claim")

    assert hint(fault, "REC-005") is None
    assert hint(fault, "RPC-012") == hint(in_set_up(fault), "REC-005") == BY_CAUSE[Cause.UNRESOLVED_CDI_ID]
    assert hint(in_set_up(AssertionError("no devices"))) == IN_SET_UP


def test_an_assertion_may_have_a_hint_of_its_own(hint):
    with pytest.raises(AssertionError) as raised, hinting("Return the share's id."):
        raise AssertionError("Other share ids.")

    assert hint(raised.value) == "Return the share's id."


@pytest.mark.parametrize(
    ("reason", "message", "cause"),
    [
        ("FailedPrepareDynamicResources", "no firmware", Cause.PREPARE_FAILED),
        ("FailedPrepareDynamicResources", "rpc error: code = DeadlineExceeded desc = ", Cause.TIMED_OUT),
        ("Failed", "CDI device injection failed: unresolvable CDI devices a/b=c", Cause.UNRESOLVED_CDI_ID),
        ("Failed", "error running createContainer hook", Cause.RUNTIME_FAILED),
        ("FailedMount", "no such volume", None),
    ],
)
def test_a_pods_last_error_is_why_it_does_not_start(reason, message, cause):
    earlier = {"reason": "FailedPrepareDynamicResources", "message": "code = Unavailable", "lastTimestamp": "1"}
    last = {"reason": reason, "message": message, "lastTimestamp": "2"}

    assert pods.cause_in([{"type": "Warning"} | event for event in (last, earlier)]) == cause


def test_what_is_left_decides():
    assert state_rules.cause_of([state_rules.MOUNTS]) == Cause.MOUNT_LEFT
    assert state_rules.cause_of([state_rules.MOUNTS, state_rules.SPECS]) == Cause.STATE_LEFT


def test_a_drivers_text_is_not_taken_for_pytests():
    text = "It exited. Its output:\nstarting\nassert failed: no device"

    assert own_words(AssertionError(text)) == text


@pytest.mark.parametrize(
    ("error", "shipped", "of_check"),
    [(TypeError("x"), False, True), (TypeError("x"), True, False), (HarnessError("no agent"), False, False)],
)
def test_a_mistake_in_a_users_own_check_is_not_put_on_the_environment(error, shipped, of_check):
    assert observe(error, None, shipped=shipped).error.of_check == of_check
