"""containerd, etcd and busybox: from PATH when they will do, else fetched."""

import platform
import re
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster.toolchain import node_parts, pins, releases
from dra_conformance.errors import HarnessError

_PROJECTS = (releases.CONTAINERD, releases.ETCD, releases.BUSYBOX)
CONTAINERD_COMPANIONS = releases.CONTAINERD.programs[1:]
_PT_INTERP = 3


@dataclass(frozen=True)
class Program:
    path: Path
    version: str


def version_of(path: Path, *arguments: str) -> str | None:
    try:
        done = subprocess.run([path, *arguments], capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"\d+\.\d+\.\d+", done.stdout + done.stderr) if done.returncode == 0 else None
    return found.group() if found else None


def on_path(name: str) -> Program | str:
    """The program from PATH, or why it will not do."""
    found = shutil.which(name)
    if not found:
        return f"{name} is not on PATH"
    path, minimum = Path(found).absolute(), pins.minimum(name)
    version = _version(name, path)
    if version is None:
        return f"{path} does not print a version"
    if Version(version) < minimum:
        return f"{path} is {version}, and {minimum} or later is needed"
    if name == "busybox" and not is_static(path):
        return f"{path} is not statically linked"
    if name == "containerd":
        for companion in CONTAINERD_COMPANIONS:
            if not path.with_name(companion).exists():
                return f"{path} has no {companion} beside it"
    return Program(path, version)


def obstacles(architecture: str | None = None) -> list[str]:
    """Why `find_all` or `busybox` cannot succeed, without fetching anything. The others are published for all."""
    architecture = architecture or pins.go_architecture()
    if node_parts.can_be_had(releases.BUSYBOX, architecture):
        return []
    unpublished = f"BusyBox publishes no build for {architecture}"
    if not is_this_machine(architecture):
        return [f"{unpublished}."]
    if isinstance(found := on_path("busybox"), Program):
        return []
    return [f"{found}, and {unpublished}. Install your system's package of a static busybox."]


def find_all() -> dict[str, Program]:
    _refuse_obstacles()
    programs = {project.name: found for project in _PROJECTS if isinstance(found := on_path(project.name), Program)}
    missing = [project for project in _PROJECTS if project.name not in programs]
    for project, folder in zip(missing, node_parts.obtain(missing), strict=True):
        name, path = project.name, folder / project.name
        if (version := _version(name, path)) is None:
            raise HarnessError(
                f"{path} does not run on this machine. Put {name} {pins.minimum(name)} or later on PATH."
            )
        programs[name] = Program(path, version)
    return programs


def busybox(architecture: str | None = None) -> Path:
    """A static one for Linux on that architecture, by default this machine's. It may not run here."""
    architecture = architecture or pins.go_architecture()
    _refuse_obstacles(architecture)
    if is_this_machine(architecture) and isinstance(found := on_path("busybox"), Program):
        return found.path
    return node_parts.obtain([releases.BUSYBOX], architecture)[0] / "busybox"


def is_this_machine(architecture: str) -> bool:
    """Whether programs for Linux on that architecture run here."""
    return (platform.system(), architecture) == ("Linux", pins.go_architecture())


def _refuse_obstacles(architecture: str | None = None) -> None:
    if problems := obstacles(architecture):
        raise HarnessError(problems[0])


def _version(name: str, path: Path) -> str | None:
    return version_of(path, "--help" if name == "busybox" else "--version")


def is_static(path: Path) -> bool:
    """A 64-bit ELF file that names no loader: it runs in an image that holds nothing else."""
    content = path.read_bytes()
    if not content.startswith(b"\x7fELF\x02\x01"):
        return False
    (table,), (entry_size, entries) = struct.unpack_from("<Q", content, 32), struct.unpack_from("<HH", content, 54)
    return all(struct.unpack_from("<I", content, table + i * entry_size)[0] != _PT_INTERP for i in range(entries))
