"""The ptrace requests that the tracer makes. Only the registers differ between x86-64 and arm64."""

import ctypes
import errno
import os
import struct
from typing import Any, NamedTuple

# As the kernel's audit names them.
X86_64, ARM64 = 0xC000003E, 0xC00000B7
SYSCALL_STOP, EVENT_STOP = 0x85, 128

_SYSCALL, _GET_REGISTERS, _SET_REGISTERS = 24, 0x4204, 0x4205
_SEIZE, _INTERRUPT, _LISTEN, _GET_SYSCALL_INFO = 0x4206, 0x4207, 0x4208, 0x420E
# TRACESYSGOOD, TRACEFORK, TRACEVFORK, TRACECLONE and TRACEEXEC. Without EXITKILL, the tracee outlives the tracer.
_OPTIONS = 0x1F
_WAIT_FOR_THREADS_TOO = 0x40000000
_NT_PRSTATUS, _NT_ARM_SYSTEM_CALL = 1, 0x404
_X86_ORIG_RAX = 15
# rdi, and x0.
_FIRST_ARGUMENT = {X86_64: 14, ARM64: 0}
_EXIT_GROUP = {X86_64: 231, ARM64: 94}
# rax, and x0.
_RESULT_REGISTER = {X86_64: 10, ARM64: 0}
_ENTRY, _EXIT = 1, 2
_INFO = struct.Struct("=B3xI16xq6Q")

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
_libc.ptrace.restype = ctypes.c_long
_info = ctypes.create_string_buffer(_INFO.size)


class SyscallEntry(NamedTuple):
    architecture: int
    number: int
    arguments: list[int]


class Exit(NamedTuple):
    architecture: int
    result: int


def seize(thread: int) -> None:
    _request(_SEIZE, thread, None, _OPTIONS)
    _request(_INTERRUPT, thread)


def resume(thread: int, signal: int = 0) -> None:
    _request(_SYSCALL, thread, None, signal)


def leave_stopped(thread: int) -> None:
    _request(_LISTEN, thread)


def wait() -> tuple[int, int] | None:
    """A thread and its status, or None if a signal came first. `os.waitpid` would go on waiting."""
    status = ctypes.c_int()
    if (thread := _libc.waitpid(-1, ctypes.byref(status), _WAIT_FOR_THREADS_TOO)) > 0:
        return thread, status.value
    if (code := ctypes.get_errno()) != errno.EINTR:
        raise OSError(code, os.strerror(code))
    return None


def syscall_of(thread: int) -> SyscallEntry | Exit | None:
    _request(_GET_SYSCALL_INFO, thread, _INFO.size, _info)
    kind, architecture, first, *arguments = _INFO.unpack(_info.raw)
    if kind == _ENTRY:
        return SyscallEntry(architecture, first, arguments)
    return Exit(architecture, first) if kind == _EXIT else None


def skip_syscall(thread: int, architecture: int) -> None:
    """At its entry."""
    _set_syscall(thread, architecture, -1)


def exit_in_place_of_syscall(thread: int, architecture: int, code: int) -> None:
    """At its entry."""
    _set_register(thread, _FIRST_ARGUMENT[architecture], code)
    _set_syscall(thread, architecture, _EXIT_GROUP[architecture])


def set_result(thread: int, architecture: int, result: int) -> None:
    """At its exit."""
    _set_register(thread, _RESULT_REGISTER[architecture], result)


def _set_syscall(thread: int, architecture: int, number: int) -> None:
    if architecture == ARM64:
        _exchange(_SET_REGISTERS, thread, _NT_ARM_SYSTEM_CALL, (ctypes.c_int * 1)(number), 4)
    else:
        _set_register(thread, _X86_ORIG_RAX, number)


def _set_register(thread: int, index: int, value: int) -> None:
    registers = (ctypes.c_int64 * 64)()
    size = _exchange(_GET_REGISTERS, thread, _NT_PRSTATUS, registers, ctypes.sizeof(registers))
    registers[index] = value
    _exchange(_SET_REGISTERS, thread, _NT_PRSTATUS, registers, size)


def _exchange(request: int, thread: int, kind: int, registers: "ctypes.Array[Any]", size: int) -> int:
    """Returns the size that the kernel used."""
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(registers), size)
    _request(request, thread, kind, vector)
    return int(vector[1])


def _request(request: int, thread: int, address: int | None = None, content: object = None) -> None:
    if _libc.ptrace(request, thread, address, content) < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
