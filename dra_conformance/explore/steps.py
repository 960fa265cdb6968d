"""The steps of a sequence, as words. Any part of a sequence is a sequence too, which is what lets it be shortened."""

import random
import re
from collections.abc import Sequence

from dra_conformance.errors import UsageError
from dra_conformance.text import suggestion

USUAL_LENGTH = 40
_LONGEST = 10_000
_MOST_PODS = 4
# How often each is drawn. `start` and `delete` take the number of a pod, as in start-1.
WEIGHTS = {
    "start": 8,
    "delete": 6,
    "settle": 5,
    "fail-prepare": 1,
    "delay-prepare": 1,
    "repeat-prepare": 1,
    "lose-prepare-reply": 1,
    "lose-unprepare-reply": 1,
    "flap": 2,
    "restart-driver": 1,
    "kill-driver": 1,
    "restart-kubelet": 1,
}
_OF_A_POD = re.compile(r"(start|delete)-([0-9]{1,5})")
_PLAIN = [verb for verb in WEIGHTS if verb not in ("start", "delete")]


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
    known = ["start-1", "delete-1", *_PLAIN]
    for step in steps:
        if step not in _PLAIN and not _OF_A_POD.fullmatch(step):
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
        if number and (verb == "delete") == (number in alive):
            alive ^= {number}
            calm += [step, "settle"]
        elif not number and not (verb == "settle" and calm[-1:] in ([], ["settle"])):
            calm.append(step)
    return calm


def split(step: str) -> tuple[str, str]:
    """Its verb, and the number of its pod if it has one."""
    found = _OF_A_POD.fullmatch(step)
    return (found[1], found[2]) if found else (step, "")
