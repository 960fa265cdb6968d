"""PID 1 of the control plane or a node: starts services, reaps orphans, and dies when one dies or is stopped."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn


@dataclass
class _Child:
    name: str
    process: subprocess.Popen[bytes]
    # Its end is expected, and no reason to take the cluster down.
    may_end: bool
    ended: threading.Event = field(default_factory=threading.Event)


class Supervisor:
    def __init__(self, environment: dict[str, str], logs: dict[str, int], on_death: Callable[[str, str], None]) -> None:
        """`logs` holds an open file for each service. `on_death` gets the name of one that died, and how."""
        self._environment, self._logs, self._on_death = environment, logs, on_death
        self._children: dict[int, _Child] = {}
        self._lock = threading.Lock()
        self._spawned = threading.Event()
        threading.Thread(target=self._reap, daemon=True).start()

    def start(
        self,
        name: str,
        command: list[str],
        environment: dict[str, str] | None = None,
        pass_fds: tuple[int, ...] = (),
        *,
        may_end: bool = False,
    ) -> int:
        if self.is_running(name):
            raise RuntimeError(f"{name} is already running")
        return self._spawn(name, name, command, environment or {}, pass_fds, may_end).process.pid

    def is_running(self, name: str) -> bool:
        return self._find(name) is not None

    def run(self, log: str, command: list[str]) -> bool:
        child = self._spawn("", log, command, {}, (), may_end=True)
        child.ended.wait()
        return child.process.returncode == 0

    def stop(self, name: str, how: signal.Signals = signal.SIGKILL, grace: float = 10) -> None:
        if child := self._find(name):
            child.may_end = True
            with suppress(ProcessLookupError):
                os.kill(child.process.pid, how)
            if not child.ended.wait(grace):
                os.kill(child.process.pid, signal.SIGKILL)
                child.ended.wait()

    def _find(self, name: str) -> _Child | None:
        with self._lock:
            return next((child for child in self._children.values() if child.name == name), None)

    def _spawn(
        self,
        name: str,
        log: str,
        command: list[str],
        environment: dict[str, str],
        pass_fds: tuple[int, ...],
        may_end: bool,
    ) -> _Child:
        with self._lock:
            process = subprocess.Popen(
                command,
                env=self._environment | environment,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=self._logs[log],
                stderr=self._logs[log],
                pass_fds=pass_fds,
            )
            child = self._children[process.pid] = _Child(name, process, may_end)
        self._spawned.set()
        return child

    def _reap(self) -> None:
        while True:
            self._spawned.clear()
            try:
                pid, status = os.waitpid(-1, os.WUNTRACED)
            except ChildProcessError:
                self._spawned.wait()
                continue
            if os.WIFSTOPPED(status):
                if (child := self._children.get(pid)) and not child.may_end:
                    self._on_death(child.name, f"was stopped by signal {os.WSTOPSIG(status)}")
                continue
            with self._lock:
                child = self._children.pop(pid, None)
            if child:
                code = child.process.returncode = os.waitstatus_to_exitcode(status)
                child.ended.set()
                if not child.may_end:
                    self._on_death(child.name, f"was killed by signal {-code}" if code < 0 else f"exited with {code}")


def await_true(what: str, condition: Callable[[], object], seconds: float) -> None:
    began = time.monotonic()
    while not condition():
        if (waited := time.monotonic() - began) > seconds:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        # Ever less often: on a slow machine, the asking would hold up what is awaited.
        time.sleep(0.02 + waited / 30)


def accepts_connections(family: socket.AddressFamily, address: str | tuple[str, int]) -> bool:
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def end_namespace() -> NoReturn:
    """When PID 1 exits, the kernel kills all else in its namespace."""
    sys.stderr.flush()
    os._exit(1)
