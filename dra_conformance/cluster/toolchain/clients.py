"""helm and kubectl for this machine, whatever the nodes run: from PATH when they will do, else from the cache."""

import platform
import shutil
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster.toolchain import pins, releases
from dra_conformance.cluster.toolchain.programs import version_of


def helm() -> Path:
    return _on_path("helm", "version", "--short") or _fetched(releases.HELM)


def kubectl() -> Path:
    return _on_path("kubectl", "version", "--client") or _kubectl_of_a_release() or _fetched(releases.KUBECTL)


def _on_path(name: str, *arguments: str) -> Path | None:
    if not (found := shutil.which(name)):
        return None
    version = version_of(Path(found), *arguments)
    return Path(found).absolute() if version and Version(version) >= pins.minimum(name) else None


def _kubectl_of_a_release() -> Path | None:
    # The cached releases are for the nodes, which run Linux.
    if platform.system() != "Linux":
        return None
    cached = (
        releases.cached(releases.KUBERNETES, one) for one in (pins.default_release(), *pins.kubernetes_releases())
    )
    return next((folder / "kubectl" for folder in cached if folder), None)


def _fetched(project: releases.Project) -> Path:
    return releases.obtain(project, pins.release(project.name)) / project.name
