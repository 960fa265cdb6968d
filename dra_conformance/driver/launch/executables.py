"""What a program needs of the system that runs it."""

import re
import shutil
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path

from dra_conformance.cluster.toolchain.programs import is_static
from dra_conformance.errors import UsageError
from node_agent.inspect.build_info import build_info, has_flag
from node_agent.protocol.go import GORACE

_ELF_MACHINES = {62: "amd64", 183: "arm64", 21: "ppc64le", 22: "s390x"}
_OTHER_SYSTEMS = {b"\xcf\xfa\xed\xfe": "macOS", b"\xca\xfe\xba\xbe": "macOS", b"MZ": "Windows"}
_STATIC_BUILD = "With Go: CGO_ENABLED=0 GOOS=linux GOARCH={} go build"


def built_for(header: bytes) -> str | None:
    """The system that a program with these first bytes is for. None for a script."""
    if header.startswith(b"\x7fELF") and len(header) >= 20:
        (machine,) = struct.unpack_from("<H" if header[5] == 1 else ">H", header, 18)
        return f"linux/{_ELF_MACHINES.get(machine, machine)}"
    return next((system for magic, system in _OTHER_SYSTEMS.items() if header.startswith(magic)), None)


def refuse_foreign(program: Path, architecture: str) -> None:
    if (system := _system_of(program)) not in (None, f"linux/{architecture}"):
        raise UsageError(
            f"{program} is built for {system}, and the node is linux/{architecture}. "
            + _STATIC_BUILD.format(architecture)
        )


def is_dynamic(program: Path) -> bool:
    return (_system_of(program) or "").startswith("linux/") and not is_static(program)


def libraries_of(program: Path, architecture: str) -> list[Path]:
    """The loader and the shared libraries that this machine would give it."""
    if _system_of(program) != f"linux/{architecture}" or is_static(program):
        return []
    ldd = shutil.which("ldd")
    done = ldd and subprocess.run([ldd, program], capture_output=True, text=True, errors="replace")
    missing = re.findall(r"(\S+) => not found", done.stdout) if done else []
    if not done or done.returncode or missing:
        raise UsageError(
            f"{program} is dynamically linked, and this machine lacks {', '.join(missing) or 'its libraries'}. "
            f"Link it statically. {_STATIC_BUILD.format(architecture)}"
        )
    return [Path(path) for path in re.findall(r"(/.*?)(?: => .*)? \(0x", done.stdout)]


def go_environment(programs: Iterable[Path]) -> dict[str, str]:
    """For the image of these programs, if one was built with Go's -race or -cover."""
    infos = [build_info(program.read_bytes()) for program in programs]
    wanted = (("-race", "GORACE", GORACE), ("-cover", "GOCOVERDIR", "/tmp"))
    return {variable: value for flag, variable, value in wanted if any(has_flag(info, flag) for info in infos)}


def _system_of(program: Path) -> str | None:
    with program.open("rb") as file:
        return built_for(file.read(20))
