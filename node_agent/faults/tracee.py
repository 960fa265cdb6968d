"""Reads the arguments of a thread that is stopped at a system call. A bad address or descriptor raises OSError."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from node_agent.inspect import processes

AT_FDCWD = -100
_LONGEST_PATH, _MOST_WORDS = 4096, 32


def read(thread: int, address: int, size: int) -> bytes:
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def words_at(thread: int, address: int, count: int) -> tuple[int, ...]:
    content = read(thread, address, 8 * count)
    return struct.unpack_from(f"{len(content) // 8}Q", content)


def text_at(thread: int, address: int) -> str:
    return read(thread, address, _LONGEST_PATH).partition(b"\0")[0].decode(errors="replace")


def texts_at(thread: int, address: int) -> list[str]:
    """An array such as argv."""
    pointers = (*words_at(thread, address, _MOST_WORDS), 0)
    return [text_at(thread, pointer) for pointer in pointers[: pointers.index(0)]]


def link_of(thread: int, descriptor: int) -> str:
    is_cwd = descriptor & 0xFFFFFFFF == AT_FDCWD & 0xFFFFFFFF
    return f"/proc/{thread}/cwd" if is_cwd else f"/proc/{thread}/fd/{descriptor & 0xFFFFFFFF}"


def path_at(thread: int, folder: int, address: int) -> str:
    path = text_at(thread, address)
    whole = os.path.normpath(path if path.startswith("/") else f"{os.readlink(link_of(thread, folder))}/{path}")
    # A descriptor reads back without the link.
    return whole.removeprefix("/var") if f"{whole}/".startswith("/var/run/") else whole


def open_flags(thread: int, syscall: str, argument: int) -> int:
    return words_at(thread, argument, 1)[0] if syscall == "openat2" else argument


def process_of(thread: int) -> int:
    with open(f"/proc/{thread}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("Tgid:"))


@contextmanager
def socket_of(thread: int, descriptor: int) -> Iterator[socket.socket]:
    """A copy, to ask what it is. It shares its flags with the driver's, so nothing may be set on it."""
    process = processes.open_pidfd(process_of(thread))
    try:
        copy = processes.copy_descriptor(process, descriptor & 0x7FFFFFFF)
    finally:
        os.close(process)
    with socket.socket(fileno=copy) as borrowed:
        yield borrowed
