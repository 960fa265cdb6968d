"""A program that lists the file operations of a running process, and fails, kills or stalls it at one of them.

Standard input brings the process and the fault as JSON, then the seconds after which to end a stall. Standard output
gets a line of JSON for each operation. However this program ends, the kernel detaches it and the process runs on.
"""

import json
import os
import select
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import msgspec

from node_agent.faults import ptrace
from node_agent.faults.file_syscalls import FileOperation, operation_at, pattern_of
from node_agent.protocol.fault import Fault

ATTACHED = "attached"
_TICK_SECONDS = 0.01
_STOP_SIGNALS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)

# The fields of `protocol.FileOperation`.
Fields = dict[str, Any]


class Tracer:
    def __init__(self, pid: int, fault: Fields | None) -> None:
        self._pid, self._fault = pid, msgspec.convert(fault, Fault) if fault else None
        self._counts: Counter[tuple[str, str]] = Counter()
        # By thread: the operation that it is in, and the error that it is to get.
        self._entered: dict[int, Fields] = {}
        self._failing: dict[int, int] = {}
        self._stalled: list[int] = []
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
        while self._failing or not self._is_ending:
            # A thread may be killed at any moment.
            with suppress(ProcessLookupError):
                if stop := ptrace.wait():
                    self._on_stop(*stop)
                if self._has_ticked:
                    self._on_tick()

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
            ptrace.resume(self._stalled.pop())

    def _on_stop(self, thread: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            self._failing.pop(thread, None)
            return
        cause, event = os.WSTOPSIG(status), status >> 16
        if cause == ptrace.SYSCALL_STOP:
            self._on_syscall(thread)
        elif event == ptrace.EVENT_STOP and cause in _STOP_SIGNALS:
            ptrace.leave_stopped(thread)
        else:
            ptrace.resume(thread, 0 if event else cause)

    def _on_syscall(self, thread: int) -> None:
        call = ptrace.syscall_of(thread)
        if isinstance(call, ptrace.Exit):
            if error := self._failing.pop(thread, None):
                ptrace.set_result(thread, call.architecture, -error)
            if fields := self._entered.pop(thread, None):
                _report(fields | {"succeeded": call.result >= 0})
        elif call and not self._is_ending and (operation := operation_at(thread, call)):
            fields = self._count(operation)
            if not (action := self._action_for(fields)):
                self._entered[thread] = fields
            elif not self._disturb(thread, call.architecture, action, fields, operation.syscall.error):
                return
        ptrace.resume(thread)

    def _count(self, operation: FileOperation) -> Fields:
        """Across the whole process, since Go moves work between threads."""
        kind = (operation.syscall.name, pattern_of(os.path.dirname(operation.path)))
        self._counts[kind] += 1
        where = {"syscall": kind[0], "folder": kind[1], "occurrence": self._counts[kind]}
        return where | {"path": operation.path, "source": operation.source}

    def _action_for(self, fields: Fields) -> str | None:
        name, fault = f"{fields['syscall']} {fields['folder']}", self._fault
        return fault.action if fault and fault.when.meets(name, fields["occurrence"], self._counts.total()) else None

    def _disturb(self, thread: int, architecture: int, action: str, fields: Fields, error: int) -> bool:
        """Returns whether the thread goes on."""
        _report(fields | {"disturbed": True})
        if action == "fail":
            ptrace.skip_syscall(thread, architecture)
            self._failing[thread] = error
        elif action == "kill":
            # The thread may be one of a program that the driver ran.
            for target in {self._pid, thread}:
                with suppress(ProcessLookupError):
                    os.kill(target, signal.SIGKILL)
        else:
            self._stalled.append(thread)
        return action == "fail"


def _report(fields: Fields) -> None:
    print(json.dumps(fields), flush=True)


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
