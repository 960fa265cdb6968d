"""Reads what a driver printed, and how its process ended."""

import re

OUTPUT_HEADING = "Its output:"
_OUTPUT_LINES = 15
_CRASH = re.compile(r"^(was killed by signal|panic:|fatal error:)|panicked at", re.MULTILINE)
# A shell, and Go's own habit, give 128 and the number of the signal.
CLEAN_EXITS = ("exited with 0", "exited with 143")


def log_tail(output: str) -> str:
    lines = output.splitlines()
    # A Go panic says what happened first, and then lists every goroutine.
    start = next((n for n in reversed(range(len(lines))) if lines[n].startswith(("panic:", "fatal error:"))), None)
    tail = lines[-_OUTPUT_LINES:] if start is None else lines[start : start + _OUTPUT_LINES]
    return "\n".join([OUTPUT_HEADING, *tail]) if tail else "It printed nothing."


def shows_crash(exit_report: str | None, output: str) -> bool:
    """A driver that gave up and exited has not crashed."""
    return bool(_CRASH.search(f"{exit_report}\n{log_tail(output)}"))
