"""Forks the agent's own Python programs from one process that has already imported them.

A run starts hundreds of fake drivers and tracers, and importing gRPC takes far longer than the rest of a start.
"""

import importlib
import multiprocessing
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import IO

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        __name__,
        "fake_driver.__main__",
        "fake_driver.standalone",
        "fake_driver.plugin.device_plugin",
        "node_agent.faults.tracer",
    ]
)
# An exit code can be read only once, and starting a process reads those of all the others.
_reading_exit_codes = threading.Lock()


class Forked:
    """What the supervisor needs of `subprocess.Popen`, for the `main` of a module. It leads a session."""

    def __init__(
        self, module: str, arguments: list[str], environment: Mapping[str, str], output: IO[bytes], with_input: bool
    ) -> None:
        source, sink = os.pipe() if with_input else (os.open(os.devnull, os.O_RDONLY), None)
        self.stdin: IO[bytes] | None = None if sink is None else os.fdopen(sink, "wb")
        # A Connection is how multiprocessing hands over a descriptor.
        with Connection(source) as reading, Connection(os.dup(output.fileno())) as writing, _reading_exit_codes:
            self._process = _CONTEXT.Process(
                target=_run, args=(module, arguments, dict(environment), reading, writing), name=module, daemon=True
            )
            self._process.start()
        self.pid = self._process.pid or 0

    def poll(self) -> int | None:
        with _reading_exit_codes:
            return self._process.exitcode

    def wait(self, timeout: float | None = None) -> int:
        multiprocessing.connection.wait([self._process.sentinel], timeout)
        if (code := self.poll()) is None:
            raise subprocess.TimeoutExpired(self._process.name, timeout or 0)
        return code

    def send_signal(self, how: signal.Signals) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, how)


def _run(module: str, arguments: list[str], environment: dict[str, str], source: Connection, sink: Connection) -> None:
    os.setsid()
    with source, sink:
        for given, standard in ((source, 0), (sink, 1), (sink, 2)):
            os.dup2(given.fileno(), standard)
    sys.stdin = os.fdopen(0, closefd=False)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = [module, *arguments]
    importlib.import_module(module).main()
