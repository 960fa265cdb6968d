"""Starts and ends every process of the agent's: fakes, programs, commands and the tracer."""

import os
import signal
import subprocess
import threading
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

_OUTPUT_BYTES = 200_000

Process = subprocess.Popen[bytes]


class Supervisor:
    """Each process leads a session, and is ended with its group: a launch script may have the driver as its child."""

    def __init__(self) -> None:
        self._processes: dict[Hashable, Process] = {}
        self._lock = threading.Lock()

    def start(
        self,
        key: Hashable,
        command: list[str],
        environment: Mapping[str, str],
        output: IO[bytes],
        *,
        with_input: bool = False,
    ) -> Process:
        """Replaces the process that had this key."""
        self.stop(key)
        source = subprocess.PIPE if with_input else subprocess.DEVNULL
        process = subprocess.Popen(
            command, env=environment, stdin=source, stdout=output, stderr=output, start_new_session=True
        )
        with self._lock:
            self._processes[key] = process
        return process

    def stop(self, key: Hashable, grace_seconds: float = 0) -> None:
        if process := self.release(key):
            if grace_seconds:
                _signal_group(process, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(grace_seconds)
            _signal_group(process, signal.SIGKILL)
            process.communicate()

    def release(self, key: Hashable) -> Process | None:
        """Stop looking after it, and leave its group alone."""
        with self._lock:
            return self._processes.pop(key, None)

    def get(self, key: Hashable) -> Process | None:
        return self._processes.get(key)

    def pids(self) -> list[int]:
        with self._lock:
            return [process.pid for process in self._processes.values()]


def _signal_group(process: Process, how: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, how)


def tail(output: IO[bytes]) -> str:
    output.seek(max(0, os.fstat(output.fileno()).st_size - _OUTPUT_BYTES))
    return output.read(_OUTPUT_BYTES).decode(errors="replace")


def log_tail(file: Path) -> str:
    with suppress(FileNotFoundError), file.open("rb") as output:
        return tail(output)
    return ""
