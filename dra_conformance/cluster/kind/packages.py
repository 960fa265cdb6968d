"""Reads clusters/kind/images.yaml, and unpacks its sets of Debian packages."""

import hashlib
import platform
import shutil
import subprocess
import sys
from functools import cache as memoize
from pathlib import Path
from typing import Any

from packaging.version import Version

from dra_conformance.cluster.definitions import read_definition
from dra_conformance.cluster.kind.engine_info import EngineInfo
from dra_conformance.cluster.toolchain import cache, debian
from dra_conformance.cluster.toolchain.programs import is_static
from dra_conformance.errors import HarnessError
from dra_conformance.paths import data_dir

DEFINITIONS = data_dir("clusters") / "kind"


@memoize
def _table() -> Any:
    return read_definition("kind/images.yaml")


def published_images() -> dict[Version, str]:
    return {Version(release): image for release, image in _table()["published"].items()}


def kind_for(version: str, engine: EngineInfo | None = None) -> Version:
    """The release of kind that can start this version of Kubernetes on this engine."""
    needed = [kind for minor, kind in _table()["kind"].items() if Version(minor) <= Version(version)]
    if engine and engine.is_podman:
        needed += [kind for major, kind in _table()["kind_for_podman"].items() if int(major) <= engine.major_version]
    return max(map(Version, needed))


def key(name: str) -> str:
    wanted = _table()["packages"][name]
    listed = hashlib.sha256(" ".join(wanted["names"]).encode()).hexdigest()[:8]
    return f"kind-{name}-packages-{wanted['suite']}-{platform.machine()}-{listed}"


def tree(name: str) -> Path:
    """The files of a set and of all that it depends on. No package's script is run, so this needs no root."""
    return cache.ensure(key(name), lambda folder: _unpack(name, folder))


def _unpack(name: str, target: Path) -> None:
    if not debian.mirror():
        raise HarnessError(f"The {name} is built from Debian's packages, and this machine has no Debian mirror.")
    print(f"Fetching the Debian packages of the kind {name}", file=sys.stderr)
    debian.unpack_with_dependencies(**_table()["packages"][name], target=target)
    for unread in ("doc", "info", "locale", "man"):
        shutil.rmtree(target / "usr/share" / unread, ignore_errors=True)


def command_in(tree: Path, program: str | Path) -> list[str]:
    """Runs a program of the tree with the tree's own C library, which may be newer than the machine's."""
    libraries = library_folder(tree)
    return [str(next(libraries.glob("ld-linux*"))), "--library-path", str(libraries), str(tree / program)]


def library_folder(tree: Path) -> Path:
    return tree / f"usr/lib/{platform.machine()}-linux-gnu"


def libraries_of(tree: Path, program: str | Path) -> list[Path]:
    loader, *arguments = command_in(tree, program)
    if is_static(tree / program):
        return []
    listed = subprocess.run([loader, "--list", *arguments], capture_output=True, text=True, check=True).stdout
    return [Path(line.partition(" => ")[2].rpartition(" (")[0]) for line in listed.splitlines() if " => " in line]
