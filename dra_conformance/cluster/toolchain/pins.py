"""Reads clusters/toolchain.yaml."""

import platform
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.version import Version

from dra_conformance.cluster.definitions import read_definition

_CONDA_PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_STAGES = {"a": "alpha", "b": "beta", "rc": "rc"}


class Release(Version):
    """A version that prints as Kubernetes spells it: 1.38.0-rc.0, where Python has 1.38.0rc0."""

    def __str__(self) -> str:
        stage = f"-{_STAGES[self.pre[0]]}.{self.pre[1]}" if self.pre else ""
        return ".".join(map(str, self.release)) + stage


@dataclass(frozen=True)
class OfficialSource:
    site: str
    path: str
    checksum: str | None = None
    sha256: dict[str, str] | None = None
    inside: str | None = None


@dataclass(frozen=True)
class DebianProgram:
    name: str
    package: str
    series: str
    folder: str
    suite: str
    architecture: str


@cache
def _table() -> Any:
    return read_definition("toolchain.yaml")


def conda_platform(architecture: str | None = None) -> str:
    """This machine's, or that of Linux on the architecture."""
    if architecture is None and platform.system() != "Linux":
        return f"{platform.system().lower()}-{go_architecture()}"
    architecture = architecture or go_architecture()
    return _CONDA_PLATFORMS.get(architecture, f"linux-{architecture}")


def conda_bundles(architecture: str | None = None) -> dict[str, dict[str, str]]:
    """The platform's bundles, each a map of file name to SHA-256."""
    return dict(_table()["conda"].get(conda_platform(architecture), {}))


def kubernetes_releases() -> list[Version]:
    return sorted(map(Release, _table()["kubernetes"]["releases"]))


def kubernetes_repository() -> str:
    return str(_table()["kubernetes"]["repository"])


def default_release() -> Version:
    return Version(_table()["kubernetes"]["default"])


def go_architecture(machine: str | None = None) -> str:
    """That machine's or this one's, as Go, Kubernetes and images name it."""
    machine = machine or platform.machine()
    return next((name for name in _MACHINES if _MACHINES[name] == machine), machine)


def machine(architecture: str) -> str:
    """As Linux names it."""
    return _MACHINES.get(architecture, architecture)


def official_source(project: str) -> OfficialSource:
    return OfficialSource(**_table()["official"][project])


def minimum(program: str) -> Version:
    return Version(_table()["programs"][program]["minimum"])


def release(program: str) -> Version:
    return Version(_table()["programs"][program]["release"])


def debian_program(name: str, architecture: str | None = None) -> DebianProgram:
    defaults = {"suite": _table()["debian"]["suite"], "architecture": architecture or go_architecture()}
    return DebianProgram(name, **defaults | _table()["debian"]["programs"][name])
