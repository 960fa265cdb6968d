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
from dra_conformance.options.values import COMPONENTS as COMPONENTS


@dataclass(frozen=True)
class Project:
    name: str
    programs: tuple[str, ...]
    recipe: go_modules.Recipe | None = None
    # The project whose site it is on, if that is another's.
    published_by: str | None = None

    @property
    def variable(self) -> str:
        return f"DRA_CONFORMANCE_{self.name.upper()}"

    @property
    def mirror_variable(self) -> str:
        return f"DRA_CONFORMANCE_{(self.published_by or self.name).upper()}_MIRROR"


KUBERNETES = Project("kubernetes", (*COMPONENTS, "kube-proxy", "kubeadm", "kubectl"), go_modules.kubernetes)
KIND = Project("kind", ("kind",), go_modules.kind)
KUBECTL = Project("kubectl", ("kubectl",), published_by="kubernetes")
HELM = Project("helm", ("helm",))
CONTAINERD = Project("containerd", ("containerd", "ctr", "containerd-shim-runc-v2"))
ETCD = Project("etcd", ("etcd",))
BUSYBOX = Project("busybox", ("busybox",))
RUNC = Project("runc", ("runc",))
CNI = Project("cni", ("host-local", "loopback", "ptp"))


def cached(project: Project, release: Version, architecture: str | None = None) -> Path | None:
    """The folder that holds the programs, if nothing need be fetched. By default they are for this machine."""
    bundle = _conda_bundle(project, release, architecture)
    entry = conda.cached_bundle(bundle) if bundle else None
    for origin in ("official", "built"):
        entry = entry or cache.lookup(_key(project, release, origin, architecture))
    return entry and entry / "bin"


def is_published(project: Project, architecture: str) -> bool:
    pinned = pins.official_source(project.name).sha256
    return pinned is None or architecture in pinned


def obtain(project: Project, release: Version, architecture: str | None = None) -> Path:
    """A node's programs are for Linux, whatever this machine is."""
    if found := cached(project, release, architecture):
        return found
    if bundle := _conda_bundle(project, release, architecture):
        return conda.bundle(bundle) / "bin"
    fetch = partial(_download, project, release, architecture or pins.go_architecture())
    try:
        return cache.ensure(_key(project, release, "official", architecture), fetch) / "bin"
    except HarnessError as error:
        raise type(error)(f"{error}\n{project.mirror_variable} chooses another site{_other_way(project)}.") from error


def build(project: Project, release: Version) -> Path:
    def compile_into(entry: Path) -> None:
        assert project.recipe
        go_modules.build(partial(project.recipe, release, project.programs), entry / "bin")

    return cache.ensure(_key(project, release, "built"), compile_into) / "bin"


def _other_way(project: Project) -> str:
    if project.recipe:
        return ", and `dra-conformance build VERSION` builds a release through a Go module proxy"
    if project in (HELM, KUBECTL):
        return f", and {project.name} {pins.minimum(project.name)} or later on PATH will do"
    return f", and {project.variable} names a folder that has it"


def _conda_bundle(project: Project, release: Version, architecture: str | None) -> str | None:
    name = f"{project.name}-{release}"
    return name if architecture in (None, pins.go_architecture()) and name in pins.conda_bundles() else None


def _key(project: Project, release: Version, origin: str, architecture: str | None = None) -> str:
    return f"{project.name}-{release}-{origin}-{architecture or pins.go_architecture()}"


def _download(project: Project, release: Version, architecture: str, entry: Path) -> None:
    from dra_conformance.cluster.toolchain.download import download, published_sha256

    source = pins.official_source(project.name)
    site = (os.environ.get(project.mirror_variable) or source.site).rstrip("/")
    words = {"release": release, "system": platform.system().lower(), "architecture": architecture}
    targets = {name: entry / "bin" / name for name in project.programs}
    (entry / "bin").mkdir()

    def fetch(path: str, target: Path) -> Path:
        if source.sha256:
            sha256 = source.sha256[architecture]
        else:
            assert source.checksum
            sha256 = published_sha256(f"{site}/{source.checksum.format(**words, path=path)}", Path(path).name)
        download(f"{site}/{path}", sha256, target)
        return target

    if source.inside:
        path = source.path.format(**words)
        members = {source.inside.format(**words, program=name): target for name, target in targets.items()}
        _unpack(fetch(path, entry / Path(path).name), members)
    else:
        for name, target in targets.items():
            fetch(source.path.format(**words, program=name), target)
    for target in targets.values():
        target.chmod(0o755)


def _unpack(archive: Path, members: dict[str, Path]) -> None:
    """Only these members are read, so the archive has no say in what is written where."""
    missing = dict(members)
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                target = missing.pop(member.name.removeprefix("./"), None) if member.isfile() else None
                if target and (content := tar.extractfile(member)):
                    with target.open("wb") as file:
                        shutil.copyfileobj(content, file)
    except (tarfile.TarError, EOFError) as error:
        raise HarnessError(f"Cannot unpack {archive.name}: {error}") from None
    if missing:
        raise HarnessError(f"{archive.name} holds no {', '.join(missing)}.")
    archive.unlink()
