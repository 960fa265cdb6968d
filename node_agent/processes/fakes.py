"""Runs each fake driver as a process of its own, and reports what it did and left."""

import os
import shutil

from node_agent.processes.supervisor import ProcessSupervisor
from node_common import ticks
from node_common.checkpoint import read_checkpoint
from node_common.home import HOMES, Home
from node_common.script import Script

PROGRAM = "fake_driver.__main__"
_GRACE_SECONDS = 10


class Fakes:
    def __init__(self, supervisor: ProcessSupervisor) -> None:
        self._supervisor = supervisor

    def write_script(self, script: Script) -> None:
        home = Home(script.process_name)
        home.write_script(script)
        if process := self._supervisor.get(home.folder):
            process.send_signal(ticks.SCRIPT_CHANGED)

    def start(self, name: str) -> None:
        if self.is_running(name):
            raise RuntimeError(f"{name} is already running")
        home = Home(name)
        with home.output_file.open("ab") as output:
            self._supervisor.fork(home.folder, PROGRAM, ["follow", name], os.environ, output)

    def stop(self, name: str, *, kill: bool) -> None:
        self._supervisor.stop(Home(name).folder, 0 if kill else _GRACE_SECONDS)

    def is_running(self, name: str) -> bool:
        process = self._supervisor.get(Home(name).folder)
        return process is not None and process.poll() is None

    def holdings(self, name: str) -> dict[str, list[str]]:
        home = Home(name)
        return {
            "claims": sorted(claim.name for claim in read_checkpoint(home).values()),
            "cdi_files": [str(path) for path in home.cdi_files()],
        }

    def remove(self, name: str) -> None:
        home = Home(name)
        self.stop(name, kill=False)
        for file in (*home.registration_sockets(), home.device_plugin_socket, *home.cdi_files()):
            file.unlink(missing_ok=True)
        for folder in (home.plugin_folder, home.folder):
            shutil.rmtree(folder, ignore_errors=True)

    def heal_all(self) -> None:
        """Have every DRA driver run with no faults, so that the pods of a run that was killed can end."""
        for name in _names():
            home = Home(name)
            if (script := home.script()).kind == "dra":
                home.write_script(script.healed())
                if not self.is_running(name):
                    self.start(name)

    def remove_all(self) -> None:
        """Also the drivers that an earlier agent with the same homes started."""
        for name in _names():
            self.remove(name)


def _names() -> list[str]:
    return [script.parent.name for script in HOMES.glob("*/script.json")]
