"""Runs a command, such as a hook of the profile, in the node's own namespaces."""

import os
import subprocess
import tempfile

from node_agent.processes.supervisor import ProcessSupervisor, tail
from node_agent.protocol import CommandResult, RunCommand
from node_common.home import KUBELET_ROOT
from node_common.node_root import IN_POD

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def as_node_process(command: list[str], folder: str) -> list[str]:
    """Start in `folder` if the node has it. From a pod, first move into the node's own file system."""
    in_folder = ["/bin/sh", "-c", 'cd "$0" 2>/dev/null; exec "$@"', folder, *command]
    return ["nsenter", "-t", "1", "-m", "-u", "-i", "--", *in_folder] if IN_POD else in_folder


def node_environment() -> dict[str, str]:
    return {"PATH": _PATH, "NODE_NAME": os.environ["NODE_NAME"], "KUBELET_ROOT": str(KUBELET_ROOT)}


class Commands:
    def __init__(self, supervisor: ProcessSupervisor) -> None:
        self._supervisor = supervisor
        self._running: set[object] = set()

    def run(self, request: RunCommand) -> CommandResult:
        key, command = object(), as_node_process(request.command, request.folder)
        # A file, not a pipe: a command may leave a process behind that keeps its output open.
        with tempfile.TemporaryFile() as output:
            self._running.add(key)
            try:
                process = self._supervisor.start(key, command, node_environment() | request.environment, output)
                code: int | None = process.wait(request.seconds)
            except subprocess.TimeoutExpired:
                self._supervisor.stop(key)
                code = None
            finally:
                self._supervisor.release(key)
                self._running.discard(key)
            return CommandResult(code, tail(output))

    def kill_all(self) -> None:
        for key in self._running.copy():
            self._supervisor.stop(key)
