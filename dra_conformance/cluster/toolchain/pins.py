"""Reads clusters/toolchain.yaml."""

import platform
from dataclasses import dataclass
from functools import cache
from typing import Any

from packaging.version import Version

from dra_conformance.cluster.definitions import read_definition

_CONDA_PLATFORMS = {("Linux", "x86_64"): "linux-64", ("Linux", "aarch64"): "linux-aarch64"}
_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class OfficialSource:
    site: str
    path: str
    checksum: str
    inside: str | None = None


@dataclass(frozen=True)
class DebianProgram:
    name: str
    package: str
    series: str
    minimum: str
    suite: str


@cache
def _table() -> Any:
    return read_definition("toolchain.yaml")


def conda_platform() -> str:
    system = (platform.system(), platform.machine())
    return _CONDA_PLATFORMS.get(system, "-".join(system).lower())


def conda_bundles() -> dict[str, dict[str, str]]:
    """This platform's bundles, each a map of file name to SHA-256."""
    return dict(_table()["conda"].get(conda_platform(), {}))


def kubernetes_releases() -> list[Version]:
    return sorted(map(Version, _table()["kubernetes"]["releases"]))


def default_release() -> Version:
    return Version(_table()["kubernetes"]["default"])


def go_architecture() -> str:
    return _GO_ARCHITECTURES.get(platform.machine(), platform.machine())


def official_source(project: str) -> OfficialSource:
    return OfficialSource(**_table()["official"][project])


def minimum(program: str) -> Version:
    return Version(_table()["programs"][program]["minimum"])


def release(program: str) -> Version:
    return Version(_table()["programs"][program]["release"])


def debian_suite() -> str:
    return str(_table()["debian"]["suite"])


def debian_program(name: str) -> DebianProgram:
    return DebianProgram(name, **{"suite": debian_suite()} | _table()["debian"]["programs"][name])
