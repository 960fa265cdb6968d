"""The kubelet's plugins_registry: which sockets have a process behind them, and which process."""

import errno
import os
import shutil
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from node_agent.inspect import processes
from node_agent.inspect.go import last_counts
from node_agent.protocol import Registration, Registrations, TerminateDriver, Termination
from node_common.home import KUBELET_ROOT
from node_common.node_root import on_node

REGISTRY = KUBELET_ROOT / "plugins_registry"
PLUGINS = KUBELET_ROOT / "plugins"
TAP_PREFIX = "dra-conformance-tap"


class Registry:
    def __init__(self) -> None:
        self._last_answers: dict[Registration, dict[str, Any]] = {}

    def find(self, request: Registrations) -> list[Registration]:
        found = _listening(request.name_part)
        if not (request.get_info and found):
            return found
        with ThreadPoolExecutor(len(found)) as threads:
            return list(filter(None, threads.map(lambda entry: self._with_info(entry, request.seconds), found)))

    def _with_info(self, entry: Registration, seconds: float) -> Registration | None:
        from node_agent.inspect import dra_client

        try:
            info = dra_client.get_info(entry.socket, seconds)
        except TimeoutError:
            # Slow is not dead.
            info = self._last_answers.get(entry, {}) if _listener(Path(entry.socket)) == entry.pid else None
        if info is None:
            return None
        self._last_answers[entry] = info
        return msgspec.structs.replace(entry, **info)


def is_listening(path: str) -> bool:
    return _probe(Path(path) if os.path.exists(path) else on_node(path))[0] in (0, errno.EAGAIN)


def signal_driver(path: str, kill: bool) -> None:
    if not Path(path).is_relative_to(REGISTRY):
        raise ValueError(f"{path} is not a registration socket")
    if (pid := _listener(Path(path)) or 0) > 1 and pid != os.getpid():
        last_counts.save()
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL if kill else signal.SIGTERM)


def terminate_driver(request: TerminateDriver) -> Termination:
    """It looks at the socket as soon as the process has ended, before the kubelet starts its container again."""
    path, until = Path(request.socket), time.monotonic() + request.seconds
    pid = _listener(path) or 0
    signal_driver(request.socket, kill=False)
    while processes.status(pid) and time.monotonic() < until:
        time.sleep(0.01)
    return Termination(ended=not processes.status(pid), left_socket=path.exists())


def driver_behind(endpoint: str) -> int | None:
    """The process that serves a DRA plugin's endpoint. Never the node's first process, nor the agent."""
    if not Path(os.path.normpath(endpoint)).is_relative_to(KUBELET_ROOT):
        return None
    pid = _listener(Path(endpoint) if os.path.exists(endpoint) else on_node(endpoint)) or 0
    return pid if pid > 1 and pid != os.getpid() else None


def remove_dead_registrations() -> None:
    """The kubelet backs off from a socket that nobody answers, for up to two minutes after a driver is back."""
    for path in REGISTRY.glob("*.sock"):
        if _probe(path)[0] == errno.ECONNREFUSED:
            path.unlink(missing_ok=True)


def remove_dead_taps() -> None:
    """Those whose agent was killed."""
    for stale in REGISTRY.glob(f"{TAP_PREFIX}*"):
        if not is_listening(str(stale)):
            stale.unlink(missing_ok=True)
            shutil.rmtree(PLUGINS / stale.stem, ignore_errors=True)


def _listening(name_part: str) -> list[Registration]:
    found = []
    for path in REGISTRY.rglob("*"):
        if name_part in path.name and not path.name.startswith((TAP_PREFIX, ".")):
            with suppress(OSError):
                if (pid := _listener(path)) is not None:
                    session = status.session if (status := processes.status(pid)) else 0
                    since, pod, container = path.stat().st_ctime, processes.pod_of(pid), processes.container_of(pid)
                    found.append(Registration(str(path), pid, since, pod, session=session, container=container))
    return sorted(found, key=lambda entry: entry.since)


def _listener(path: Path) -> int | None:
    """None if nothing listens, and 0 if the process is out of the agent's sight."""
    code, pid = _probe(path)
    if code == errno.EAGAIN:
        return processes.listener_of(path) or 0
    return None if code else pid


def _probe(path: Path) -> tuple[int, int]:
    """The errno of a connection, and the pid behind it. It never waits: a full backlog gives EAGAIN."""
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        code = probe.connect_ex(str(path))
        return code, struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
