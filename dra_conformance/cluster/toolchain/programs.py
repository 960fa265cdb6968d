"""containerd, etcd and busybox: from PATH when they will do, else from Debian."""

import re
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster.toolchain import debian, pins
from dra_conformance.errors import HarnessError

NAMES = ("containerd", "etcd", "busybox")
CONTAINERD_COMPANIONS = ("ctr", "containerd-shim-runc-v2")
_INSTALL_HINT = (
    "On Ubuntu: apt install containerd etcd-server busybox-static. On Fedora: dnf install containerd etcd busybox."
)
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
    path, minimum = Path(found).absolute(), pins.debian_program(name).minimum
    version = _version(name, path)
    if version is None:
        return f"{path} does not print a version"
    if Version(version) < Version(minimum):
        return f"{path} is {version}, and {minimum} or later is needed"
    if name == "busybox" and not is_static(path):
        return f"{path} is not statically linked"
    if name == "containerd":
        for companion in CONTAINERD_COMPANIONS:
            if not path.with_name(companion).exists():
                return f"{path} has no {companion} beside it"
    return Program(path, version)


def obstacles() -> list[str]:
    """Why `find_all` cannot succeed, without fetching anything."""
    uncached = [name for name in NAMES if not debian.cached_package(pins.debian_program(name))]
    reasons = [found for found in map(on_path, uncached) if isinstance(found, str)]
    if not reasons or debian.mirror():
        return []
    return [f"{'; '.join(reasons)}; and this machine has no Debian mirror to fetch from. {_INSTALL_HINT}"]


def find_all() -> dict[str, Program]:
    if problems := obstacles():
        raise HarnessError(problems[0])
    programs = {name: found for name in NAMES if isinstance(found := on_path(name), Program)}
    missing = [name for name in NAMES if name not in programs]
    for name, tree in zip(missing, debian.packages([pins.debian_program(name) for name in missing]), strict=True):
        path = tree / "usr/bin" / name
        version = _version(name, path)
        if version is None:
            raise HarnessError(f"Debian's {name} does not run on this machine. {_INSTALL_HINT}")
        programs[name] = Program(path, version)
    return programs


def _version(name: str, path: Path) -> str | None:
    return version_of(path, "--help" if name == "busybox" else "--version")


def is_static(path: Path) -> bool:
    """A 64-bit ELF file that names no loader: it runs in an image that holds nothing else."""
    content = path.read_bytes()
    if not content.startswith(b"\x7fELF\x02\x01"):
        return False
    (table,), (entry_size, entries) = struct.unpack_from("<Q", content, 32), struct.unpack_from("<HH", content, 54)
    return all(struct.unpack_from("<I", content, table + i * entry_size)[0] != _PT_INTERP for i in range(entries))
