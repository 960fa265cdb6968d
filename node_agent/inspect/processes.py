"""What /proc tells of the node's processes. An agent in a pod sees them through hostPID."""

import ctypes
import errno
import os
import re
import socket
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from node_agent.protocol import ProcessFacts

_NRI_SOCKET = "/nri/nri.sock"
# The same on every architecture that Kubernetes runs on.
_SYS_PIDFD_OPEN, _SYS_PIDFD_GETFD = 434, 438
_libc = ctypes.CDLL(None, use_errno=True)
_CONTAINER_CGROUP = re.compile(r"[0-9a-f]{64}")
_POD_CGROUP = re.compile(r"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){4}[0-9a-f]{8}|[0-9a-f]{32})")


class Status(NamedTuple):
    session: int
    started_ticks: int


class UnixSocket(NamedTuple):
    inode: int
    path: str
    listens: bool


def pids() -> list[int]:
    return sorted(int(name) for name in os.listdir("/proc") if name.isdecimal())


def status(pid: int) -> Status | None:
    """None if the process has ended."""
    with suppress(OSError):
        fields = _stat_fields(pid)
        if fields[0] not in (b"Z", b"X"):
            return Status(int(fields[3]), int(fields[19]))
    return None


def parent_of(pid: int) -> int | None:
    with suppress(OSError):
        return int(_stat_fields(pid)[1])
    return None


def _stat_fields(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def pod_of(pid: int) -> str | None:
    uid = _in_cgroup(pid, _POD_CGROUP)
    return uid and uid.replace("_", "-")


def container_of(pid: int) -> str | None:
    return _in_cgroup(pid, _CONTAINER_CGROUP)


def _in_cgroup(pid: int, pattern: re.Pattern[str]) -> str | None:
    with suppress(OSError):
        # The last, since the node may itself be a pod of another cluster.
        if found := pattern.findall(Path(f"/proc/{pid}/cgroup").read_text()):
            return str(found[-1])
    return None


def boot_id(pid: int) -> str:
    with suppress(OSError):
        return Path(f"/proc/{pid}/root/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


def facts(pid: int, launched: Collection[int]) -> ProcessFacts | None:
    """`launched` has the processes that the agent started, each of which leads a session."""
    if (found := status(pid)) is None:
        return None
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - found.started_ticks / os.sysconf("SC_CLK_TCK")
    connected = any(map(_is_connected_to_nri, _processes_of_driver(pid, found.session, launched)))
    return ProcessFacts(age, connected, boot_id(pid))


def listener_of(file: Path) -> int | None:
    """The process that listens on a socket, found without connecting to it."""
    for pid in pids():
        held = _socket_descriptors(pid).values()
        for found in _unix_sockets(pid) if held else []:
            with suppress(OSError):
                if found.listens and found.inode in held and file.samefile(f"/proc/{pid}/root/{found.path}"):
                    return pid
    return None


def _processes_of_driver(pid: int, session: int, launched: Collection[int]) -> set[int]:
    pod = pod_of(pid)
    # What the agent launches is in the agent's pod, with every other driver that it launched.
    if pod and session not in launched and pod != pod_of(os.getpid()):
        others = {other for other in pids() if pod_of(other) == pod}
    elif session in launched or session == pid:
        others = {other for other in pids() if (found := status(other)) and found.session == session}
    else:
        others = set()
    return {pid, *others} - {os.getpid()}


def _is_connected_to_nri(pid: int) -> bool:
    try:
        process = open_pidfd(pid)
        try:
            return any(_peer(process, number).endswith(_NRI_SOCKET) for number in _socket_descriptors(pid))
        finally:
            os.close(process)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.EPERM, errno.EACCES):
            return False
    # Before Linux 5.6, or where tracing is forbidden. The runtime's end of a connection is listed in the plugin's
    # network namespace, so this errs only if another plugin shares that.
    return any(found.path.endswith(_NRI_SOCKET) and not found.listens for found in _unix_sockets(pid))


def open_pidfd(pid: int) -> int:
    # A Python that was built for old kernels, as that of the agent's image is, has no os.pidfd_open.
    return _descriptor_from(_SYS_PIDFD_OPEN, pid, 0)


def copy_descriptor(pidfd: int, number: int) -> int:
    return _descriptor_from(_SYS_PIDFD_GETFD, pidfd, number, 0)


def _descriptor_from(syscall: int, *arguments: int) -> int:
    descriptor: int = _libc.syscall(syscall, *arguments)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _peer(process: int, number: int) -> str:
    """The path that a descriptor of another process is connected to, if any."""
    try:
        copy = copy_descriptor(process, number)
    except OSError as error:
        if error.errno == errno.EBADF:
            return ""
        raise
    try:
        borrowed = socket.socket(fileno=copy)
    except OSError:
        os.close(copy)
        return ""
    with borrowed, suppress(OSError):
        if borrowed.family == socket.AF_UNIX:
            return os.fsdecode(borrowed.getpeername())
    return ""


def _socket_descriptors(pid: int) -> dict[int, int]:
    """The inode of each."""
    found = {}
    with suppress(OSError):
        for number in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                if (target := os.readlink(f"/proc/{pid}/fd/{number}")).startswith("socket:["):
                    found[int(number)] = int(target.removeprefix("socket:[").removesuffix("]"))
    return found


def _unix_sockets(pid: int) -> list[UnixSocket]:
    """Those with a path, in the network namespace of the process."""
    with suppress(OSError):
        table = Path(f"/proc/{pid}/net/unix").read_text(errors="replace")
        rows = re.findall(r"^\w+: \w+ \w+ (\w+) \w+ \w+ +(\d+) (.+)$", table, re.MULTILINE)
        return [UnixSocket(int(inode), path, flags == "00010000") for flags, inode, path in rows]
    return []
