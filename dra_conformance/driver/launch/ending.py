"""How a driver's process ended."""

import signal
from dataclasses import dataclass


@dataclass(frozen=True)
class Exited:
    code: int

    def __str__(self) -> str:
        return f"exited with {self.code}"


@dataclass(frozen=True)
class Killed:
    signal: int

    def __str__(self) -> str:
        return f"was killed by signal {self.signal}"


@dataclass(frozen=True)
class SeenInPod:
    """A pod's status shows that it ended, and no code is read from it."""

    words: str

    def __str__(self) -> str:
        return self.words


Ending = Exited | Killed | SeenInPod


def of_return_code(code: int) -> Ending:
    """As `subprocess` gives it."""
    return Killed(-code) if code < 0 else Exited(code)


def is_clean_after_sigterm(ending: Ending) -> bool:
    # A shell, and Go's own habit, give 128 and the number of the signal.
    return ending in (Exited(0), Exited(128 + signal.SIGTERM))
