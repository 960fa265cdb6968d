"""Shortens a failing sequence by leaving out ever smaller runs of its steps."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

S = TypeVar("S", bound=Hashable)
MOST_TRIALS = 30


def shrink(
    failing: Sequence[S],
    trial: Callable[[list[S]], list[S] | None],
    may_go_on: Callable[[int], bool],
    tidy: Callable[[list[S]], list[S]] = list,
) -> tuple[list[S], int]:
    """The shortest sequence that was seen to fail, and the number of trials. `may_go_on` is given that number.

    `trial` plays the steps. If they fail as the original did, it returns those that were played until then.
    Only what `tidy` returns is tried.
    """
    shortest, tried = list(failing), {tuple(failing)}
    width = (len(shortest) + 1) // 2
    while width:
        before, start = len(shortest), 0
        while start < len(shortest):
            candidate = tidy(shortest[:start] + shortest[start + width :])
            is_new = 0 < len(candidate) < len(shortest) and tuple(candidate) not in tried
            if is_new and not may_go_on(len(tried) - 1):
                return shortest, len(tried) - 1
            if is_new:
                tried.add(tuple(candidate))
            if is_new and (played := trial(candidate)) is not None:
                shortest = played or candidate
            else:
                start += width
        # Without one step, another may have become needless.
        width = width // 2 or int(len(shortest) < before)
    return shortest, len(tried) - 1
