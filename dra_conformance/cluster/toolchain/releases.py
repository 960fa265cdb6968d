"""The programs of one release of a project: from conda-forge, built here, or the project's own download."""

import os
import platform
import shutil
import tarfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster.toolchain import cache, conda, go_modules, pins
from dra_conformance.errors import HarnessError

_BUILD = "`dra-conformance build VERSION` builds a release through a Go module proxy"


@dataclass(frozen=True)
class Project:
    name: str
    programs: tuple[str, ...]
    recipe: go_modules.Recipe | None = None
    # The project whose site it is on, if that is another's.
    published_by: str | None = None

    @property
    def mirror_variable(self) -> str:
        return f"DRA_CONFORMANCE_{(self.published_by or self.name).upper()}_MIRROR"


COMPONENTS = ("kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubelet")
KUBERNETES = Project("kubernetes", (*COMPONENTS, "kube-proxy", "kubeadm", "kubectl"), go_modules.kubernetes)
KIND = Project("kind", ("kind",), go_modules.kind)
KUBECTL = Project("kubectl", ("kubectl",), published_by="kubernetes")
HELM = Project("helm", ("helm",))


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
        other_way = (
            f"{project.name} {pins.minimum(project.name)} or later on PATH will do" if not project.recipe else _BUILD
        )
        raise HarnessError(f"{error}\n{project.mirror_variable} chooses another site, and {other_way}.") from error


def build(project: Project, release: Version) -> Path:
    def compile_into(entry: Path) -> None:
        assert project.recipe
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
    words = {"release": release, "system": platform.system().lower(), "architecture": pins.go_architecture()}

    def fetch(path: str, target: Path) -> Path:
        download(f"{site}/{path}", published_sha256(f"{site}/{path}{source.checksum}"), target)
        return target

    if source.inside:
        path = source.path.format(**words)
        members = {source.inside.format(**words, program=name): entry / "bin" / name for name in project.programs}
        _unpack(fetch(path, entry / Path(path).name), members)
    else:
        for name in project.programs:
            fetch(source.path.format(**words, program=name), entry / "bin" / name)
    for name in project.programs:
        (entry / "bin" / name).chmod(0o755)


def _unpack(archive: Path, members: dict[str, Path]) -> None:
    """Only these members are read, so the archive has no say in what is written where."""
    try:
        with tarfile.open(archive) as tar:
            for name, target in members.items():
                if (content := tar.extractfile(name)) is None:
                    raise KeyError(f"{name} is no file")
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file)
    except (tarfile.TarError, KeyError, EOFError) as error:
        raise HarnessError(f"Cannot unpack {archive.name}: {error}") from None
    archive.unlink()
