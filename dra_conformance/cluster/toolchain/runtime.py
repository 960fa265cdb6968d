"""runc and the CNI plugins: from conda-forge where they are pinned, and else like the other parts of a node."""

from pathlib import Path

from dra_conformance.cluster.toolchain import conda, node_parts, pins, programs, releases
from dra_conformance.errors import HarnessError

# The folder of each project's programs in its conda bundle.
_FOLDERS = {releases.RUNC: "bin", releases.CNI: "lib/cni"}


def runc() -> Path:
    return _obtain(releases.RUNC) / "runc"


def working_runc() -> Path:
    """For the host itself. With one that cannot run, every pod would fail as if Kubernetes were at fault."""
    path = runc()
    if programs.version_of(path, "--version") is None:
        raise HarnessError(f"{path} does not run on this machine. Run it with --version to see what it lacks.")
    return path


def cni_folder() -> Path:
    return _obtain(releases.CNI)


def is_cached() -> bool:
    return all(
        conda.cached_bundle(project.name) if project.name in pins.conda_bundles() else node_parts.cached(project)
        for project in _FOLDERS
    )


def _obtain(project: releases.Project) -> Path:
    if project.name in pins.conda_bundles():
        return conda.bundle(project.name) / _FOLDERS[project]
    return node_parts.obtain([project])[0]
