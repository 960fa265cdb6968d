"""Runs the driver under test as a program on the node."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import IO

from node_agent.inspect.go import last_counts
from node_agent.processes import api_access, fakes
from node_agent.processes.commands import as_node_process, node_environment
from node_agent.processes.supervisor import ProcessSupervisor, log_tail
from node_agent.protocol import ApiRoute, ProgramState, StartFakeProgram, StartProgram, StopProgram
from node_agent.protocol.go import GORACE
from node_common.home import HOMES, write_atomically
from node_common.node_root import on_node

_FOLDERS = HOMES / "programs"
_GRACE_SECONDS = 30


def folder_of(name: str) -> Path:
    if not name or "/" in name or name.startswith("."):
        raise ValueError(f"{name!r} is not a driver name")
    return _FOLDERS / name


class Programs:
    def __init__(self, supervisor: ProcessSupervisor) -> None:
        self._supervisor = supervisor
        # Of each of the driver's programs that was started.
        self.sessions: set[int] = set()

    def start(self, request: StartProgram) -> None:
        access = {"KUBECONFIG": _kubeconfig(request.name, request.token, request.api_route)}
        self.sessions.add(self._start(request, access, _for_go_builds()))

    def start_without_api(self, request: StartProgram) -> None:
        self._start(request, {}, {})

    def _start(self, request: StartProgram, access: dict[str, str], defaults: dict[str, str]) -> int:
        variables = {"NODE_NAME": os.environ["NODE_NAME"], **access}
        # As a pod's, it outlives restarts. In the environment, it would turn on rolling updates unasked.
        pod_uid = str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{request.name}.{variables['NODE_NAME']}"))

        def expand(text: str) -> str:
            for variable, value in (variables | {"POD_UID": pod_uid}).items():
                text = text.replace(f"$({variable})", value)
            return text

        given = {variable: expand(value) for variable, value in request.environment.items()}
        command = as_node_process(list(map(expand, request.command)), request.folder)
        with _open_log(request.name) as output:
            environment = node_environment() | defaults | variables | given
            return self._supervisor.start(folder_of(request.name), command, environment, output).pid

    def start_fake(self, request: StartFakeProgram) -> None:
        """The fake driver as a program like any other. It needs the agent's Python, so it runs where the agent does."""
        driver = request.name.partition("+")[0]
        arguments = ["serve", f"--name={driver}", *request.arguments]
        routed = {"KUBECONFIG": _kubeconfig(request.name, None, request.api_route)} if request.api_route else {}
        with _open_log(request.name) as output:
            self._supervisor.fork(folder_of(request.name), fakes.PROGRAM, arguments, {**os.environ, **routed}, output)

    def stop(self, request: StopProgram) -> None:
        last_counts.save()
        self._supervisor.stop(folder_of(request.name), 0 if request.kill else request.grace_seconds)

    def state(self, name: str) -> ProgramState | None:
        process = self._supervisor.get(folder_of(name))
        return None if process is None else ProgramState(process.poll(), process.pid)

    def output(self, name: str) -> str:
        return log_tail(folder_of(name) / "output.log")

    def remove(self, name: str) -> None:
        self._supervisor.stop(folder_of(name), _GRACE_SECONDS)
        shutil.rmtree(folder_of(name), ignore_errors=True)
        with suppress(OSError):
            _FOLDERS.rmdir()

    def remove_all(self) -> None:
        """Also the files of those that were stopped, or that an earlier agent started."""
        for folder in list(_FOLDERS.glob("[!.]*")):
            self.remove(folder.name)


def _for_go_builds() -> dict[str, str]:
    """Only a program that was built with -cover or -race reads these."""
    on_node(last_counts.FOLDER).mkdir(parents=True, exist_ok=True)
    return {"GOCOVERDIR": str(last_counts.FOLDER), "GORACE": GORACE}


def _open_log(name: str) -> IO[bytes]:
    folder_of(name).mkdir(parents=True, exist_ok=True)
    return (folder_of(name) / "output.log").open("ab")


def _kubeconfig(name: str, token: str | None, route: ApiRoute | None) -> str:
    if token is None and route is None:
        return os.environ["KUBECONFIG"]
    file = folder_of(name) / "kubeconfig"
    on_node(file).parent.mkdir(parents=True, exist_ok=True)
    on_node(file).parent.chmod(0o700)
    write_atomically(on_node(file), api_access.kubeconfig(token, route))
    return str(file)
