"""Shortens a failing sequence by leaving out ever smaller runs of its steps."""

from collections.abc import Callable, Sequence

# Plays the steps. If they fail as the original did, returns those that were played until then.
Trial = Callable[[list[str]], list[str] | None]


def shrink(
    failing: Sequence[str],
    trial: Trial,
    may_go_on: Callable[[int], bool],
    tidy: Callable[[list[str]], list[str]] = list,
) -> tuple[list[str], int]:
    """The shortest sequence that was seen to fail, and the number of trials. `may_go_on` is given that number.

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
