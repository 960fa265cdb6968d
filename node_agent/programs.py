"""Runs a driver's program, and the profile's hooks, on the node."""

import base64
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from fake_driver.api import SERVICE_ACCOUNT
from fake_driver.home import HOMES, write_atomically
from fake_driver.node_root import IN_POD, on_node

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_GRACE_SECONDS = 30
_OUTPUT_BYTES = 200_000


def folder_of(name: str) -> Path:
    if "/" in name or name.startswith("."):
        raise ValueError(f"{name!r} is not a driver name")
    return HOMES / "programs" / name


def _as_node_process(command: list[str], folder: str) -> list[str]:
    """Start in `folder` if the node has it. From a pod, first move into the node's own file system."""
    in_folder = ["/bin/sh", "-c", 'cd "$0" 2>/dev/null; exec "$@"', folder, *command]
    return ["nsenter", "-t", "1", "-m", "-u", "-i", "--", *in_folder] if IN_POD else in_folder


def _end(process: subprocess.Popen[bytes], how: signal.Signals) -> None:
    # The whole group, since a launch script may have the driver as its child.
    with suppress(ProcessLookupError):
        os.killpg(process.pid, how)


def run_hook(script: str, environment: dict[str, str], folder: str, seconds: float) -> dict[str, object]:
    variables = {"PATH": _PATH, "NODE_NAME": os.environ["NODE_NAME"], **environment}
    # A file, not a pipe: a hook may leave a process behind that keeps its output open.
    with tempfile.TemporaryFile() as output:
        hook = subprocess.Popen(
            _as_node_process(["/bin/sh", "-ec", script], folder),
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            code: int | None = hook.wait(seconds)
        except subprocess.TimeoutExpired:
            _end(hook, signal.SIGKILL)
            hook.wait()
            code = None
        output.seek(0)
        return {"code": code, "output": output.read(_OUTPUT_BYTES).decode(errors="replace")}


class Programs:
    def __init__(self) -> None:
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def program_folder(self, name: str) -> str:
        return str(folder_of(name))

    def start_program(
        self, name: str, command: list[str], environment: dict[str, str], folder: str, token: str | None
    ) -> None:
        """`token` is the driver's credential where the agent has no kubeconfig of its own to pass on."""
        variables = {"NODE_NAME": os.environ["NODE_NAME"], "KUBECONFIG": self._kubeconfig(name, token)}

        def expand(text: str) -> str:
            for variable, value in variables.items():
                text = text.replace(f"$({variable})", value)
            return text

        given = {variable: expand(value) for variable, value in environment.items()}
        self._spawn(name, _as_node_process(list(map(expand, command)), folder), {"PATH": _PATH} | variables | given)

    def start_fake_program(self, name: str, arguments: list[str]) -> None:
        """The fake driver as a program like any other. It needs the agent's Python, so it runs where the agent does."""
        self._spawn(
            name, [sys.executable, "-m", "fake_driver", "serve", f"--name={name}", *arguments], dict(os.environ)
        )

    def stop_program(self, name: str, kill: bool) -> None:
        if process := self._processes.pop(name, None):
            if not kill:
                _end(process, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
            _end(process, signal.SIGKILL)
            process.wait()

    def program_state(self, name: str) -> dict[str, object] | None:
        """None if it was not started, or was stopped on request."""
        process = self._processes.get(name)
        return None if process is None else {"exit_code": process.poll()}

    def program_output(self, name: str) -> str:
        with suppress(FileNotFoundError), (folder_of(name) / "output.log").open("rb") as output:
            output.seek(max(0, os.fstat(output.fileno()).st_size - _OUTPUT_BYTES))
            return output.read().decode(errors="replace")
        return ""

    def remove_program(self, name: str) -> None:
        self.stop_program(name, kill=False)
        shutil.rmtree(folder_of(name), ignore_errors=True)
        with suppress(OSError):
            folder_of(name).parent.rmdir()

    def names(self) -> list[str]:
        return list(self._processes)

    def _spawn(self, name: str, command: list[str], environment: dict[str, str]) -> None:
        self.stop_program(name, kill=True)
        folder_of(name).mkdir(parents=True, exist_ok=True)
        with (folder_of(name) / "output.log").open("ab") as output:
            self._processes[name] = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )

    def _kubeconfig(self, name: str, token: str | None) -> str:
        if token is None:
            return os.environ["KUBECONFIG"]
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        cluster = {
            "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
            "certificate-authority-data": base64.b64encode((SERVICE_ACCOUNT / "ca.crt").read_bytes()).decode(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "driver",
            "clusters": [{"name": "driver", "cluster": cluster}],
            "users": [{"name": "driver", "user": {"token": token}}],
            "contexts": [{"name": "driver", "context": {"cluster": "driver", "user": "driver"}}],
        }
        file = folder_of(name) / "kubeconfig"
        on_node(file).parent.mkdir(parents=True, exist_ok=True)
        on_node(file).parent.chmod(0o700)
        write_atomically(on_node(file), json.dumps(config).encode())
        return str(file)
