"""containerd, runc, the CNI plugins, etcd and busybox: those that the user names, the pinned releases, or packages."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster.toolchain import conda, debian, pins, releases
from dra_conformance.cluster.toolchain.programs import is_static, is_this_machine, version_of
from dra_conformance.cluster.toolchain.releases import BUSYBOX, CNI, CONTAINERD, ETCD, RUNC, Project
from dra_conformance.errors import CannotDownload, HarnessError, UsageError

ALL = (CONTAINERD, RUNC, CNI, ETCD, BUSYBOX)


@dataclass(frozen=True)
class NodePart:
    folder: Path
    # Empty for CNI plugins that were built without one.
    version: str


def for_this_machine(projects: Sequence[Project]) -> dict[Project, NodePart]:
    """Each is tried: with one that cannot run, every pod would fail as if Kubernetes or the driver were at fault."""
    parts = {project: part for project in projects if (part := _own(project))}
    missing = [project for project in projects if project not in parts]
    for project, folder in zip(missing, obtain(missing), strict=True):
        if isinstance(found := _examine(project, folder), str):
            raise HarnessError(f"{found}. {project.variable} names a folder with another build.")
        parts[project] = found
    return {project: parts[project] for project in projects}


def named(project: Project) -> NodePart | None:
    if not (value := os.environ.get(project.variable)):
        return None
    path = Path(value).expanduser().absolute()
    is_program = path.is_file() and path.name in project.programs
    if isinstance(found := _examine(project, path.parent if is_program else path), str):
        raise UsageError(f"{project.variable} cannot be used: {found}.")
    return found


def _examine(project: Project, folder: Path) -> NodePart | str:
    """Or why the folder will not do."""
    if absent := [name for name in project.programs if not (folder / name).is_file()]:
        return f"{folder} has no {' and no '.join(absent)}"
    program = folder / project.programs[0]
    version = version_of(program, "--help" if project == BUSYBOX else "--version")
    if version is None:
        return f"{program} does not run on this machine"
    # The plugins also print the versions of the CNI specification that they follow.
    version = (version_of(program, "--version", prefix="plugin v") or "") if project == CNI else version
    if version and Version(version) < (minimum := pins.minimum(project.name)):
        return f"{program} is {version}, and {minimum} or later is needed"
    if project == BUSYBOX and not is_static(program):
        return f"{program} is not statically linked"
    return NodePart(folder, version)


def cached(project: Project, architecture: str | None = None) -> Path | None:
    """The folder that holds the programs, if nothing need be fetched."""
    if pinned := releases.cached(project, pins.release(project.name), architecture):
        return pinned
    if _has_conda_package(project, architecture):
        return (prefix := conda.cached_bundle(project.name)) and prefix / "bin"
    packaged = pins.debian_program(project.name, architecture)
    return (tree := debian.cached_package(packaged)) and tree / packaged.folder


def obtain(projects: Sequence[Project], architecture: str | None = None) -> list[Path]:
    """Each project's folder of programs. They are asked for together so that apt reads its lists once."""
    architecture = architecture or pins.go_architecture()
    packaged: list[Project] = []
    for project in (project for project in projects if not cached(project, architecture)):
        has_package = _has_conda_package(project, architecture) or debian.mirror()
        # Behind a firewall that drops packets, each further site would take as long to fail as the first.
        is_cut_off = packaged and not os.environ.get(project.mirror_variable)
        if has_package and (is_cut_off or not releases.is_published(project, architecture)):
            packaged.append(project)
            continue
        try:
            releases.obtain(project, pins.release(project.name), architecture)
        except CannotDownload as error:
            if not has_package:
                raise
            print(str(error).partition("\n")[0], file=sys.stderr)
            packaged.append(project)
    _fetch_packages(packaged, architecture)
    return [folder for project in projects if (folder := cached(project, architecture))]


def _fetch_packages(projects: list[Project], architecture: str) -> None:
    if projects:
        print(f"Taking packages of {', '.join(one.name for one in projects)}, not their releases.", file=sys.stderr)
    from_conda = [project for project in projects if _has_conda_package(project, architecture)]
    for project in from_conda:
        conda.bundle(project.name)
    debian.packages([pins.debian_program(one.name, architecture) for one in projects if one not in from_conda])


def _has_conda_package(project: Project, architecture: str | None) -> bool:
    return architecture in (None, pins.go_architecture()) and project.name in pins.conda_bundles()


def busybox(architecture: str | None = None) -> Path:
    """A static one for Linux on that architecture, by default this machine's. It may not run here."""
    architecture = architecture or pins.go_architecture()
    if problems := obstacles(architecture):
        raise HarnessError(problems[0])
    if is_this_machine(architecture) and (own := _own(BUSYBOX)):
        return own.folder / "busybox"
    return obtain([BUSYBOX], architecture)[0] / "busybox"


def obstacles(architecture: str | None = None) -> list[str]:
    """Why `busybox` cannot succeed, without fetching anything. The other parts are published for all."""
    architecture = architecture or pins.go_architecture()
    unpublished = f"BusyBox publishes no build for {architecture}."
    if not is_this_machine(architecture):
        return [] if _busybox_can_be_fetched(architecture) else [unpublished]
    if _own(BUSYBOX) or _busybox_can_be_fetched(architecture):
        return []
    return [f"{unpublished} Install your system's package of a static busybox."]


def _busybox_can_be_fetched(architecture: str) -> bool:
    return bool(releases.is_published(BUSYBOX, architecture) or cached(BUSYBOX, architecture) or debian.mirror())


def _own(project: Project) -> NodePart | None:
    """Nothing comes from PATH but a busybox, and that only where there is none to fetch."""
    if (own := named(project)) or project != BUSYBOX or _busybox_can_be_fetched(pins.go_architecture()):
        return own
    found = (path := shutil.which("busybox")) and _examine(BUSYBOX, Path(path).absolute().parent)
    return found if isinstance(found, NodePart) else None
