"""The programs of one release of Kubernetes or kind: from conda-forge, built here, or the project's own download."""

import os
import platform
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster.toolchain import cache, conda, go_modules, pins
from dra_conformance.errors import HarnessError


@dataclass(frozen=True)
class Project:
    name: str
    programs: tuple[str, ...]
    recipe: go_modules.Recipe

    @property
    def mirror_variable(self) -> str:
        return f"DRA_CONFORMANCE_{self.name.upper()}_MIRROR"


COMPONENTS = ("kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubelet")
KUBERNETES = Project("kubernetes", (*COMPONENTS, "kube-proxy", "kubeadm", "kubectl"), go_modules.kubernetes)
KIND = Project("kind", ("kind",), go_modules.kind)


def cached(project: Project, release: Version) -> Path | None:
    """The folder that holds the programs, if nothing need be fetched."""
    bundle = _conda_bundle(project, release)
    entry = conda.cached_bundle(bundle) if bundle else None
    entry = entry or cache.lookup(_key(project, release, "official")) or cache.lookup(_key(project, release, "built"))
    return entry and entry / "bin"


def obtain(project: Project, release: Version) -> Path:
    if found := cached(project, release):
        return found
    if bundle := _conda_bundle(project, release):
        return conda.bundle(bundle) / "bin"
    try:
        return cache.ensure(_key(project, release, "official"), partial(_download, project, release)) / "bin"
    except HarnessError as error:
        raise HarnessError(
            f"{error}\n{project.mirror_variable} chooses another site, "
            "and `dra-conformance build VERSION` builds a release through a Go module proxy."
        ) from error


def build(project: Project, release: Version) -> Path:
    def compile_into(entry: Path) -> None:
        go_modules.build(partial(project.recipe, release, project.programs), entry / "bin")

    return cache.ensure(_key(project, release, "built"), compile_into) / "bin"


def _conda_bundle(project: Project, release: Version) -> str | None:
    name = f"{project.name}-{release}"
    return name if name in pins.conda_bundles() else None


def _key(project: Project, release: Version, origin: str) -> str:
    return f"{project.name}-{release}-{origin}-{pins.go_architecture()}"


def _download(project: Project, release: Version, entry: Path) -> None:
    from dra_conformance.cluster.toolchain.download import download, published_sha256

    source = pins.official_source(project.name)
    site = (os.environ.get(project.mirror_variable) or source.site).rstrip("/")
    (entry / "bin").mkdir()
    for program in project.programs:
        path = source.path.format(
            release=release, system=platform.system().lower(), architecture=pins.go_architecture(), program=program
        )
        download(f"{site}/{path}", published_sha256(f"{site}/{path}{source.checksum}"), entry / "bin" / program)
        (entry / "bin" / program).chmod(0o755)
