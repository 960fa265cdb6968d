"""Runs the tracer on the driver under test. It is in the undo log before it attaches."""

import os
import platform
import re
import tempfile
import time
from contextlib import suppress
from typing import IO

import msgspec

from node_agent.faults import repairs
from node_agent.faults.tracer import ATTACHED
from node_agent.faults.undo_log import UndoLog
from node_agent.inspect import processes, registry
from node_agent.processes.supervisor import ProcessSupervisor
from node_agent.protocol import StartTracer
from node_agent.protocol.traced import TracedCall

_KEY = "tracer"
_ATTACH_SECONDS = 30
# The first with PTRACE_GET_SYSCALL_INFO, and with pidfd_getfd.
_OLDEST_KERNEL, _OLDEST_FOR_HARDWARE = (5, 3), (5, 6)


class Tracing:
    def __init__(self, supervisor: ProcessSupervisor, log: UndoLog) -> None:
        self._supervisor, self._log = supervisor, log
        self._output: IO[bytes] | None = None

    def start(self, request: StartTracer) -> str | None:
        if platform.machine() not in ("x86_64", "aarch64"):
            return f"the tracer is not written for {platform.machine()}"
        oldest = _OLDEST_FOR_HARDWARE if request.for_hardware else _OLDEST_KERNEL
        if tuple(map(int, re.findall("[0-9]+", platform.release())[:2])) < oldest:
            return f"the tracer needs Linux {oldest[0]}.{oldest[1]}, and the node has {platform.release()}"
        if (pid := registry.driver_behind(request.endpoint)) is None:
            return f"the agent sees no process behind {request.endpoint}"
        if self._output:
            self._output.close()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        tracer = self._supervisor.fork(_KEY, "node_agent.faults.tracer", [], os.environ, self._output, with_input=True)
        status = processes.status(tracer.pid)
        with self._log.recording(request.undo_id, repairs.EndTracer(tracer.pid, status.started_ticks if status else 0)):
            self._tell({"pid": pid, "fault": request.fault})
        until = time.monotonic() + _ATTACH_SECONDS
        while ATTACHED not in self._lines():
            if tracer.poll() is not None and ATTACHED not in (lines := self._lines()):
                return f"the node does not let the agent trace the driver ({' '.join(lines[-1:])})"
            if time.monotonic() > until:
                raise TimeoutError("the tracer did not attach")
            time.sleep(0.002)
        return None

    def operations(self) -> list[TracedCall]:
        lines = [line for line in self._lines() if line != ATTACHED]
        if broken := [line for line in lines if not line.startswith("{")]:
            raise RuntimeError(f"the tracer broke: {broken[-1]}")
        return [msgspec.json.decode(line, type=TracedCall) for line in lines]

    def has_fired(self) -> bool:
        tracer = self._supervisor.get(_KEY)
        return bool(tracer and tracer.poll() is None and any(one.disturbed for one in self.operations()))

    def end_stall(self, after_seconds: float) -> None:
        self._tell(after_seconds)

    def close(self) -> None:
        self._supervisor.stop(_KEY)

    def _tell(self, message: object) -> None:
        if (tracer := self._supervisor.get(_KEY)) and tracer.stdin:
            with suppress(BrokenPipeError):
                os.write(tracer.stdin.fileno(), msgspec.json.encode(message) + b"\n")

    def _lines(self) -> list[str]:
        if self._output is None:
            return []
        # Without a seek, which would move the tracer's place in the file too.
        content = os.pread(self._output.fileno(), os.fstat(self._output.fileno()).st_size, 0)
        return content.decode(errors="replace").split("\n")[:-1]
