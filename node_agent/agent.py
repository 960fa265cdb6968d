"""The node's agent: runs each fake driver as a process of its own, and reports what they did and left."""

import errno
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from fake_driver import ticks
from fake_driver.calls import read_calls
from fake_driver.home import HOMES, KUBELET_ROOT, Home
from fake_driver.ledger import read_checkpoint
from fake_driver.script import Script
from node_agent.rpc import Methods

if TYPE_CHECKING:
    from node_agent.tools import VendorTools

_GRACE_SECONDS = 10
_OUTPUT_BYTES = 64_000


class Agent:
    def __init__(self) -> None:
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._vendor_tools: VendorTools | None = None
        self._lock = threading.Lock()

    def methods(self) -> Methods:
        offered = (self.cores, self.clock, self.write_script, self.start, self.stop, self.running, self.calls)
        more = (self.holdings, self.output, self.heal_all, self.remove, self.remove_dead_registrations, self.vendor)
        return {method.__name__: method for method in (*offered, *more)}

    def vendor(self, tool: str, given: dict[str, Any]) -> Any:
        """One of the tools for a vendor's driver. They bring gRPC with them, so they load on first use."""
        from node_agent.tools import VendorTools

        with self._lock:
            self._vendor_tools = self._vendor_tools or VendorTools()
        return self._vendor_tools.methods()[tool](**given)

    def cores(self) -> list[int]:
        return sorted(os.sched_getaffinity(0))

    def clock(self) -> float:
        return time.time()

    def write_script(self, script: Any) -> None:
        checked = msgspec.convert(script, Script)
        Home(checked.process_name).write_script(checked)
        if process := self._processes.get(checked.process_name):
            process.send_signal(ticks.SCRIPT_CHANGED)

    def start(self, name: str) -> None:
        if self.running(name):
            raise RuntimeError(f"{name} is already running")
        with Home(name).output_file.open("ab") as output:
            command = [sys.executable, "-m", "fake_driver", "follow", name]
            self._processes[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def stop(self, name: str, kill: bool = False) -> None:
        if process := self._processes.pop(name, None):
            if not kill:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
            process.kill()
            process.wait()

    def running(self, name: str) -> bool:
        return name in self._processes and self._processes[name].poll() is None

    def calls(self, name: str) -> Any:
        return msgspec.to_builtins(read_calls(Home(name).calls_file))

    def holdings(self, name: str) -> dict[str, list[str]]:
        home = Home(name)
        return {
            "claims": sorted(claim.name for claim in read_checkpoint(home).values()),
            "cdi_files": [str(path) for path in home.cdi_files()],
        }

    def output(self, name: str) -> str:
        file = Home(name).output_file
        return file.read_bytes()[-_OUTPUT_BYTES:].decode(errors="replace") if file.exists() else ""

    def remove(self, name: str) -> None:
        home = Home(name)
        self.stop(name)
        for file in (*home.registration_sockets(), home.device_plugin_socket, *home.cdi_files()):
            file.unlink(missing_ok=True)
        for folder in (home.plugin_folder, home.folder):
            shutil.rmtree(folder, ignore_errors=True)

    def remove_dead_registrations(self) -> None:
        """The kubelet backs off from a socket that nobody answers, for up to two minutes after a driver is back."""
        for path in (KUBELET_ROOT / "plugins_registry").glob("*.sock"):
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                    path.unlink(missing_ok=True)

    def heal_all(self) -> None:
        """Have every DRA driver run with no faults, so that the pods of a run that was killed can end."""
        for file in HOMES.glob("*/script.json"):
            home = Home(file.parent.name)
            if (script := home.script()).kind == "dra":
                home.write_script(msgspec.structs.replace(script, faults=[], claim_conditions=[], registered=True))
                if not self.running(script.process_name):
                    self.start(script.process_name)

    def remove_all(self) -> None:
        """Also the drivers that an earlier agent with the same homes started."""
        if self._vendor_tools:
            self._vendor_tools.close()
        for name in {*self._processes, *(script.parent.name for script in HOMES.glob("*/script.json"))}:
            self.remove(name)
        with suppress(OSError):
            HOMES.rmdir()
