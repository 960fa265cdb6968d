"""The system calls by which a driver reaches hardware, and which of them a stopped thread is about to make."""

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from node_agent.faults import local_sockets, tracee
from node_agent.faults.ptrace import ARM64, X86_64, SyscallEntry
from node_agent.faults.tracee import AT_FDCWD
from node_agent.inspect import kernel_files

EXEC = "exec"
_MOST_BYTES = 512
# The types of ioctl that libraries use on any descriptor: of terminals, and of file systems.
_NOT_FOR_HARDWARE = (ord("T"), ord("f"), 0x94)
# Among a socket's: SIOCGIFNAME to SIOCGIFMTU and their like, which only ask.
_SOCKET_READS = (0x8910, 0x8912, 0x8913, 0x8915, 0x8917, 0x8919, 0x891B, 0x891D, 0x8921, 0x8927, 0x8933, 0x8942)
_SOCKET_TYPE = 0x89
# The bytes of an ifreq that hold them.
_NAME_AND_VALUE = 20


class HardwareCall(NamedTuple):
    syscall: str
    # A file, a daemon's address or a netlink request. For an ioctl, also its number.
    path: str
    # It is not known to be a mere read.
    changes: bool = True
    # What tells it from other calls of its name: the value, the arguments or the message.
    content: bytes = b""
    reaches_machine: bool = False
    error: int = errno.EIO
    # What an open is about to truncate away, of a plain file that stands in for one of sysfs.
    truncated: bytes | None = None


_Arguments = list[int]
_Decoder = Callable[[int, _Arguments], HardwareCall | None]


def _on_file(
    thread: int, syscall: str, path: str, reachable: str, *, changes: bool, content: bytes = b""
) -> HardwareCall | None:
    if not kernel_files.is_hardware(path, reachable):
        return None
    is_real = kernel_files.reaches_machine(thread, path, reachable, changes=changes)
    return HardwareCall(syscall, path, changes, content, is_real)


def _open(syscall: str) -> _Decoder:
    def decode(thread: int, arguments: _Arguments) -> HardwareCall | None:
        folder, address, flags = ([AT_FDCWD, *arguments] if syscall == "open" else arguments)[:3]
        if (flags := tracee.open_flags(thread, syscall, flags)) & os.O_PATH:
            return None
        path = tracee.path_at(thread, folder, address)
        call = _on_file(thread, "open", path, reachable := f"/proc/{thread}/root{path}", changes=False)
        return call._replace(truncated=kernel_files.plain_content(reachable)) if call and flags & os.O_TRUNC else call

    return decode


def _written(thread: int, descriptor: int, address: int, size: int) -> HardwareCall | None:
    link = tracee.link_of(thread, descriptor)
    path = os.readlink(link)
    # The driver's output does not count, but a shell redirects to the same descriptors.
    if not (kernel_files.is_setting(path) if descriptor in (1, 2) else path.startswith(("/", "socket:"))):
        return None
    content = tracee.read(thread, address, min(size, _MOST_BYTES))
    if not path.startswith("socket:"):
        return _on_file(thread, "write", path, link, changes=True, content=content)
    if not (message := local_sockets.sent(thread, descriptor, content)):
        return None
    error = errno.EIO if message.syscall == "netlink" else errno.ECONNRESET
    return HardwareCall(message.syscall, message.place, message.changes, message.content, error=error)


def _write(thread: int, arguments: _Arguments) -> HardwareCall | None:
    return _written(thread, *arguments[:3])


def _write_vector(thread: int, arguments: _Arguments) -> HardwareCall | None:
    return _written(thread, arguments[0], *tracee.words_at(thread, arguments[1], 2)) if arguments[2] else None


def _send_message(thread: int, arguments: _Arguments) -> HardwareCall | None:
    _, _, vector, length = tracee.words_at(thread, arguments[1], 4)
    return _write_vector(thread, [arguments[0], vector, length])


def _connect(thread: int, arguments: _Arguments) -> HardwareCall | None:
    address = local_sockets.daemon_at(tracee.read(thread, arguments[1], min(arguments[2], _MOST_BYTES)))
    return HardwareCall("connect", address, changes=False, error=errno.ECONNREFUSED) if address else None


def _ioctl(thread: int, arguments: _Arguments) -> HardwareCall | None:
    link, request = tracee.link_of(thread, arguments[0]), arguments[1] & 0xFFFFFFFF
    kind, path = request >> 8 & 0xFF, os.readlink(link)
    is_socket = stat.S_ISSOCK(os.stat(link).st_mode)
    # /dev/net/tun shares its type with terminals.
    if (kind in _NOT_FOR_HARDWARE and not path.endswith("/net/tun")) or (is_socket and kind != _SOCKET_TYPE):
        return None
    # A request without a size takes a plain number.
    content = str(arguments[2]).encode()
    with suppress(OSError, OverflowError):
        size = _NAME_AND_VALUE if is_socket else min(request >> 16 & 0x3FFF, 64)
        content = tracee.read(thread, arguments[2], size) or content
    if is_socket:
        return HardwareCall(f"ioctl {request:#x}", "a socket", request not in _SOCKET_READS, content)
    if path.startswith("anon_inode:"):
        # The descriptor of a VFIO device or an iommufd.
        return HardwareCall(f"ioctl {request:#x}", path, content=content, reaches_machine=True)
    return _on_file(thread, f"ioctl {request:#x}", path, link, changes=True, content=content)


def _at_path(syscall: str, folder: int | None, path: int, error: int = errno.EIO) -> _Decoder:
    def decode(thread: int, arguments: _Arguments) -> HardwareCall:
        where = tracee.path_at(thread, AT_FDCWD if folder is None else arguments[folder], arguments[path])
        return HardwareCall(syscall, where, error=error)

    return decode


def _exec(folder: int | None, path: int) -> _Decoder:
    def decode(thread: int, arguments: _Arguments) -> HardwareCall:
        program = tracee.path_at(thread, AT_FDCWD if folder is None else arguments[folder], arguments[path])
        return HardwareCall(EXEC, program, content="\0".join(tracee.texts_at(thread, arguments[path + 1])).encode())

    return decode


# By their numbers on x86-64 and on arm64.
SYSCALLS: list[tuple[int, int | None, _Decoder]] = [
    (2, None, _open("open")),
    (257, 56, _open("openat")),
    (437, 437, _open("openat2")),
    (1, 64, _write),
    (18, 68, _write),
    (44, 206, _write),
    (20, 66, _write_vector),
    (46, 211, _send_message),
    (42, 203, _connect),
    (16, 29, _ioctl),
    (165, 40, _at_path("mount", None, 1)),
    (429, 429, _at_path("mount", 2, 3)),
    (166, 39, _at_path("umount", None, 0, errno.EBUSY)),
    (133, None, _at_path("mknod", None, 0)),
    (259, 33, _at_path("mknod", 0, 1)),
    (59, 221, _exec(None, 0)),
    (322, 281, _exec(0, 1)),
]
_BY_NUMBER = {key: decode for x86_64, arm64, decode in SYSCALLS for key in ((X86_64, x86_64), (ARM64, arm64))}


def call_at(thread: int, entry: SyscallEntry) -> HardwareCall | None:
    # A bad address or descriptor fails the call by itself.
    with suppress(OSError, OverflowError, ValueError, TypeError, IndexError):
        if decode := _BY_NUMBER.get((entry.architecture, entry.number)):
            return decode(thread, entry.arguments)
    return None
