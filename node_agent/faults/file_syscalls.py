"""The system calls that change files, and which file a stopped thread is about to change."""

import errno
import os
import re
import stat
from contextlib import suppress
from typing import NamedTuple

from node_agent.faults import tracee
from node_agent.faults.ptrace import ARM64, X86_64, SyscallEntry
from node_agent.faults.tracee import AT_FDCWD


class Syscall(NamedTuple):
    name: str
    x86_64: int
    arm64: int | None
    # The positions of the arguments that name the file: a descriptor, a path, or a folder's descriptor and a path.
    descriptor: int | None
    path: int | None
    # What it fails with: as on a full disk, or on a faulty one.
    error: int = errno.ENOSPC
    # The position of open's flags.
    flags: int | None = None


SYSCALLS = [
    Syscall("open", 2, None, None, 0, flags=1),
    Syscall("openat", 257, 56, 0, 1, flags=2),
    Syscall("openat2", 437, 437, 0, 1, flags=2),
    Syscall("creat", 85, None, None, 0),
    Syscall("write", 1, 64, 0, None),
    Syscall("writev", 20, 66, 0, None),
    Syscall("pwrite64", 18, 68, 0, None),
    Syscall("pwritev", 296, 70, 0, None),
    Syscall("pwritev2", 328, 287, 0, None),
    Syscall("sendfile", 40, 71, 0, None),
    Syscall("copy_file_range", 326, 285, 2, None),
    Syscall("ftruncate", 77, 46, 0, None),
    Syscall("fallocate", 285, 47, 0, None),
    Syscall("fsync", 74, 82, 0, None, errno.EIO),
    Syscall("fdatasync", 75, 83, 0, None, errno.EIO),
    Syscall("rename", 82, None, None, 1),
    Syscall("renameat", 264, 38, 2, 3),
    Syscall("renameat2", 316, 276, 2, 3),
    Syscall("link", 86, None, None, 1),
    Syscall("linkat", 265, 37, 2, 3),
    Syscall("symlink", 88, None, None, 1),
    Syscall("symlinkat", 266, 36, 1, 2),
    Syscall("unlink", 87, None, None, 0, errno.EIO),
    Syscall("unlinkat", 263, 35, 0, 1, errno.EIO),
    Syscall("rmdir", 84, None, None, 0, errno.EIO),
    Syscall("mkdir", 83, None, None, 0),
    Syscall("mkdirat", 258, 34, 0, 1),
    Syscall("chmod", 90, None, None, 0, errno.EIO),
    Syscall("fchmod", 91, 52, 0, None, errno.EIO),
    Syscall("fchmodat", 268, 53, 0, 1, errno.EIO),
]
_BY_NUMBER = {(X86_64, one.x86_64): one for one in SYSCALLS} | {(ARM64, one.arm64): one for one in SYSCALLS}
# Logs, with those of klog and of the fake driver, and what an interpreter caches.
_NO_STATE = re.compile(
    r"\.log(\.|$)|^/var/log/|\.(INFO|WARNING|ERROR)(\.|$)|/calls\.jsonl$|/__pycache__|^/memfd:| \(deleted\)$|\.sock$"
    # What Go writes into GOCOVERDIR.
    r"|/(tmp\.)?cov(meta|counters)\.[0-9a-f]{32}"
)
_NUMBERED = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{4}:[0-9a-f]{2}(:[0-9a-f]{2}\.[0-7])?|[0-9a-f]{6,}|[0-9]+"
)


class FileOperation(NamedTuple):
    syscall: Syscall
    # As the driver sees it.
    path: str
    # The file that a rename takes away.
    source: str


def pattern_of(path: str) -> str:
    """The same for each claim, each device and each temporary file."""
    return _NUMBERED.sub("*", path)


def operation_at(thread: int, entry: SyscallEntry) -> FileOperation | None:
    syscall = _BY_NUMBER.get((entry.architecture, entry.number))
    # A bad address or descriptor fails the call by itself.
    with suppress(OSError, OverflowError):
        if syscall and (path := _file_of(thread, syscall, entry.arguments)) and not _NO_STATE.search(path):
            return FileOperation(syscall, path, _source_of(thread, syscall, entry.arguments))
    return None


def _file_of(thread: int, syscall: Syscall, arguments: list[int]) -> str | None:
    descriptor = AT_FDCWD if syscall.descriptor is None else arguments[syscall.descriptor]
    if syscall.path is None:
        link = tracee.link_of(thread, descriptor)
        return os.readlink(link) if _holds_state(thread, link) else None
    if syscall.flags is not None:
        flags = tracee.open_flags(thread, syscall.name, arguments[syscall.flags])
        if not flags & (os.O_CREAT | os.O_TRUNC):
            return None
    path = tracee.path_at(thread, descriptor, arguments[syscall.path])
    return None if path in ("/dev/null", "/dev/stdout", "/dev/stderr") else path


def _source_of(thread: int, syscall: Syscall, arguments: list[int]) -> str:
    if syscall.name == "rename":
        return tracee.path_at(thread, AT_FDCWD, arguments[0])
    return tracee.path_at(thread, arguments[0], arguments[1]) if syscall.name.startswith("renameat") else ""


def _holds_state(thread: int, link: str) -> bool:
    """Not a socket, a pipe or a device, nor the driver's output."""
    status = os.stat(link)
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        return False
    outputs = (tracee.link_of(thread, number) for number in (1, 2))
    return not any(os.path.exists(output) and os.path.samestat(status, os.stat(output)) for output in outputs)
