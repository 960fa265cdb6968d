"""The part of the agent's control API that deals with a vendor's driver."""

from typing import Any

import msgspec

from node_agent import node_files, programs, sockets, tap
from node_agent.rpc import Methods


class VendorTools:
    def __init__(self) -> None:
        self._programs = programs.Programs()
        self._tap: tap.Tap | None = None
        tap.sweep()

    def methods(self) -> Methods:
        files, running = node_files, self._programs
        offered: list[Any] = [files.cdi_specs, files.remove_cdi_specs, files.kubelet_checkpoint, files.nri_connections]
        offered += [files.boot_mark, files.damage, files.repair, files.digest, files.upload, programs.run_hook]
        offered += [running.program_folder, running.start_program, running.start_fake_program, running.stop_program]
        offered += [running.program_state, running.program_output, running.remove_program]
        offered += [
            sockets.listening,
            sockets.registrations,
            sockets.signal_driver,
            sockets.invoke,
            sockets.watch_health,
        ]
        offered += [self.open_tap, self.keep_tap, self.set_tap_rules, self.tap_calls, self.close_tap]
        return {method.__name__: method for method in offered}

    def open_tap(self, registration: dict[str, Any], patience: float) -> None:
        self.close_tap()
        self._tap = tap.Tap(registration, patience)

    def keep_tap(self) -> None:
        self._open_tap().keep()

    def set_tap_rules(self, rules: Any) -> None:
        self._open_tap().set_rules(rules)

    def tap_calls(self) -> Any:
        return msgspec.to_builtins(self._open_tap().calls())

    def close_tap(self) -> None:
        if self._tap:
            self._tap.close()

    def close(self) -> None:
        self.close_tap()
        for name in self._programs.names():
            self._programs.remove_program(name)

    def _open_tap(self) -> tap.Tap:
        if self._tap is None or self._tap.closed:
            raise RuntimeError("the tap is closed")
        return self._tap
