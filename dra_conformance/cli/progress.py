"""A line for each finished check and, on a terminal, a bar below them with the time left."""

import os
import time
from collections.abc import Mapping

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from dra_conformance.report import terminal
from dra_conformance.verdict.model import CheckResult


def seconds_left(takes: Mapping[str, float], done: set[str], elapsed: float) -> float | None:
    """By the pace so far, with each check weighed by its usual time. None until a tenth of the work is done."""
    whole, finished = sum(takes.values()), sum(takes.get(check, 0) for check in done)
    return elapsed * (whole - finished) / finished if finished and finished >= whole / 10 else None


class Progress:
    def __init__(self, console: Console, takes: Mapping[str, float], *, live: bool) -> None:
        self._console, self._takes, self._began = console, takes, time.monotonic()
        self._done: set[str] = set()
        self._finished = self._failed = 0
        self._left_and_when: tuple[float | None, float] = (None, 0)
        self._live: Live | None = None
        if live and console.is_terminal and not console.is_dumb_terminal and os.isatty(console.file.fileno()):
            # pytest takes over the standard output while it collects, so the bar keeps a descriptor of its own.
            self._console = Console(
                file=os.fdopen(os.dup(console.file.fileno()), "w", encoding="utf-8"), highlight=False
            )
            self._live = Live(
                console=self._console,
                get_renderable=self._bar,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )

    def add(self, result: CheckResult, total: int) -> None:
        self._done.add(result.id)
        self._finished += 1
        self._failed += result.went_wrong
        elapsed = time.monotonic() - self._began
        self._left_and_when = (seconds_left(self._takes, self._done, elapsed), elapsed)
        # Not sooner: downloads have bars of their own.
        if self._live:
            self._live.start(refresh=True)
        self.console.print(terminal.progress_line(result, self._finished, total), soft_wrap=True)

    @property
    def console(self) -> Console:
        """What is printed through it goes above the bar."""
        return self._console

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._console.file.close()

    def _bar(self) -> Table:
        elapsed = time.monotonic() - self._began
        estimate, made_at = self._left_and_when
        left = None if estimate is None else max(estimate - (elapsed - made_at), 1)
        facts = [f"{len(self._done)} of {len(self._takes)} checks", *([f"{self._failed} failed"] * bool(self._failed))]
        facts += [f"{_clock(elapsed)} so far", *([f"about {_clock(left)} left"] if left is not None else [])]
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(total=len(self._takes), completed=len(self._done), width=24), ", ".join(facts))
        return row


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
