"""Tells a leak from a process that warms up: a leak grows in every round of cycles."""

from itertools import pairwise
from typing import NamedTuple

from node_agent.protocol import Usage

ROUNDS = 4


class _Rule(NamedTuple):
    words: str
    # The least that counts, for each cycle and in all.
    per_cycle: float
    total: int


_RULES = {
    "descriptors": _Rule("open descriptors", 0.02, 4),
    "threads": _Rule("threads", 0.05, 8),
    "children": _Rule("child processes", 0.02, 4),
    "mounts": _Rule("mounts", 0.02, 4),
    "files": _Rule("files and folders", 0.02, 4),
    "state_bytes": _Rule("bytes in its state files", 1, 64),
    "memory": _Rule("bytes of memory", 8192, 2 << 20),
}


def leaks(samples: list[Usage], cycles_per_round: int) -> list[str]:
    """`samples` has one from before each round, and one from after the last."""
    found = []
    for name, rule in _RULES.items():
        values = [getattr(sample, name) for sample in samples]
        is_steady = all(later - earlier >= rule.per_cycle * cycles_per_round for earlier, later in pairwise(values))
        if is_steady and values[-1] - values[0] >= rule.total:
            found.append(f"{rule.words}: {', '.join(map(str, values))}")
    return found
