"""The node agent as a process of its own, with a folder for a node."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from dra_conformance.cluster.agent import AgentClient
from node_agent import protocol as p
from node_agent.protocol import rpc
from tools.checkout import CHECKOUT

LONG = 600
REGISTRATION = p.Registration("/reg.sock", 7, 1.5, None, "/dra.sock", "DRAPlugin", "driver", ("v1.DRAPlugin",))
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="namespaces need root")


def shell(script, folder="/", seconds=LONG):
    return p.RunCommand(["sh", "-ec", script], {}, str(folder), seconds)


class Node:
    def __init__(self, folder):
        self.folder, self.homes, self.registry = folder, folder / "homes", folder / "plugins_registry"
        self.state = folder / "plugins/driver/checkpoint.json"
        self.registry.mkdir()
        self.state.parent.mkdir(parents=True)
        self.state.write_text("sound")
        self.environment = os.environ | {
            "PYTHONPATH": str(CHECKOUT),
            "NODE_NAME": "node",
            "KUBECONFIG": "none",
            "FAKE_DRIVER_HOMES": str(self.homes),
            "KUBELET_ROOT": str(folder),
            "DEVICE_PLUGIN_ROOT": str(folder / "device-plugins"),
            "CDI_ROOT": str(folder / "cdi"),
        }
        self.call = AgentClient("node", self._transport, str).call

    def _transport(self, method, arguments, seconds):
        return rpc.call(self.folder / "agent.sock", method, seconds, **arguments)

    def start(self):
        with rpc.listen(self.folder / "agent.sock") as listener:
            command = [sys.executable, "-m", "node_agent", "serve", f"--fd={listener.fileno()}"]
            self.process = subprocess.Popen(command, env=self.environment, pass_fds=[listener.fileno()])
        self.call(p.Clock())

    def end(self):
        self.process.terminate()
        self.process.wait()

    def break_things(self):
        """The undo command notes what it finds, which shows the order of the replay."""
        self.call(p.DamageFiles("state", [str(self.state.parent)]))
        undo = shell(f"grep -c damaged {self.state} > seen; rm broken", self.folder)
        self.call(p.RunUndoable("device", shell("touch broken", self.folder), undo))
        assert b"damaged" in self.state.read_bytes()
        assert (self.folder / "broken").exists()

    def is_repaired(self):
        return not list(self.homes.glob("*")) and self.state.read_bytes() == b"sound" and self._undone_newest_first()

    def _undone_newest_first(self):
        return not (self.folder / "broken").exists() and (self.folder / "seen").read_text() == "1\n"


@contextmanager
def running(*command, **options):
    """A process that says when it is ready, and ends with its standard input."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process
