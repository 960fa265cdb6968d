"""Finds the processes whose program was built with -race or -cover, and the files that they write for that."""

import os
import re
import struct
from contextlib import suppress
from pathlib import Path

from node_agent.inspect import processes
from node_agent.inspect.build_info import has_flag, main_module
from node_agent.inspect.go.executable import Executable
from node_common.node_root import on_node


class Program:
    def __init__(self, executable: Executable) -> None:
        self.executable, self.module = executable, main_module(executable.build_info)
        self.has_race_detector = has_flag(executable.build_info, "-race")
        self.has_counters = has_flag(executable.build_info, "-cover")


class ProgramFinder:
    def __init__(self) -> None:
        self._by_file: dict[tuple[int, ...], Program | None] = {}
        # Each container has a file of its own for the same build.
        self._by_build: dict[tuple[int, bytes], Program] = {}

    def instrumented(self, pid: int) -> Program | None:
        with suppress(OSError, IndexError):
            file = file_of(pid)
            status = file.stat()
            if (key := (status.st_dev, status.st_ino, status.st_ctime_ns)) not in self._by_file:
                found = _program_in(file)
                if found and (found.has_race_detector or found.has_counters):
                    build = (status.st_size, found.executable.content_of(".note.go.buildid"))
                    self._by_file[key] = self._by_build.setdefault(build, found)
            return self._by_file.setdefault(key, None)
        return None


def module_of(pid: int) -> str | None:
    with suppress(OSError, IndexError):
        if found := _program_in(file_of(pid)):
            return found.module
    return None


def file_of(pid: int) -> Path:
    """A program whose libraries the node lacks is started as `ld.so --library-path FOLDERS PROGRAM`."""
    link = Path(f"/proc/{pid}/exe")
    if not link.readlink().name.startswith("ld-"):
        return link
    return _as_seen_by(pid, os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[3]))


def coverage_folder_of(pid: int) -> Path | None:
    folder = _environment_of(pid).get("GOCOVERDIR")
    return _as_seen_by(pid, folder) if folder else None


def outputs_of(pid: int, *, pod: str | None, session: int) -> list[Path]:
    """Where its standard error may end up, and the race detector's own log if GORACE asks for one."""
    found = [Path(f"/proc/{pid}/fd/2")]
    found += on_node("/var/log/pods").glob(f"*_{pod}/*/*.log") if pod else [Path(f"/proc/{session}/fd/2")]
    if log := re.search(r"log_path=[\"']?([^\s\"']+)", _environment_of(pid).get("GORACE", "")):
        prefix = _as_seen_by(pid, log[1])
        found += prefix.parent.glob(f"{prefix.name}.*")
    return [path for path in found if path.is_file()]


def launched_or_in_pod(pid: int, sessions: set[int]) -> tuple[str | None, int] | None:
    """Its pod, or None if the agent launched it, and its session. What else runs on a node is not the driver."""
    if (status := processes.status(pid)) is None:
        return None
    if status.session in sessions:
        return None, status.session
    pod = processes.pod_of(pid)
    return (pod, status.session) if pod and pod != processes.pod_of(os.getpid()) else None


def _program_in(file: Path) -> Program | None:
    with file.open("rb") as content, suppress(ValueError, IndexError, struct.error):
        return Program(Executable(content))
    return None


def _as_seen_by(pid: int, path: str) -> Path:
    return Path(f"/proc/{pid}/root{path}" if path.startswith("/") else f"/proc/{pid}/cwd/{path}")


def _environment_of(pid: int) -> dict[str, str]:
    entries = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
    return dict(entry.partition("=")[::2] for entry in entries)
