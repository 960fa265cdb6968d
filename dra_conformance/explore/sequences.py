"""Every order of a few events on two claims, less those that cannot happen or that only swap the claims' names."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

RESTARTS = ("restart", "kill")
RESTART_CONTAINER, WIPE, BREAK, HEAL = "restart-container", "wipe", "break", "heal"
# The driver finds ResourceSlices that it has to update.
RESTART_ON_OLD_SLICES = "restart-on-old-slices"


class Group(StrEnum):
    """The step that its sequences have. One with several belongs to the last."""

    SOCKET = ""
    CONTAINER = RESTART_CONTAINER
    SLICES = WIPE
    HEALTH = BREAK


@dataclass(frozen=True)
class _State:
    # Of each claim: new, prepared, unprepared or deleted.
    a: str = "new"
    b: str = "new"
    broken: bool = False


def group_of(steps: tuple[str, ...]) -> Group:
    return next(group for group in reversed(Group) if group in steps or not group)


def sequences(group: Group, length: int, *, two_claims: bool, configs: int) -> Iterator[tuple[str, ...]]:
    """Shortest first. Among equals, those come first that cost less and have no configuration."""
    level: list[tuple[tuple[str, ...], _State]] = [((), _State())]
    for _ in range(length):
        level = [
            ((*steps, step), after)
            for steps, state in level
            for step, after in _moves(state, group, two_claims, configs)
        ]
        wanted = (steps for steps, _ in level if group_of(steps) == group and _is_worth_playing(steps))
        yield from sorted(wanted, key=_cost)


def _moves(state: _State, group: Group, two_claims: bool, configs: int) -> Iterator[tuple[str, _State]]:
    if state.a == "new":
        yield from ((f"prepare-a-config-{number}", replace(state, a="prepared")) for number in range(1, configs + 1))
    for name in "ab" if two_claims and state.a != "new" else "a":
        phase = getattr(state, name)
        moves = {"prepare": "prepared", "unprepare": "unprepared"} if phase != "deleted" else {"unprepare": phase}
        moves |= {"delete": "deleted"} if phase in ("prepared", "unprepared") else {}
        for verb, after in moves.items():
            yield f"{verb}-{name}", replace(state, a=after) if name == "a" else replace(state, b=after)
    yield from ((step, state) for step in RESTARTS)
    groups = list(Group)[: list(Group).index(group) + 1]
    if Group.CONTAINER in groups and state.a == "prepared":
        yield RESTART_CONTAINER, state
    if Group.SLICES in groups:
        yield WIPE, state
    if Group.HEALTH in groups:
        yield HEAL if state.broken else BREAK, replace(state, broken=not state.broken)


def _is_worth_playing(steps: tuple[str, ...]) -> bool:
    if set(steps) <= set(RESTARTS):
        return False
    if RESTART_CONTAINER not in steps:
        return True
    # Claim a is then a real pod's, so the kubelet alone prepares and unprepares it: once each, and on a sound device.
    of_a = [step.partition("-")[0] for step in steps if step.split("-")[1:2] == ["a"]]
    takes_turns = all(verb == ("prepare", "unprepare")[turn % 2] for turn, verb in enumerate(of_a))
    return takes_turns and not {WIPE, BREAK} & set(steps[: steps.index(RESTART_CONTAINER)])


def _cost(steps: tuple[str, ...]) -> tuple[bool, bool, int, bool]:
    slow = sum(step in (*RESTARTS, RESTART_CONTAINER, WIPE) for step in steps)
    return has_config(steps), RESTART_CONTAINER in steps, slow, "restart" in steps


def has_config(steps: tuple[str, ...]) -> bool:
    return any("config" in step for step in steps)
