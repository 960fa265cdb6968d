"""The random generator. Any part of a sequence of its words is a sequence too, which lets it be shortened."""

import random
import re
from collections.abc import Sequence

from dra_conformance.errors import UsageError
from dra_conformance.explore.steps import Step, Verb
from dra_conformance.text import suggestion
from node_agent.protocol.fault import Action, Fault, When

USUAL_LENGTH = 40
_LONGEST = 10_000
_MOST_PODS = 4
_MOST_FILE_OPERATIONS = 6
_OF_A_POD = ("start", "delete")
_FILE_FAULTS: dict[str, Action] = {
    "fail-file-operation": "fail",
    "kill-at-file-operation": "kill",
    "stall-file-operation": "stall",
}
_GET_CLAIM = When(1, "get resourceclaims")
_API_FAULTS = {
    "refuse-api-request": Fault("api", "fail", _GET_CLAIM),
    "lose-api-reply": Fault("api", "lose-reply", _GET_CLAIM),
    "delay-api-request": Fault("api", "stall", _GET_CLAIM, seconds=2),
}
_CALL_FAULTS = {
    "fail-prepare": Fault("call", "fail", When(name="prepare")),
    "delay-prepare": Fault("call", "stall", When(name="prepare")),
    "repeat-prepare": Fault("call", "repeat", When(name="prepare")),
    "lose-prepare-reply": Fault("call", "lose-reply", When(name="prepare")),
    "lose-unprepare-reply": Fault("call", "lose-reply", When(name="unprepare")),
}
_RENAMED = {
    "start": Verb.START_POD,
    "delete": Verb.DELETE_POD,
    "restart-driver": Verb.RESTART,
    "kill-driver": Verb.KILL,
}
# How often each is drawn. Those of a pod take its number, as in start-1, and file faults that of an operation.
WEIGHTS: dict[str, float] = {
    "start": 8,
    "delete": 6,
    "settle": 5,
    **dict.fromkeys(_CALL_FAULTS, 1),
    "flap": 2,
    "restart-driver": 1,
    "kill-driver": 1,
    "restart-kubelet": 1,
    **dict.fromkeys(_FILE_FAULTS, 1),
    **dict.fromkeys([*_API_FAULTS, "cut-watches"], 0.5),
}
_WITH_NUMBER = (*_OF_A_POD, *_FILE_FAULTS)
_NUMBERED = re.compile(f"({'|'.join(_WITH_NUMBER)})-([0-9]{{1,5}})")
_PLAIN = [verb for verb in WEIGHTS if verb not in _WITH_NUMBER]


def generate(seed: int, length: int) -> list[str]:
    dice = random.Random(seed)
    steps: list[str] = []
    alive: list[int] = []
    started = 0
    while len(steps) < length:
        (verb,) = dice.choices(list(WEIGHTS), list(WEIGHTS.values()))
        if verb == "start" and len(alive) < _MOST_PODS:
            started += 1
            alive.append(started)
            steps.append(f"start-{started}")
        elif verb == "delete" and alive:
            steps.append(f"delete-{alive.pop(int(dice.random() * len(alive)))}")
        elif verb in _FILE_FAULTS:
            steps.append(f"{verb}-{1 + int(dice.random() * _MOST_FILE_OPERATIONS)}")
        elif verb in _PLAIN and steps[-1:] != [verb]:
            steps.append(verb)
    return steps


def read(asked: str | None, seed: int) -> list[str]:
    """A `--steps` value: how many to draw, or the steps themselves with commas between."""
    if asked is None:
        return generate(seed, USUAL_LENGTH)
    if re.fullmatch(r"\s*[0-9]{1,9}\s*", asked):
        if not 1 <= int(asked) <= _LONGEST:
            raise UsageError(f"--steps takes from 1 to {_LONGEST} steps; got {asked}.")
        return generate(seed, int(asked))
    steps = [step.strip() for step in asked.split(",")]
    known = [*(f"{verb}-1" for verb in _WITH_NUMBER), *_PLAIN]
    for step in steps:
        if step not in _PLAIN and not _NUMBERED.fullmatch(step):
            raise UsageError(
                f"--steps takes a number, or steps from {', '.join(known)}; got {step!r}.{suggestion(step, known)}"
            )
    return steps


def calmed(steps: Sequence[str]) -> list[str]:
    """The same steps with no race: each pod's start and end is waited for. Those that would do nothing are dropped."""
    calm: list[str] = []
    alive: set[str] = set()
    for step in steps:
        verb, number = split(step)
        if verb in _OF_A_POD and (verb == "delete") == (number in alive):
            alive ^= {number}
            calm += [step, "settle"]
        elif verb not in _OF_A_POD and not (verb == "settle" and calm[-1:] in ([], ["settle"])):
            calm.append(step)
    return calm


def step_of(word: str) -> Step:
    verb, number = split(word)
    if verb in _FILE_FAULTS:
        return Step(Verb.ARM, fault=Fault("file", _FILE_FAULTS[verb], When(int(number))))
    if fault := (_API_FAULTS | _CALL_FAULTS).get(verb):
        return Step(Verb.ARM, fault=fault)
    return Step(_RENAMED.get(verb) or Verb(verb), number)


def split(step: str) -> tuple[str, str]:
    """Its verb, and its number if it has one."""
    found = _NUMBERED.fullmatch(step)
    return (found[1], found[2]) if found else (step, "")
