"""Keeps the stand-ins for hardware running."""

import threading
import time
from collections.abc import Callable

import msgspec

from node_agent.processes.programs import Programs
from node_agent.protocol import CommandResult, RunCommand, StandInState, StartProgram, StartStandIn

_LOOK_SECONDS = 0.1
# One that exits so often within so many seconds is not started again.
_MOST_EXITS, _WITHIN_SECONDS = 5, 60


class StandIns:
    def __init__(self, programs: Programs, run: Callable[[RunCommand], CommandResult]) -> None:
        self._programs, self._run = programs, run
        self._keepers: dict[str, _Keeper] = {}

    def start(self, request: StartStandIn) -> CommandResult | None:
        self._release(request.program.name)
        keeper = self._keepers[request.program.name] = _Keeper(self._programs, request.program)
        give_up, last_try = time.monotonic() + request.seconds, None
        while request.ready and not keeper.keeps_exiting and (left := give_up - time.monotonic()) > 0:
            last_try = self._run(msgspec.structs.replace(request.ready, seconds=left))
            if last_try.code == 0:
                keeper.ready_since = time.monotonic()
                break
            time.sleep(_LOOK_SECONDS)
        return last_try

    def state(self, name: str) -> StandInState | None:
        return keeper.state() if (keeper := self._keepers.get(name)) else None

    def remove(self, name: str) -> None:
        self._release(name)
        self._programs.remove(name)

    def remove_all(self) -> None:
        for name in list(self._keepers):
            self.remove(name)

    def _release(self, name: str) -> None:
        if keeper := self._keepers.pop(name, None):
            keeper.release()


class _Keeper:
    def __init__(self, programs: Programs, program: StartProgram) -> None:
        self._programs, self._program = programs, program
        self.keeps_exiting, self.ready_since = False, 0.0
        # The time and the code of each.
        self._exits: list[tuple[float, int]] = []
        self._released = threading.Event()
        self._lock = threading.Lock()
        programs.start_without_api(program)
        self._thread = threading.Thread(target=self._keep, daemon=True)
        self._thread.start()

    def state(self) -> StandInState:
        self._restart_if_exited()
        codes = [code for at, code in self._exits if self.keeps_exiting or at > self.ready_since]
        return StandInState(codes, self.keeps_exiting)

    def release(self) -> None:
        self._released.set()
        self._thread.join()

    def _keep(self) -> None:
        while not self._released.wait(_LOOK_SECONDS):
            self._restart_if_exited()

    def _restart_if_exited(self) -> None:
        with self._lock:
            state = self._programs.state(self._program.name)
            if self.keeps_exiting or state is None or state.exit_code is None:
                return
            self._exits.append((now := time.monotonic(), state.exit_code))
            self.keeps_exiting = sum(now - at < _WITHIN_SECONDS for at, _ in self._exits) >= _MOST_EXITS
            if not self.keeps_exiting:
                self._programs.start_without_api(self._program)
