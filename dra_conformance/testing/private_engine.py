"""A Docker engine for a Linux machine where none runs. It needs root, and cannot reach a registry.

It has mount, network and PID namespaces of its own and stays inside the caller's cgroups, so its bridges and firewall
rules never reach the host. Only its socket and its containers' published ports, on loopback, can be seen from outside.

    python -m dra_conformance.testing.private_engine COMMAND...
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
from dra_conformance.cluster.toolchain import runtime
from dra_conformance.errors import HarnessError
from dra_conformance.kube.waiting import Deadline, harness_duty, wait_for
from dra_conformance.text import tail

_DAEMON = "dra_conformance.testing.private_daemon"


@contextmanager
def running() -> Iterator[dict[str, str]]:
    """Yields the environment variables that lead to the engine. It ends with this process, however that ends."""
    if os.geteuid() != 0:
        raise HarnessError("A private engine needs root.")
    if obstacles := host.obstacles(sudo=False):
        raise HarnessError(f"A private engine cannot run here. {' '.join(obstacles)}")
    tree, runc = packages.tree("engine"), runtime.working_runc()
    folder = Path(tempfile.mkdtemp(prefix="dra-conformance-engine-", dir="/tmp"))
    (folder / "bin").mkdir()
    (folder / "bin/docker").symlink_to(tree / "usr/bin/docker")
    variables = {
        "DOCKER_HOST": f"unix://{folder}/disk/var/lib/docker.sock",
        "DOCKER_CONTEXT": "",
        "DOCKER_TLS_VERIFY": "",
        "PATH": f"{folder}/bin:{os.environ['PATH']}",
        engine.PROVIDER_VARIABLE: "docker",
        engine.PRIVATE_VARIABLE: "true",
    }
    command = host.in_delegated_cgroup([sys.executable, "-m", _DAEMON, "keep", str(folder), str(tree), str(runc)])
    log_file = folder / "engine.log"
    with (
        log_file.open("wb") as log,
        # The janitor takes all down when its standard input closes.
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True) as janitor,
    ):
        docker = engine.Engine("docker", variables)

        def answers() -> bool:
            if janitor.poll() is not None or (folder / "ended").exists():
                raise HarnessError(f"The private engine did not start: {tail(log_file)}")
            return not docker.complaint()

        with harness_duty():
            wait_for("the private engine", answers, deadline=Deadline.CLUSTER_START, describe=lambda _: tail(log_file))
        yield variables


def main(command: list[str]) -> int:
    if not command or not shutil.which(command[0]):
        print(f"Give a command to run.\n{__doc__}", file=sys.stderr)
        return 2
    try:
        with running() as variables:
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


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
