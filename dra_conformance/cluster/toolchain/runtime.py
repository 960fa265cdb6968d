"""runc and the CNI plugins: from conda-forge where they are pinned, and on other platforms from Debian."""

from pathlib import Path

from dra_conformance.cluster.toolchain import conda, debian, pins, programs
from dra_conformance.errors import HarnessError

# By part: where it is in the conda bundle, and in Debian's package.
_PLACES = {"runc": ("bin/runc", "usr/sbin/runc"), "cni": ("lib/cni", "usr/lib/cni")}


def runc() -> Path:
    return _obtain("runc")


def working_runc() -> Path:
    """For the host itself. With one that cannot run, every pod would fail as if Kubernetes were at fault."""
    path = runc()
    if programs.version_of(path, "--version") is None:
        raise HarnessError(f"{path} does not run on this machine. Run it with --version to see what it lacks.")
    return path


def cni_folder() -> Path:
    return _obtain("cni")


def is_cached() -> bool:
    return all(
        conda.cached_bundle(part) if part in pins.conda_bundles() else debian.cached_package(pins.debian_program(part))
        for part in _PLACES
    )


def obstacles() -> list[str]:
    if _PLACES.keys() <= pins.conda_bundles().keys() or is_cached() or debian.mirror():
        return []
    return [f"On {pins.conda_platform()}, runc and the CNI plugins come from a Debian mirror, and there is none."]


def _obtain(part: str) -> Path:
    in_conda, in_debian = _PLACES[part]
    if part in pins.conda_bundles():
        return conda.bundle(part) / in_conda
    return debian.packages([pins.debian_program(part)])[0] / in_debian
