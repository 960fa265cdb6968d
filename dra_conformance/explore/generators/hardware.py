"""The cases of hardware calls that are not those of any step: in a real pod's life, slow, and beside another claim."""

from collections import Counter
from collections.abc import Iterator, Sequence

from dra_conformance.driver.calls.wire import KUBELET_CALL_SECONDS
from dra_conformance.explore.generators.calls import FAIL_ONCE, KILL, METHODS, STALL, Operation, Trace, repeats
from dra_conformance.explore.steps import Case, Load, Step, Verb

# Of the calls that are alike, so many from the first are required, and the last. With all devices, most are repeats.
_FIRST_CHANGES, _FIRST_READS_OR_REPEATS = 10, 3
_OF_A_POD = {Verb.PREPARE: (Verb.RUN_POD, "start"), Verb.UNPREPARE: (Verb.END_POD, "end")}


def sampled(operations: Sequence[Operation], load: Load) -> list[Operation]:
    """A library may make the same hardware call hundreds of times. Reads count once between two changes."""
    last, seen, found = {one.words: one for one in operations}, Counter[str](), []
    for one in operations:
        counts = one.changes or one.occurrence == 1
        seen[one.words] += counts
        most = _FIRST_CHANGES if one.changes and load != Load.ALL else _FIRST_READS_OR_REPEATS
        is_chosen = (counts and seen[one.words] <= most) or one is last[one.words]
        found.append(one._replace(is_required=is_chosen or one.target != "hardware"))
    return found


def in_pods(traces: Sequence[Trace], direct: Sequence[Trace]) -> Iterator[Case]:
    """`direct` has the steps of the two calls alone. The others are those of NRI hooks."""
    for trace, of_calls in zip(traces, direct, strict=True):
        for verb, operations in trace.operations.items():
            pod_verb, phase = _OF_A_POD[verb]
            in_call = _those_of_the_call(operations, of_calls.operations[verb], verb)
            for number, one in enumerate(operations, 1):
                # A pod adds nothing to what the sweeps of NodeUnprepareResources see.
                is_new = not repeats(trace, traces) and (verb == Verb.PREPARE or one not in in_call)
                for disturbance in (FAIL_ONCE, KILL)[: 1 + one.changes]:
                    step = Step(pod_verb, "a", trace.config, one.fault(disturbance), verb if one in in_call else None)
                    yield Case(
                        f"{f'config-{trace.config},' * bool(trace.config)}{phase},{number},{disturbance.id}",
                        f"{one.disturbed(disturbance)}, step {number} of {len(operations)} at a pod's {phase}"
                        + f", with valid configuration {trace.config}" * bool(trace.config),
                        Load.ALONE,
                        (step,),
                        one.subject,
                        is_new and one.is_required and not (trace.config and disturbance == KILL),
                        one.may_miss,
                    )


def slow(traces: Sequence[Trace]) -> Iterator[Case]:
    for trace in traces:
        operations = trace.operations[Verb.PREPARE]
        for number, one in enumerate(operations, 1):
            is_required = one.is_required and not repeats(trace, traces)
            for name, seconds in (("given-up", 0), ("timed-out", KUBELET_CALL_SECONDS))[: 2 * one.changes]:
                outlast = Step(Verb.OUTLAST, "a", trace.config, one.fault(STALL, seconds))
                yield Case(
                    f"{trace.id},{number},{name}",
                    f"{METHODS[Verb.PREPARE]} was outlasted by {one.words}, step {number} of {len(operations)}, "
                    + trace.words,
                    trace.load,
                    (outlast, Step(Verb.UNPREPARE, "a"), Step(Verb.PROBE), Step(Verb.COMPARE)),
                    one.subject,
                    is_required and not seconds,
                    one.may_miss,
                )


def hanging(traces: Sequence[Trace], of_other_device: Sequence[Trace]) -> Iterator[Case]:
    """A call that is the same for two devices is for the whole node, and may rightly hold up both."""
    hung = {verb: set[str]() for verb in METHODS}
    for trace, other in zip(traces, of_other_device, strict=True):
        for verb, operations in trace.operations.items():
            of_both, names = {one.digest for one in other.operations[verb]} - {""}, hung[verb]
            is_connected = False
            for number, one in enumerate(operations, 1):
                is_connected |= one.name.startswith("connect ")
                # A stalled request would block a connection that calls share, as a slow reply would not.
                if one.digest not in of_both and (is_connected or not one.name.startswith("send ")):
                    yield Case(
                        f"{trace.id},{verb},{number}",
                        f"Hung at {one.words}, step {number} of {len(operations)} in {METHODS[verb]}, {trace.words}",
                        Load.TWO,
                        (Step(Verb.SERVE_BESIDE, "a", trace.config, one.fault(STALL), verb), Step(Verb.PROBE)),
                        # One lock is behind them all.
                        verb,
                        one.words not in names,
                        one.may_miss,
                    )
                    names.add(one.words)


def _those_of_the_call(of_pod: list[Operation], of_call: list[Operation], verb: Verb) -> list[Operation]:
    """The kubelet calls prepare before the hooks of a pod's start, and unprepare after those of its end."""
    left, found = Counter(one.words for one in of_call), []
    for one in of_pod if verb == Verb.PREPARE else reversed(of_pod):
        found += [one] * (left[one.words] > 0)
        left[one.words] -= 1
    return found
