"""A container engine for a Linux machine where none runs. It needs root, and cannot reach a registry.

It has mount, network and PID namespaces of its own and stays inside the caller's cgroups, so its bridges and firewall
rules never reach the host. Only its socket and its containers' published ports, on loopback, can be seen from outside.

    python -m tools.private_engine [--podman] COMMAND...
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dra_conformance.cluster.kind import engine, packages
from dra_conformance.cluster.native import host
from dra_conformance.cluster.toolchain import node_parts, releases
from dra_conformance.errors import HarnessError
from dra_conformance.text import tail
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for
from tools.private_engine import daemon

_PACKAGES = {"docker": "engine", "podman": "podman"}
# These would lead a client to another engine, or spoil its connection to this one.
_OVERRIDING_VARIABLES = {"docker": ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY"), "podman": ("CONTAINER_CONNECTION",)}


@contextmanager
def running(program: str = "docker") -> Iterator[dict[str, str]]:
    """Yields the environment variables that lead to the engine. It ends with this process, however that ends."""
    if os.geteuid() != 0:
        raise HarnessError("A private engine needs root.")
    if obstacles := host.obstacles(sudo=False):
        raise HarnessError(f"A private engine cannot run here. {' '.join(obstacles)}")
    tree, runc = packages.tree(_PACKAGES[program]), _runc()
    folder = Path(tempfile.mkdtemp(prefix="dra-conformance-engine-", dir="/tmp"))
    client = folder / "bin" / program
    client.parent.mkdir()
    client.write_text(f'#!/bin/sh\nexec {shlex.join(_client_command(tree, program))} "$@"\n')
    client.chmod(0o755)
    variables = {
        engine.HOST_VARIABLES[program]: f"unix://{folder}/disk{daemon.SOCKET}",
        **dict.fromkeys(_OVERRIDING_VARIABLES[program], ""),
        "PATH": f"{client.parent}:{os.environ['PATH']}",
        engine.PROVIDER_VARIABLE: program,
        engine.PRIVATE_VARIABLE: "true",
    }
    keep = [sys.executable, "-m", daemon.__name__, "keep", program, str(folder), str(tree), str(runc)]
    command = host.in_delegated_cgroup(keep)
    log_file = folder / "engine.log"
    with (
        log_file.open("wb") as log,
        # The janitor takes all down when its standard input closes.
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True) as janitor,
    ):
        started = engine.Engine(program, variables)

        def answers() -> bool:
            if janitor.poll() is not None or (folder / "ended").exists():
                raise HarnessError(f"The private engine did not start: {tail(log_file)}")
            return not started.complaint()

        with harness_duty():
            wait_for("the private engine", answers, deadline=Deadline.CLUSTER_START, describe=lambda _: tail(log_file))
        yield variables


def _runc() -> Path:
    return node_parts.for_this_machine([releases.RUNC])[releases.RUNC].folder / "runc"


def _client_command(tree: Path, program: str) -> list[str]:
    return packages.command_in(tree, "usr/bin/podman") if program == "podman" else [str(tree / "usr/bin/docker")]


def main(arguments: list[str]) -> int:
    program, command = ("podman", arguments[1:]) if arguments[:1] == ["--podman"] else ("docker", arguments)
    if not command or not shutil.which(command[0]):
        print(f"Give a command to run.\n{__doc__}", file=sys.stderr)
        return 2
    try:
        with running(program) as variables:
            assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
            print(
                f"A private engine runs until the command ends. For another shell:\n  export {assignments}",
                file=sys.stderr,
            )
            with subprocess.Popen(command, env=os.environ | variables) as process:
                # The command needs the engine to tidy up. Ctrl-C reaches it from the terminal.
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                signal.signal(signal.SIGTERM, lambda *_: process.terminate())
            return process.returncode
    except HarnessError as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_code
