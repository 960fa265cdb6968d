"""Saves the coverage counters of processes that are about to be killed. The tracer, a process of its own, kills too."""

import os
from contextlib import suppress
from pathlib import Path

from node_common.home import HOMES, write_atomically

# Also the GOCOVERDIR of programs that the agent starts.
FOLDER = HOMES / "go-coverage"


def save() -> None:
    """Before any kill. It does nothing unless a process that was built with -cover is watched."""
    for note in FOLDER.glob("*.watched"):
        with suppress(OSError, ValueError):
            pid, address, size = map(int, note.stem.split("-"))
            if content := read_memory(pid, address, size):
                write_atomically(note.with_suffix(".counts"), content)


def forget_all() -> None:
    """Those of an earlier agent, whose process ids mean nothing after a reboot."""
    for file in (*FOLDER.glob("*.watched"), *FOLDER.glob("*.counts")):
        file.unlink(missing_ok=True)


def read_memory(pid: int, address: int, size: int) -> bytes:
    """Empty unless all of it can be read."""
    with suppress(OSError, OverflowError), open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        if len(content := os.pread(memory.fileno(), size, address)) == size:
            return content
    return b""


class LastCounts:
    """Those of one process."""

    def __init__(self, pid: int, address: int, size: int) -> None:
        self._note: Path = FOLDER / f"{pid}-{address}-{size}.watched"
        write_atomically(self._note, b"")

    def take(self) -> bytes:
        """Once it has ended."""
        self._note.unlink(missing_ok=True)
        saved, content = self._note.with_suffix(".counts"), b""
        with suppress(FileNotFoundError):
            content = saved.read_bytes()
            saved.unlink()
        return content
