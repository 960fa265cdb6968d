"""Docker or Podman, through its command line. The engine may be in a virtual machine: no path is shared with it."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec

from dra_conformance.cluster.kind.engine_info import EngineInfo, parse_info
from dra_conformance.errors import HarnessError
from dra_conformance.text import tail
from dra_conformance.waiting.deadlines import Deadline

# kind's own switch between engines.
PROVIDER_VARIABLE = "KIND_EXPERIMENTAL_PROVIDER"
# Set for an engine whose containers end with it.
PRIVATE_VARIABLE = "DRA_CONFORMANCE_PRIVATE_ENGINE"
HOST_VARIABLES = {"docker": "DOCKER_HOST", "podman": "CONTAINER_HOST"}
_PROGRAMS = tuple(HOST_VARIABLES)
# What leads a client to its engine. A cluster remembers them, so that any later shell reaches the same one.
_ADDRESS_VARIABLES = (
    *HOST_VARIABLES.values(),
    "DOCKER_CONTEXT",
    "DOCKER_CONFIG",
    "DOCKER_CERT_PATH",
    "DOCKER_TLS_VERIFY",
    "CONTAINER_CONNECTION",
    "PATH",
    PRIVATE_VARIABLE,
)
_BEFORE_AN_ANSWER = ("Trying to pull", "Resolved ", "Resolving ", "Using default tag", "Emulate Docker")


class EngineError(HarnessError):
    pass


class Engine(msgspec.Struct, frozen=True):
    program: str
    variables: dict[str, str]

    def environment(self) -> dict[str, str]:
        others = {name: value for name, value in os.environ.items() if name not in _ADDRESS_VARIABLES}
        return others | self.variables | {PROVIDER_VARIABLE: self.program}

    def spawn(self, *arguments: str, **streams: Any) -> subprocess.Popen[bytes]:
        streams.setdefault("stdin", subprocess.DEVNULL)
        try:
            return subprocess.Popen([self.program, *arguments], env=self.environment(), **streams)
        except OSError as error:
            raise EngineError(f"Cannot run {self.program}: {error}") from None

    def run(self, *arguments: str, stdin: IO[bytes] | None = None, deadline: Deadline = Deadline.API_CALL) -> str:
        pipe, what = subprocess.PIPE, f"`{self.program} {' '.join(arguments[:3])}`"
        with self.spawn(*arguments, stdin=stdin or subprocess.DEVNULL, stdout=pipe, stderr=pipe) as process:
            try:
                output, complaint = process.communicate(timeout=deadline.seconds)
            except subprocess.TimeoutExpired:
                raise EngineError(f"{what} did not end within {deadline}.") from None
            finally:
                process.kill()
        if process.returncode:
            raise EngineError(f"{what} failed: {(complaint or output).decode(errors='replace').strip()[-2000:]}")
        return output.decode(errors="replace").strip()

    def complaint(self) -> str:
        """Why the engine does not answer; empty if it does."""
        try:
            self.run("ps", "--quiet", "--last=1")
        except EngineError as error:
            return str(error)
        return ""

    def is_gone_for_good(self) -> bool:
        socket = Path(self.variables.get(HOST_VARIABLES[self.program], "").removeprefix("unix://"))
        return PRIVATE_VARIABLE in self.variables and not socket.exists()

    def info(self) -> EngineInfo:
        return parse_info(self.run("info", "--format={{json .}}"))

    def lift_task_limit(self, container: str) -> None:
        """Podman allows a container 2048 threads, and a node's systemd gives 15 % of that to each of its own."""
        if self.program == "podman":
            # Before 4.3 there is no such command, and before 5.1 its effect ends with the container.
            with suppress(EngineError):
                self.run("update", "--pids-limit=-1", container)

    def inspect_image(self, image: str) -> dict[str, Any] | None:
        try:
            found: dict[str, Any] = msgspec.json.decode(self.run("image", "inspect", image))[0]
        except EngineError:
            return None
        return found

    def run_in_image(self, image: str, program: str, *arguments: str) -> str:
        return self.run("run", "--rm", "--network=none", f"--entrypoint={program}", image, *arguments)

    def save(self, image: str, archive: Path) -> None:
        """Through a pipe: a confined engine, such as snap's, cannot write to every folder."""
        with (
            tempfile.TemporaryFile() as complaint,
            self.spawn("save", "--", image, stdout=subprocess.PIPE, stderr=complaint) as process,
            archive.open("wb") as file,
        ):
            assert process.stdout
            shutil.copyfileobj(process.stdout, file)
            if process.wait():
                complaint.seek(0)
                raise EngineError(f"{self.program}: {complaint.read().decode(errors='replace').strip()}")

    def pull(self, image: str) -> None:
        """A registry that does not answer is given up early. After that, only the engine can tell slow from stuck."""
        with tempfile.NamedTemporaryFile() as log, self.spawn("pull", image, stdout=log, stderr=log) as process:
            try:
                _watch_pull(process, Path(log.name))
            finally:
                process.kill()


def _watch_pull(process: subprocess.Popen[bytes], log: Path) -> None:
    for waits in itertools.count(1):
        with suppress(subprocess.TimeoutExpired):
            if process.wait(Deadline.API_CALL.seconds):
                raise EngineError(tail(log, 1).removeprefix("Error: "))
            return
        if all(line.startswith(_BEFORE_AN_ANSWER) for line in tail(log).splitlines()):
            raise EngineError(f"the registry was silent for {Deadline.API_CALL}")
        # With no terminal, an engine prints only as a whole layer arrives, and a node image has one large layer.
        print(f"Still pulling after {waits * Deadline.API_CALL.seconds:.0f} s", file=sys.stderr)


def installed(only: str | None = None) -> list[Engine]:
    variables = {name: os.environ[name] for name in _ADDRESS_VARIABLES if name in os.environ}
    return [Engine(program, variables) for program in filter(shutil.which, [only] if only else _PROGRAMS)]


def find() -> Engine:
    """The first engine that answers. Raises EngineError, which says what to do."""
    asked = os.environ.get(PROVIDER_VARIABLE)
    if asked and asked not in _PROGRAMS:
        raise EngineError(f"{PROVIDER_VARIABLE} is {asked!r}, and only docker and podman are supported.")
    complaints = []
    for engine in installed(asked):
        program = engine.program
        if complaint := engine.complaint():
            complaints.append(complaint)
        elif program == "podman" or not engine.info().is_podman:
            return engine
        elif asked or not shutil.which("podman"):
            # kind drives the two differently, and calls each by its own name.
            advice = f"set {PROVIDER_VARIABLE} to podman" if asked else "put `podman` on PATH"
            raise EngineError(f"`docker` is Podman under another name: {advice}.")
    if complaints:
        raise EngineError(f"No container engine answers: start Docker or Podman. {' '.join(complaints)}")
    raise EngineError(f"It needs {asked or 'Docker or Podman'}: install it, and put it on PATH.")
