"""Reads what a driver printed."""

import re

from dra_conformance.driver.launch.ending import Ending, Exited, Killed

OUTPUT_HEADING = "Its output:"
_OUTPUT_LINES = 15
# The words of Go's and Rust's runtimes.
_PANIC = re.compile(r"^(panic:|fatal error:)|panicked at")
# The words of glibc's and musl's loaders.
_UNFIT_LIBRARY = re.compile(
    r"^.*(version `.+' not found \(required by |symbol lookup error: |Error relocating ).*", re.MULTILINE
)
_GOROUTINE = re.compile(r"^goroutine \d+ .*\[.+\]:$", re.MULTILINE)
_BY_GOS_RUNTIME = Exited(2)


def log_tail(output: str) -> str:
    tail = _last_words(output)
    return "\n".join([OUTPUT_HEADING, *tail]) if tail else "It printed nothing."


def shows_crash(ending: Ending | None, output: str) -> bool:
    """A driver that gave up and exited has not crashed."""
    # The list of goroutines can be so long that the end of the log has nothing else.
    if ending == _BY_GOS_RUNTIME and _GOROUTINE.search(output):
        return True
    return isinstance(ending, Killed) or any(map(_PANIC.search, _last_words(output)))


def loader_complaint(output: str) -> str | None:
    return found[0].strip() if (found := _UNFIT_LIBRARY.search(output)) else None


def _last_words(output: str) -> list[str]:
    lines = output.splitlines()
    # A Go panic says what happened first, and then lists every goroutine.
    start = next((n for n in reversed(range(len(lines))) if lines[n].startswith(("panic:", "fatal error:"))), None)
    return lines[-_OUTPUT_LINES:] if start is None else lines[start : start + _OUTPUT_LINES]
