"""Orders of events on two claims: a small model of what can happen next, and the cases that cover it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

from dra_conformance.explore.steps import Case, Load, Step, Verb

PROBE, REST = Step(Verb.PROBE), Step(Verb.REST)
RESTART, KILL = Step(Verb.RESTART), Step(Verb.KILL)
# By a claim's phase, what each verb makes of it. An orphan was deleted while it was prepared.
_PHASES = {
    "new": {Verb.PREPARE: "prepared", Verb.UNPREPARE: "unprepared"},
    "prepared": {Verb.PREPARE: "prepared", Verb.UNPREPARE: "unprepared", Verb.DELETE: "orphan"},
    "unprepared": {Verb.PREPARE: "prepared", Verb.UNPREPARE: "unprepared", Verb.DELETE: "deleted"},
    "orphan": {Verb.UNPREPARE: "deleted"},
    "deleted": {Verb.UNPREPARE: "deleted"},
}
# The kubelet alone prepares and unprepares the claim of a real pod, once each.
_PHASES_OF_A_POD = {"new": {Verb.PREPARE: "prepared"}, "prepared": {Verb.UNPREPARE: "new"}}
# The phases in which a case starts. A probe replaces a claim that has ended with a new one.
_LASTING = ("prepared", "orphan", "new")
# Longer sequences have too many forms for one cause to be told by its steps.
_LONGEST_KIND, LONG_WALK = 5, "long-walk"

# Each of these steps takes a pod, a hook or the Go helper's 30 s, so they get a fixed list.
_LISTS = {
    Verb.RESTART_CONTAINER: (
        "prepare-a,restart-container",
        "prepare-a,kill,restart-container,prepare-b",
        "prepare-a,restart,restart-container,kill",
        "prepare-a,prepare-b,restart-container,unprepare-b",
        "prepare-a,prepare-b,unprepare-b,restart-container,restart",
        "kill,prepare-a,restart-container,restart-container",
    ),
    Verb.WIPE: ("restart-on-old-slices,wipe", "prepare-a,wipe,unprepare-a", "wipe,kill"),
    Verb.BREAK: (
        "break,kill",
        "break,heal,break",
        "break,restart,heal,kill",
        "prepare-a,break,unprepare-a,prepare-a",
        "break,wipe",
    ),
}


class State(NamedTuple):
    a: str = "new"
    b: str = "new"
    broken: bool = False


START = State()


@dataclass(frozen=True)
class ClaimModel:
    two_claims: bool
    configs: int = 0
    # The slow step that its sequences have, if any.
    about: Verb | None = None

    @property
    def load(self) -> Load:
        return Load.POD if self.about == Verb.RESTART_CONTAINER else Load.TWO

    def moves(self, state: State) -> dict[Step, State]:
        """Each step that can happen, and the state after it."""
        return _moves(self, state)

    def after(self, steps: Sequence[Step], state: State = START) -> State:
        for step in steps:
            state = self.moves(state)[step]
        return state

    def possible(self, steps: Sequence[Step], state: State = START) -> list[Step]:
        """Less the steps that cannot happen where they stand."""
        kept = []
        for step in steps:
            if step in (moves := self.moves(state)):
                kept.append(step)
                state = moves[step]
        return kept

    def read(self, case_id: str) -> list[Step]:
        """The steps that a case's id names, less those that cannot happen."""
        steps, state = list[Step](), START
        for word in case_id.split(","):
            for step, after in self.moves(state).items():
                if str(step) == word:
                    steps, state = [*steps, step], after
        return steps

    def case(self, steps: Sequence[Step], *, is_required: bool = True) -> Case:
        words = list(map(str, steps))
        target = self.about or kind_of(steps)
        return Case(",".join(words), f"After {', '.join(words)}", self.load, (*steps, PROBE, REST), target, is_required)


class Leg(NamedTuple):
    """A part of a walk. Its case has the shortest way to it, and so replays it alone."""

    case: Case
    start: State
    steps: tuple[Step, ...]


def legs(model: ClaimModel, *, slow: bool) -> list[Leg]:
    """Each pair of steps in each state, or with `slow` each triple too, less those that only swap the claims.

    A restart that comes last is a kill, which leaves the least on disk. Any other is by SIGTERM, whose handler can
    do harm too.
    """
    found: dict[str, Leg] = {}
    pairs = combinations_with_replacement(_LASTING, 2) if model.two_claims else ((one, "new") for one in _LASTING)
    starts = sorted((State(*pair) for pair in pairs), key=lambda state: len(route(model, START, state)))
    for length in (2, 3) if slow else (2,):
        for start in starts:
            for steps in _sequences(model, start, length):
                is_spare = steps[-1] == RESTART or KILL in steps[:-1] or (steps[0].name == "b" and start.a == start.b)
                if not (is_spare or any(step.config for step in steps[start == START :])):
                    case = model.case([*route(model, START, start), *steps])
                    found.setdefault(case.id, Leg(case, start, steps))
    return list(found.values())


def listed(model: ClaimModel) -> list[Case]:
    """The fixed list for the model's slow step. With --slow, every short sequence that has it."""
    assert model.about is not None
    fixed = [model.case(model.read(words)) for words in _LISTS[model.about]]
    length = 2 if model.about == Verb.WIPE else 3
    short = [steps for steps in _sequences(model, START, length) if Step(model.about) in steps]
    more = [model.case(steps, is_required=False) for steps in short if not any(step.config for step in steps)]
    return list({case.id: case for case in reversed([*fixed, *more])}.values())[::-1]


def deleted_claims() -> Iterator[Case]:
    for restart in (RESTART, KILL):
        words = [Step(Verb.PREPARE, "a"), Step(Verb.DELETE, "a"), restart]
        steps = (*words, Step(Verb.EXPECT_FREE, "a"), Step(Verb.UNPREPARE, "a"), PROBE)
        named = list(map(str, words))
        yield Case(",".join(named), f"After {', '.join(named)}", Load.WHOLE_DEVICE, steps, kind_of(words))


@cache
def route(model: ClaimModel, start: State, goal: State) -> tuple[Step, ...]:
    """The shortest, by calls alone."""
    ways: dict[State, tuple[Step, ...]] = {start: ()}
    reached = [start]
    for state in reached:
        for step, after in model.moves(state).items():
            if after not in ways and not step.config:
                ways[after] = (*ways[state], step)
                reached.append(after)
    return ways[goal]


def kind_of(steps: Sequence[Step]) -> str:
    """The same for sequences that differ only in their claims, or in how the driver is restarted."""
    verbs = [Verb.RESTART if step == KILL else step.verb for step in steps if step != PROBE]
    return "+".join(verbs) if len(verbs) <= _LONGEST_KIND else LONG_WALK


@cache
def _moves(model: ClaimModel, state: State) -> dict[Step, State]:
    moves = {}
    for name in "ab"[: 1 + model.two_claims]:
        phases = _PHASES_OF_A_POD if name == "a" and model.load == Load.POD else _PHASES
        for verb, after in phases[getattr(state, name)].items():
            moves[Step(verb, name)] = state._replace(a=after) if name == "a" else state._replace(b=after)
    for config in range(1, model.configs + 1) if state.a == "new" else ():
        moves[Step(Verb.PREPARE, "a", config)] = state._replace(a="prepared")
    moves |= {RESTART: state, KILL: state}
    if model.load == Load.POD and state.a == "prepared":
        moves[Step(Verb.RESTART_CONTAINER)] = state
    if model.about in (Verb.WIPE, Verb.BREAK):
        moves |= {Step(Verb.WIPE): state, Step(Verb.RESTART_ON_OLD_SLICES): state}
    if model.about == Verb.BREAK:
        moves[Step(Verb.HEAL if state.broken else Verb.BREAK)] = state._replace(broken=not state.broken)
    a, b = (phase if phase in _LASTING else "new" for phase in (state.a, state.b))
    return moves | {PROBE: State(a, b)}


def _sequences(model: ClaimModel, start: State, length: int) -> list[tuple[Step, ...]]:
    level: list[tuple[tuple[Step, ...], State]] = [((), start)]
    for _ in range(length):
        level = [
            ((*steps, step), after)
            for steps, state in level
            for step, after in model.moves(state).items()
            if step != PROBE
        ]
    return [steps for steps, _ in level]
