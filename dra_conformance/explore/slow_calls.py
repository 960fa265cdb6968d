"""A hardware call that hangs, or takes longer than the kubelet waits."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from dra_conformance.driver.calls.wire import KUBELET_CALL_SECONDS, PREPARE, UNPREPARE, Answer
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.disturbed_call import repeat_until_fired, stall_seconds, wait_until_quiet
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.generators.calls import LASTING_CALLS, METHODS
from dra_conformance.explore.injector import Injector
from dra_conformance.explore.steps import Step, Verb
from dra_conformance.explore.traced_steps import in_words
from dra_conformance.failures import Cause, Failure
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from node_agent.protocol.fault import Fault, When
from node_agent.protocol.traced import TracedCall


class Undoing(NamedTuple):
    """The hardware calls that only a claim's unprepare makes."""

    names: set[str]
    digests: set[str]
    # Those of all its calls.
    every_name: set[str]
    every_digest: set[str]

    @classmethod
    def of(cls, preparing: list[TracedCall], unpreparing: list[TracedCall]) -> "Undoing":
        names, digests = ({getattr(one, key) for one in unpreparing if one.changes} for key in ("name", "digest"))
        return cls(names - {one.name for one in preparing}, digests - {one.digest for one in preparing}, names, digests)

    def among(self, calls: list[TracedCall]) -> TracedCall | None:
        undoing = (one for one in calls if one.succeeded and (one.name in self.names or one.digest in self.digests))
        return next((one for one in calls if one.cut_short), None) or next(undoing, None)

    def reset_before(self, step: TracedCall, earlier: list[TracedCall]) -> TracedCall | None:
        """A prepare may begin by writing what unprepare writes, as 0 to sriov_numvfs."""
        same_file = (one for one in earlier if one.syscall == "write" and one.path == step.path)
        return next((one for one in same_file if one.digest in self.every_digest - {step.digest}), None)


class SlowCalls:
    def __init__(self, subject: Subject, expected: Expected, injector: Injector, revive: Callable[[], None]) -> None:
        self._subject, self._expected, self._injector, self._revive = subject, expected, injector, revive

    def outlast(self, step: Step, claim: ClaimRef) -> tuple[bool, Answer]:
        """The step is slow the first time, and again whenever its work was lost. Returns whether it was met."""
        subject, fault, lost = self._subject, step.fault, None
        assert fault is not None
        undoing = self._undoing(claim)
        self._expected.use_as_earlier_class()
        usual = subject.wire.unprepare(subject.claims.unknown()).seconds
        for turn in range(LASTING_CALLS):
            calls = self._give_up_at(fault, claim, usual)
            self._revive()
            at = next((index for index, call in enumerate(calls) if call.disturbed), None)
            if at is not None and turn:
                lost = lost or undoing.among(calls[:at]) or undoing.reset_before(calls[at], calls[:at])
            # Hardware that is as it is asked to be takes no time.
            if at is None or (turn and not lost):
                return bool(turn), subject.wire.prepare_with_retries(claim)
            why, lost = lost, undoing.among(calls[at + 1 :])
            if calls[at].name in undoing.every_name:
                fault = replace(fault, when=When(1, calls[at].digest))
        assert why is not None
        how = "ended the program" if why.cut_short else f"undid it, by {in_words(why, subject.claims.namespace)}"
        raise Failure(
            f"{PREPARE} never completes if this step outlasts the kubelet's {KUBELET_CALL_SECONDS} s. "
            f"In {LASTING_CALLS} calls that were given up, the driver {how}, and each retry began it again.",
            Cause.PREPARE_FAILED,
        )

    def serve_beside(self, step: Step, claim: ClaimRef) -> bool:
        """Claim b is prepared and unprepared while the call `then` hangs for this one. Both end unprepared."""
        subject, expected, fault = self._subject, self._expected, step.fault
        assert fault is not None
        assert step.then is not None
        other = expected.new_claim(expected.origins["b"])
        expected.use_as_earlier_class()
        if step.then == Verb.UNPREPARE:
            subject.wire.prepare_with_retries(claim)
        with ThreadPoolExecutor(1) as thread, self._injector.armed(fault):
            # The caller stays, since a driver may end a helper program whose caller has gone.
            hanging = thread.submit(subject.wire.call, METHODS[step.then], claim)
            with suppress(WaitTimeout):
                wait_for(
                    "the call to reach the step",
                    lambda: self._injector.has_fired(fault) or hanging.done(),
                    deadline=Deadline.CALL_TIMEOUT,
                )
            stuck = self._unserved(other) if (fired := self._injector.has_fired(fault)) else None
        hanging.result()
        self._revive()
        for one in (other, claim):
            expected.unprepare(one)
        if stuck:
            what = f"While it hung for {claim.devices_in_words}, {stuck.method} for {other.devices_in_words}"
            raise Failure(f"{what} did not succeed.\n{stuck}", Cause.TIMED_OUT)
        return fired

    def _unserved(self, claim: ClaimRef) -> Answer | None:
        wire = self._subject.wire
        for method in (PREPARE, UNPREPARE):
            until = time.monotonic() + wire.retry_deadline.seconds + self._subject.discovered.prepare_seconds
            while (answer := wire.call(method, claim, seconds=max(until - time.monotonic(), 0.5))).errors:
                if time.monotonic() >= until:
                    return answer
                time.sleep(Deadline.SETTLE.seconds / 10)
        return None

    def _undoing(self, claim: ClaimRef) -> Undoing:
        """From two clean runs of this very claim, whose UID the calls may hold."""
        wire, tracer, traces = self._subject.wire, self._subject.tracer, []
        for call in (wire.prepare_with_retries, wire.unprepare_with_retries) * 2:
            with tracer.attached():
                call(claim)
            traces.append(tracer.operations("hardware"))
        recurring, polling = {one.name for one in traces[1]}, tracer.polling()
        unpreparing = [one for one in traces[3] if one.name in recurring and one.digest not in polling]
        return Undoing.of(traces[0] + traces[2], unpreparing)

    def _give_up_at(self, fault: Fault, claim: ClaimRef, usual_seconds: float) -> list[TracedCall]:
        """With the fault's `seconds`, the caller waits that long. Otherwise it gives up as soon as the step begins."""
        wire, injector = self._subject.wire, self._injector
        call = partial(wire.call, give_up_at_stall=not fault.seconds, seconds=fault.seconds or None)
        with injector.armed(fault):
            repeat_until_fired(call, PREPARE, claim, injector, fault)
            if injector.has_fired(fault):
                time.sleep(seconds := stall_seconds(usual_seconds))
                self._subject.disruptions.end_stall(0)
                # A rollback may pause first.
                time.sleep(Deadline.SETTLE.seconds / 2)
                wait_until_quiet(injector, fault, 3 * seconds)
        wire.unanswered = None
        return self._subject.tracer.operations("hardware")
