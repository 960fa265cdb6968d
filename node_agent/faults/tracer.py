"""A program that lists the file operations and hardware calls of a running process, and disturbs one of them.

Standard input brings the process and the fault as JSON, then the seconds after which to end a stall. Standard output
gets a line of JSON for each call. However this program ends, the kernel detaches it and the process runs on.
"""

import errno
import hashlib
import json
import os
import select
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from node_agent.faults import hardware_syscalls, ptrace
from node_agent.faults.file_syscalls import operation_at, pattern_of
from node_agent.faults.hardware_syscalls import EXEC
from node_agent.inspect import kernel_files
from node_agent.inspect.go import last_counts
from node_agent.protocol.fault import Action, Fault
from node_agent.protocol.traced import TracedCall

ATTACHED = "attached"
_TICK_SECONDS = 0.01
_STOP_SIGNALS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)


class _Entered(NamedTuple):
    call: TracedCall
    # What is to be done to it.
    action: Action | None = None
    error: int = 0


class Tracer:
    def __init__(self, pid: int, fault: object) -> None:
        self._pid, self._fault = pid, msgspec.convert(fault, Fault) if fault else None
        self._program = _program_of(pid)
        self._counts: Counter[tuple[str, str]] = Counter()
        self._changes = 0
        # By thread: the call that it is in, and the helper program that it has just become.
        self._entered: dict[int, _Entered] = {}
        self._helpers: dict[int, _Entered] = {}
        self._stalled: dict[int, TracedCall] = {}
        # Steps that wait at their entry until a helper that is being started has been counted.
        self._held: dict[int, ptrace.SyscallEntry] = {}
        self._truncated: dict[str, bytes] = {}
        self._refusing: set[str] = set()
        self._resume_at = float("inf")
        self._has_ticked = self._is_ending = False

    def attach(self) -> None:
        ptrace.seize(self._pid)
        seen = {self._pid}
        while new := set(map(int, os.listdir(f"/proc/{self._pid}/task"))) - seen:
            seen |= new
            for thread in new:
                # It has ended, or a seized thread made it and it is traced already.
                with suppress(ProcessLookupError, PermissionError):
                    ptrace.seize(thread)

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGALRM, self._on_signal)
        signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
        print(ATTACHED, flush=True)
        # A skipped call must still get its error.
        while not self._is_ending or any(one.action == "fail" for one in self._entered.values()):
            # A thread may be killed at any moment.
            with suppress(ProcessLookupError):
                if stop := ptrace.wait():
                    self._on_stop(*stop)
                if self._has_ticked:
                    self._on_tick()
                while self._held and not self._is_starting_helper():
                    thread = next(iter(self._held))
                    self._on_syscall(thread, self._held.pop(thread))

    def _on_signal(self, number: int, _: object) -> None:
        self._has_ticked = True
        self._is_ending |= number == signal.SIGTERM

    def _on_tick(self) -> None:
        self._has_ticked = False
        if select.select([0], [], [], 0)[0]:
            if words := os.read(0, 4096).split():
                self._resume_at = time.monotonic() + float(words[-1])
            else:
                self._is_ending = True
        while self._stalled and time.monotonic() >= self._resume_at:
            ptrace.resume(self._stalled.popitem()[0])

    def _on_stop(self, thread: int, status: int) -> None:
        self._held.pop(thread, None)
        if not os.WIFSTOPPED(status):
            self._on_end(thread)
            return
        cause, event = os.WSTOPSIG(status), status >> 16
        if cause == ptrace.SYSCALL_STOP:
            self._on_syscall(thread, ptrace.syscall_of(thread))
        elif event == ptrace.EVENT_STOP and cause in _STOP_SIGNALS:
            ptrace.leave_stopped(thread)
        else:
            # A helper that the driver ends gets its signal once the stall is over, and before it has done anything.
            if not event and cause in (signal.SIGTERM, signal.SIGINT) and (helper := self._helpers.get(thread)):
                _report(replace(helper.call, cut_short=True))
            ptrace.resume(thread, 0 if event else cause)

    def _on_end(self, thread: int) -> None:
        self._entered.pop(thread, None)
        if call := self._stalled.pop(thread, None):
            _report(replace(call, cut_short=True))
        if (helper := self._helpers.pop(thread, None)) and helper.action == "kill":
            self._kill(helper.call, self._pid)

    def _on_syscall(self, thread: int, stop: ptrace.SyscallEntry | ptrace.Exit | None) -> None:
        if isinstance(stop, ptrace.Exit):
            self._on_exit(thread, stop)
        elif stop and not self._is_ending:
            self._on_entry(thread, stop)
        if thread not in self._stalled and thread not in self._held:
            ptrace.resume(thread)

    def _on_entry(self, thread: int, entry: ptrace.SyscallEntry) -> None:
        if (helper := self._helpers.get(thread)) and helper.action == "fail":
            _report(replace(self._helpers.pop(thread).call, disturbed=True))
            ptrace.exit_in_place_of_syscall(thread, entry.architecture, 1)
            return
        if (entered := self._decode(thread, entry)) is None:
            return
        if entered.call.syscall == EXEC:
            # Until it has succeeded its parent may be suspended, and a search of PATH fails several times.
            self._entered[thread] = entered
            return
        if self._is_starting_helper():
            self._held[thread] = entry
            return
        if waiting := self._kill_after_helper(thread):
            self._kill(waiting, self._pid)
            return
        call, action = self._count(entered.call)
        action = self._failing_until_reopened(call, action)
        if action == "stall":
            self._stall(thread, call)
        elif action == "kill" and call.target == "file":
            # The thread may be one of a program that the driver ran.
            self._kill(call, self._pid, thread)
        else:
            self._entered[thread] = _Entered(call, action, entered.error)
            if action == "fail":
                _report(replace(call, disturbed=True))
                ptrace.skip_syscall(thread, entry.architecture)
        self._keep_value(thread, call, has_failed=action == "fail")

    def _is_starting_helper(self) -> bool:
        """The parent runs on before the exec has returned, and its next step would be counted first at times."""
        starting = (thread for thread, one in self._entered.items() if one.call.syscall == EXEC)
        # A thread that is not its process's first loses its number in an exec.
        return any(os.path.exists(f"/proc/{thread}") for thread in starting)

    def _kill_after_helper(self, thread: int) -> TracedCall | None:
        """A helper may stay, as a daemon does. The kill is then due as the driver goes on to its next step."""
        helper = next((number for number, one in self._helpers.items() if one.action == "kill"), None)
        return self._helpers.pop(helper).call if helper and _program_of(thread) == self._program else None

    def _failing_until_reopened(self, call: TracedCall, action: Action | None) -> Action | None:
        """A buffered file repeats a failed write as it is closed, and sysfs would refuse that too."""
        if call.syscall == "open":
            self._refusing.discard(call.path)
        elif call.syscall == "write" and action == "fail" and kernel_files.is_setting(call.path):
            self._refusing.add(call.path)
        return "fail" if call.syscall == "write" and call.path in self._refusing else action

    def _keep_value(self, thread: int, call: TracedCall, *, has_failed: bool) -> None:
        """A sysfs file keeps its value through a write that fails. A plain file has lost it as it was opened."""
        if call.syscall == "write" and (value := self._truncated.pop(call.path, None)) and has_failed:
            with suppress(OSError), open(f"/proc/{thread}/root{call.path}", "wb") as file:
                file.write(value)

    def _on_exit(self, thread: int, stop: ptrace.Exit) -> None:
        if (entered := self._entered.pop(thread, None)) is None:
            return
        # A connection may take a moment.
        call = replace(entered.call, succeeded=stop.result >= 0 or stop.result == -errno.EINPROGRESS)
        if call.syscall == EXEC:
            if call.succeeded:
                self._on_helper(thread, *self._count(call))
        elif entered.action == "fail":
            ptrace.set_result(thread, stop.architecture, -entered.error)
        elif entered.action == "kill":
            self._kill(call, self._pid, thread)
        else:
            _report(call)

    def _on_helper(self, thread: int, call: TracedCall, action: Action | None) -> None:
        if action:
            self._helpers[thread] = _Entered(call, action)
        else:
            _report(call)
        if action == "stall":
            self._stall(thread, call)

    def _decode(self, thread: int, entry: ptrace.SyscallEntry) -> _Entered | None:
        if found := hardware_syscalls.call_at(thread, entry):
            if found.truncated:
                self._truncated[found.path] = found.truncated
            # A helper is one step. Of its own calls, those count that leave something for the driver to undo.
            is_left_out = not found.changes or found.syscall.startswith((EXEC, "ioctl", "send"))
            if is_left_out and not found.reaches_machine and _program_of(thread) != self._program:
                return None
            place = found.path if found.syscall == "netlink" else pattern_of(found.path)
            digest = hashlib.sha256(found.path.encode(errors="replace") + found.content).hexdigest()[:12]
            call = TracedCall(found.syscall, place, 0, found.path, target="hardware", changes=found.changes)
            return _Entered(replace(call, digest=digest, reaches_machine=found.reaches_machine), error=found.error)
        if operation := operation_at(thread, entry):
            folder = pattern_of(os.path.dirname(operation.path))
            call = TracedCall(operation.syscall.name, folder, 0, operation.path, operation.source)
            return _Entered(call, error=operation.syscall.error)
        return None

    def _count(self, call: TracedCall) -> tuple[TracedCall, Action | None]:
        """Across the whole process, since Go moves work between threads."""
        counts, fault = self._counts, self._fault
        if call.target == "hardware":
            self._changes += not call.may_be_polling
            call = call if call.changes else replace(call, after_changes=self._changes)
        counts.update([(call.target, call.name), (call.target, ""), ("digest", call.digest)])
        call = replace(call, occurrence=counts[call.target, call.name])
        if fault is None or fault.target != call.target:
            return call, None
        name, occurrence = call.name, call.occurrence
        if call.digest and call.digest == fault.when.name:
            name, occurrence = call.digest, counts["digest", call.digest]
        return call, fault.action if fault.when.meets(name, occurrence, counts[call.target, ""]) else None

    def _stall(self, thread: int, call: TracedCall) -> None:
        _report(replace(call, disturbed=True))
        self._stalled[thread] = call

    def _kill(self, call: TracedCall, *processes: int) -> None:
        _report(replace(call, disturbed=True))
        last_counts.save()
        for process in set(processes):
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)


def _program_of(thread: int) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(f"/proc/{thread}/exe")
        return status.st_dev, status.st_ino
    return None


def _report(call: TracedCall) -> None:
    print(msgspec.json.encode(call).decode(), flush=True)


def main() -> None:
    if not (line := sys.stdin.buffer.readline()):
        return
    tracer = Tracer(**json.loads(line))
    try:
        tracer.attach()
        tracer.run()
    except ChildProcessError:
        pass
    except OSError as error:
        sys.exit(f"ptrace: {error.strerror}")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    main()
