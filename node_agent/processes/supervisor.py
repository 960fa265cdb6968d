"""Starts and ends every process of the agent's: fakes, programs, commands and the tracer."""

import os
import signal
import subprocess
import threading
from collections.abc import Hashable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from node_agent.processes.forked import Forked

_OUTPUT_BYTES = 200_000

Process = subprocess.Popen[bytes] | Forked


class ProcessSupervisor:
    """Each process leads a session, and is ended with its group: a launch script may have the driver as its child."""

    def __init__(self) -> None:
        self._processes: dict[Hashable, Process] = {}
        self._lock = threading.Lock()

    def start(self, key: Hashable, command: list[str], environment: Mapping[str, str], output: IO[bytes]) -> Process:
        """Replaces the process that had this key."""
        self.stop(key)
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        return self._look_after(key, process)

    def fork(
        self,
        key: Hashable,
        module: str,
        arguments: list[str],
        environment: Mapping[str, str],
        output: IO[bytes],
        *,
        with_input: bool = False,
    ) -> Process:
        """As `start`, for one of the agent's own Python programs."""
        self.stop(key)
        return self._look_after(key, Forked(module, arguments, environment, output, with_input))

    def stop(self, key: Hashable, grace_seconds: float = 0) -> None:
        if process := self.release(key):
            if grace_seconds:
                _signal_group(process, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(grace_seconds)
            _signal_group(process, signal.SIGKILL)
            if process.stdin:
                process.stdin.close()
            process.wait()

    def release(self, key: Hashable) -> Process | None:
        """Stop looking after it, and leave its group alone."""
        with self._lock:
            return self._processes.pop(key, None)

    def get(self, key: Hashable) -> Process | None:
        return self._processes.get(key)

    def pids(self) -> list[int]:
        with self._lock:
            return [process.pid for process in self._processes.values()]

    def _look_after(self, key: Hashable, process: Process) -> Process:
        with self._lock:
            self._processes[key] = process
        return process


def _signal_group(process: Process, how: signal.Signals) -> None:
    try:
        os.killpg(process.pid, how)
    except ProcessLookupError:
        # One that has only just been forked has yet to make its session.
        process.send_signal(how)


def tail(output: IO[bytes]) -> str:
    output.seek(max(0, os.fstat(output.fileno()).st_size - _OUTPUT_BYTES))
    return output.read(_OUTPUT_BYTES).decode(errors="replace")


def log_tail(file: Path) -> str:
    with suppress(FileNotFoundError), file.open("rb") as output:
        return tail(output)
    return ""
