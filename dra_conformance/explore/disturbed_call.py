"""One call with a fault at one of its steps, and what the kubelet would do next."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from dra_conformance.driver.calls.wire import PREPARE, Answer, Wire
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.faults.disruptions import Disruptions
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.generators.calls import LASTING_CALLS, METHODS
from dra_conformance.explore.injector import Injector
from dra_conformance.explore.steps import Step, Verb
from dra_conformance.failures import Cause, Failure
from dra_conformance.waiting.deadlines import Deadline, timeout_scale
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from node_agent.protocol.fault import Fault
from node_agent.protocol.traced import TracedCall

# A driver that does not make the next call wait for the stalled one has answered it within so many of its usual
# calls. A busy machine thus gets a longer stall.
_CALLS_IN_A_STALL, _SHORTEST_STALL_SECONDS, _LONGEST_STALL_SECONDS = 10, 0.3, 5
_QUIET_SECONDS = 0.1


class DisturbedCall:
    def __init__(
        self, wire: Wire, disruptions: Disruptions, expected: Expected, injector: Injector, revive: Callable[[], None]
    ) -> None:
        self._wire, self._disruptions = wire, disruptions
        self._expected, self._injector, self._revive = expected, injector, revive
        # The hardware call that failed in the last call, if that succeeded all the same.
        self.ignored: TracedCall | None = None

    def play(self, step: Step, claim: ClaimRef, usual_seconds: float) -> tuple[bool, Answer]:
        """Returns whether the fault met its step, and the last answer. `usual_seconds` is as for `stall_seconds`."""
        fault = step.fault
        assert fault is not None
        expected, wire, follow_up = self._expected, self._wire, METHODS[step.then or step.verb]
        expected.discard(claim)
        if step.verb == Verb.PREPARE:
            expected.use_as_earlier_class()
        with self._injector.armed(fault):
            answer = self._call_until_fired(METHODS[step.verb], fault, claim)
            if (fired := self._injector.has_fired(fault)) and fault.action == "stall":
                answer = self._overtake_stall(fault, claim, answer, follow_up, usual_seconds)
        self.ignored = None if answer.errors or fault.action != "fail" else self._lasting_change(fault)
        if answer.timed_out:
            raise Failure(f"{answer.method} hangs.\n{answer}", Cause.TIMED_OUT)
        if fired and fault.action == "kill":
            self._disruptions.come_back()
        else:
            self._revive()
        expected.assert_whole()
        # A success is never repeated, since that might mend what it left undone.
        if answer.errors:
            answer = (wire.prepare_with_retries if follow_up == PREPARE else wire.unprepare_with_retries)(claim)
        if answer.method == PREPARE:
            expected.add(claim, answer)
        return fired, answer

    def _lasting_change(self, fault: Fault) -> TracedCall | None:
        """The disturbed one, unless the driver made it again."""
        calls = self._disruptions.tracer.operations("hardware") if fault.target == "hardware" else []
        made = {one.digest for one in calls if one.succeeded}
        return next((one for one in calls if one.disturbed and one.changes and one.digest not in made), None)

    def _call_until_fired(self, method: str, fault: Fault, claim: ClaimRef) -> Answer:
        wire = self._wire
        call = partial(wire.call, give_up_at_stall=fault.action == "stall")
        answer = repeat_until_fired(call, method, claim, self._injector, fault)
        for _ in range(LASTING_CALLS - 1 if fault.when.lasting else 0):
            answer = wire.call(method, claim) if answer.refuses(claim) else answer
        return answer

    def _overtake_stall(self, fault: Fault, claim: ClaimRef, answer: Answer, follow_up: str, usual: float) -> Answer:
        seconds = stall_seconds(usual)
        self._disruptions.end_stall(seconds)
        ends_at = time.monotonic() + seconds
        if answer.errors:
            answer = self._wire.call(follow_up, claim)
        time.sleep(max(0, ends_at - time.monotonic()))
        wait_until_quiet(self._injector, fault, seconds)
        return answer


def repeat_until_fired(
    call: Callable[[str, ClaimRef], Answer], method: str, claim: ClaimRef, injector: Injector, fault: Fault
) -> Answer:
    """While it is refused: a driver with a cache may have yet to see the claim."""
    answers = list[Answer]()

    def has_reached_the_step() -> bool:
        answers.append(call(method, claim))
        return not answers[-1].refuses(claim) or injector.has_fired(fault)

    with suppress(WaitTimeout):
        wait_for(f"{method} to reach the step", has_reached_the_step, deadline=Deadline.DRIVER_REACTION)
    return answers[-1]


def stall_seconds(usual_seconds: float) -> float:
    """`usual_seconds` is the time of a call that has nothing to do."""
    return timeout_scale() * min(
        max(_CALLS_IN_A_STALL * usual_seconds, _SHORTEST_STALL_SECONDS), _LONGEST_STALL_SECONDS
    )


def wait_until_quiet(injector: Injector, fault: Fault, stalled_seconds: float) -> None:
    """Until the work that a stall has held up is done."""
    taken, until = -1, time.monotonic() + Deadline.SETTLE.seconds
    while taken != (taken := injector.steps_taken(fault)) and time.monotonic() < until:
        time.sleep(max(_QUIET_SECONDS, stalled_seconds / 3))
