"""The bar that a terminal gets, and a pipe does not."""

import os
import pty
from contextlib import closing

import pytest
from rich.console import Console

from dra_conformance.cli.progress import Progress, seconds_left
from dra_conformance.verdict.model import CheckResult

TAKES = {"T-1": 5, "T-2": 20, "T-3": 75}


@pytest.mark.parametrize(("done", "left"), [((), None), (["T-1"], None), (["T-1", "T-2"], 30), (TAKES, 0)])
def test_the_time_left_follows_the_pace_so_far(done, left):
    assert seconds_left(TAKES, set(done), elapsed=10) == left


@pytest.mark.parametrize(("opener", "has_bar"), [(pty.openpty, True), (os.pipe, False)])
def test_only_a_terminal_gets_a_bar(opener, has_bar, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    reader, writer = opener()
    with open(reader, "rb", buffering=0) as screen, open(writer, "w") as file:
        with closing(Progress(Console(file=file), TAKES, live=True)) as progress:
            progress.add(CheckResult(id="T-2", suite="made-up", title="A title", level="must", outcome="failed"), 3)
        file.write("the end\n")
        file.flush()
        shown = b""
        while b"the end" not in shown:
            shown += screen.read(1 << 16)

    assert b"T-2  A title" in shown
    assert (b"1 of 3 checks, 1 failed" in shown, b" left" in shown) == (has_bar, has_bar)
