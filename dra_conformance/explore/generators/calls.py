"""A fault at each step of NodePrepareResources and NodeUnprepareResources, and what the kubelet does next."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from dra_conformance.explore.steps import Case, Load, Step, Verb
from node_agent.protocol.fault import Action, Fault, Target, When

LASTING_CALLS = 3
METHODS = {Verb.PREPARE: "NodePrepareResources", Verb.UNPREPARE: "NodeUnprepareResources"}
# The kubelet gives a prepare up when the pod is deleted, and never an unprepare.
_FOLLOW_UPS = {Verb.PREPARE: (Verb.PREPARE, Verb.UNPREPARE), Verb.UNPREPARE: (Verb.UNPREPARE,)}


class Disturbance(NamedTuple):
    id: str
    words: str
    action: Action
    lasting: bool = False


FAIL_ONCE = Disturbance("fail", "Failed", "fail")
KEEP_FAILING = Disturbance("keep-failing", f"For {LASTING_CALLS} calls, failed", "fail", lasting=True)
KILL = Disturbance("kill", "Killed at", "kill")
STALL = Disturbance("stall", "The caller gave up while it was stalled at", "stall")
REFUSE = Disturbance("refuse", "Refused", "fail")
KEEP_REFUSING = Disturbance("keep-refusing", f"For {LASTING_CALLS} calls, refused", "fail", lasting=True)
LOSE_REPLY = Disturbance("lose-reply", "Lost the reply to", "lose-reply")
DELAY = Disturbance("delay", "Delayed", "stall")


class Operation(NamedTuple):
    """A step of a clean run."""

    target: Target
    # How a fault finds it.
    name: str
    occurrence: int
    words: str
    # The file that it goes to make or remove, or the request.
    subject: str
    # Of a hardware call. One that only reads is merely failed, unless with --slow.
    changes: bool = True
    # Empty if it differs from claim to claim.
    digest: str = ""
    is_required: bool = True
    may_miss: bool = False

    def disturbed(self, disturbance: Disturbance) -> str:
        is_after = self.target == "hardware" and disturbance == KILL
        return f"{'Killed after' if is_after else disturbance.words} {self.words}"

    def fault(self, disturbance: Disturbance, seconds: float = 0) -> Fault:
        return Fault(self.target, disturbance.action, When(self.occurrence, self.name, disturbance.lasting), seconds)


class Trace(NamedTuple):
    """The steps of both calls, for one input."""

    load: Load
    config: int
    words: str
    operations: dict[Verb, list[Operation]]
    is_share: bool = False

    @property
    def id(self) -> str:
        return f"config-{self.config}" if self.config else self.load.value

    @property
    def form(self) -> list[tuple[Verb, str, int, str]]:
        """Of hardware calls, it has the values that are written, and no read but the first of its name."""
        return [
            (verb, one.name, one.occurrence, one.digest * one.changes)
            for verb, steps in self.operations.items()
            for one in steps
            if one.changes or one.occurrence == 1
        ]


def cases(traces: Sequence[Trace], disturbances: Sequence[Disturbance], stall_seconds: float = 0) -> list[Case]:
    """Inputs that have the same trace share one sweep, in which each step meets each of them."""
    found = []
    for trace in traces:
        alike = [other for other in traces if _share_a_sweep(other, trace)]
        is_repeat = repeats(trace, traces)
        for verb, operations in trace.operations.items():
            for number, (turn, disturbance), (then_turn, then) in product(
                range(1, len(operations) + 1), enumerate(disturbances), enumerate(_FOLLOW_UPS[verb])
            ):
                has_few = len(disturbances) * len(_FOLLOW_UPS[verb]) < len(alike)
                is_required = not is_repeat and (has_few or alike[(turn + then_turn) % len(alike)] is trace)
                operation = operations[number - 1]
                is_required &= operation.is_required and (operation.changes or disturbance == FAIL_ONCE)
                step = Step(verb, "a", trace.config, operation.fault(disturbance, stall_seconds), then)
                found.append(_case(trace, number, disturbance, step, is_required=is_required))
    return found


def repeats(trace: Trace, traces: Sequence[Trace]) -> bool:
    """Whether it is a configuration's that changes no step."""
    return trace.config > 0 and any(other.form == trace.form for other in traces[: traces.index(trace)])


def piling_cases(trace: Trace) -> Iterator[Case]:
    for verb, operations in trace.operations.items():
        for number, operation in enumerate(operations, 1):
            count = Step(Verb.COUNT_FILES, "a", fault=operation.fault(KEEP_FAILING), then=verb)
            words = f"Kept failing {operation.words}, step {number} of {len(operations)} in {METHODS[verb]}"
            yield Case(f"{verb},{number}", words, trace.load, (count,), operation.subject)


def _share_a_sweep(one: Trace, other: Trace) -> bool:
    """A share that leaks shows only when all of its device is asked for, so that input keeps every case."""
    return one is other or (one.form == other.form and not (one.config or other.config or one.is_share))


def _case(trace: Trace, number: int, disturbance: Disturbance, call: Step, *, is_required: bool) -> Case:
    operations, then = trace.operations[call.verb], "retried" if call.then == call.verb else "unprepared"
    operation = operations[number - 1]
    before = [Step(Verb.PREPARE, "a", trace.config)] * (call.verb == Verb.UNPREPARE)
    # A restart hides what only the old process has wrong. So after a lasting fault the claim ends in that process,
    # and work in the background gets time to land. After any other, the next process gets the claim as it is.
    in_old_process = [Step(Verb.UNPREPARE, "a")] if call.then == Verb.PREPARE else [Step(Verb.LINGER)]
    steps = (*before, call, *in_old_process * disturbance.lasting, Step(Verb.PROBE_ACROSS_RESTART), Step(Verb.COMPARE))
    where = f"step {number} of {len(operations)} in {METHODS[call.verb]}"
    return Case(
        f"{trace.id},{call.verb},{number},{disturbance.id},{then}",
        f"{operation.disturbed(disturbance)}, {where}, {trace.words}; then {then}",
        trace.load,
        steps,
        operation.subject,
        is_required,
        operation.may_miss,
    )
