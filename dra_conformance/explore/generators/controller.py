"""A fault at each request of the driver's controller, and each event that it can miss. A case is one claim's life."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from dra_conformance.explore.generators.calls import KILL, LOSE_REPLY, REFUSE, Disturbance, Operation
from dra_conformance.explore.steps import Case, Load, Step, Verb
from node_agent.protocol import ApiRequest, ApiWrite

KILL_AFTER = Disturbance("kill-after", "Killed before the reply to", "kill-after")
CUT_OFF = Disturbance("cut-off", "Took the API server away at", "cut-off")
_OF_READS = (KILL, REFUSE, CUT_OFF)
_DISTURBANCES = (*_OF_READS, KILL_AFTER, LOSE_REPLY)
_MOST_REPEATS = 3

_UP = (Step(Verb.RESET), Step(Verb.START))
_POD_RUNS = (Step(Verb.START_POD), Step(Verb.AWAIT_RUNNING))
_POD_GOES = (Step(Verb.DELETE_POD), Step(Verb.AWAIT_DELETED))


class Requests(NamedTuple):
    """How many of each name a clean run makes."""

    at_start: Counter[str]
    as_pod_starts: Counter[str]
    as_pod_goes: Counter[str]

    @property
    def writes_for_a_claim(self) -> bool:
        return not all(is_read(name) or is_upkeep(name) for name in self.as_pod_starts + self.as_pod_goes)


def is_read(request: str) -> bool:
    return request.startswith(("get ", "list ", "watch "))


def is_upkeep(request: str) -> bool:
    """Leader election goes by the clock, and events are best effort."""
    return request.endswith((" leases", " events"))


def not_read_again(reads_at_start: Collection[str], since_outage: Sequence[ApiRequest]) -> set[str]:
    """The resources whose watches have expired, and which it has not yet listed, or watched from their start."""
    watched = {name.removeprefix("watch ") for name in reads_at_start if name.startswith("watch ")}
    anew = {one.name for one in since_outage if not one.resumes}
    return {resource for resource in watched if not anew & {f"list {resource}", f"watch {resource}"}}


def worth_a_fault(names: Collection[str], writes: Sequence[ApiWrite], lasting: Collection[str]) -> Counter[str]:
    """Repeats depend on the clock, so only those count that changed something.

    On an object that outlasts the claim, one of the `lasting` paths, they may be a heartbeat and do not count either.
    """
    changes = {(one.name, one.path, "" if one.path in lasting else one.version) for one in writes}
    times = Counter(name for name, _, _ in changes)
    return Counter({name: min(times[name] or 1, _MOST_REPEATS) for name in names if not is_upkeep(name)})


def cases(controller: str, requests: Requests, *, serves_webhook: bool, is_named: bool) -> list[Case]:
    """With `is_named`, their ids and words say which controller they are for."""
    found = [*_missed_events(requests, serves_webhook), *_at_each_request(requests, serves_webhook)]
    found = [replace(one, steps=tuple(replace(step, controller=controller) for step in one.steps)) for one in found]
    if not is_named:
        return found
    return [
        replace(
            one, id=f"{controller},{one.id}", words=f"{one.words}, of {controller}", target=f"{controller}:{one.target}"
        )
        for one in found
    ]


def _missed_events(requests: Requests, serves_webhook: bool) -> Iterator[Case]:
    def case(name: str, words: str, *steps: Step) -> Case:
        return Case(name, words, Load.NONE, (*_UP, *steps), name)

    yield case("no-fault", "Ran a pod and deleted it, with no fault", *_POD_RUNS, *_POD_GOES, Step(Verb.REST))
    create, runs, delete, gone = *_POD_RUNS, *_POD_GOES
    for how, leave, back in (
        ("down", Step(Verb.STOP), Step(Verb.START)),
        ("cut-off", Step(Verb.CUT_OFF), Step(Verb.RECONNECT)),
    ):
        words = f"while the controller was {how.replace('-', ' ')}"
        if not serves_webhook:
            yield case(f"created-while-{how}", f"Created a pod {words}", leave, create, back, runs, *_POD_GOES)
            yield case(f"deleted-while-{how}", f"Deleted a pod {words}", *_POD_RUNS, leave, delete, back, gone)
        yield case(f"running-while-{how}", f"Kept a pod running {words}", *_POD_RUNS, leave, back, runs, *_POD_GOES)
    if any(name.startswith("watch ") for name in requests.at_start):
        yield case("cut-watches", "Cut the controller's watches", Step(Verb.CUT_WATCHES), *_POD_RUNS, *_POD_GOES)


def _at_each_request(requests: Requests, serves_webhook: bool) -> Iterator[Case]:
    create, start = Step(Verb.START_POD), Step(Verb.START)
    down = (Step(Verb.RESET), Step(Verb.WIPE))
    waiting = (down, (start, *_POD_RUNS)) if serves_webhook else ((*down, create), (start, _POD_RUNS[1]))
    running = ((*_UP, *_POD_RUNS, Step(Verb.STOP)), (start, _POD_RUNS[1]))
    # One that takes a refused list for an empty one undoes the work for a running pod.
    lists = Counter(name for name in requests.at_start if name.startswith("list "))
    phases = (
        ("pod", "as a pod starts", requests.as_pod_starts, _UP, (*_POD_RUNS, *_POD_GOES)),
        ("deletion", "as a pod and its claim are deleted", requests.as_pod_goes, (*_UP, *_POD_RUNS), _POD_GOES),
        ("start", "at the controller's start", requests.at_start, waiting[0], (*waiting[1], *_POD_GOES)),
        ("restart", "at a restart beside a running pod", lists, running[0], (*running[1], *_POD_GOES)),
    )
    for phase, when, made, before, after in phases:
        for request in _operations(made):
            # It may be a webhook's, whose failure refuses the pod itself.
            if serves_webhook and is_read(request.name) and phase in ("pod", "deletion"):
                continue
            required = (REFUSE,) if phase == "restart" else _OF_READS if is_read(request.name) else _DISTURBANCES
            for how in _DISTURBANCES:
                yield Case(
                    f"{phase},{request.subject},{request.occurrence},{how.id}",
                    f"{how.words} {request.words}, {when}",
                    Load.NONE,
                    (*before, Step(Verb.ARM, fault=request.fault(how)), *after),
                    request.subject,
                    how in required,
                )


def _operations(made: Counter[str]) -> Iterator[Operation]:
    """By name, since a controller makes requests side by side."""
    for name, times in sorted(made.items()):
        for number in range(1, times + 1):
            words = f"{name} ({number} of {times})" if times > 1 else name
            yield Operation("api", name, number, words, name.replace(" ", "-"))
