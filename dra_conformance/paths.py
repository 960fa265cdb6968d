"""Where the package's data, the user's cache and the state of running clusters are."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from dra_conformance.errors import HarnessError

_PACKAGE = Path(__file__).resolve().parent


def data_dir(name: str) -> Path:
    """`suites`, `clusters` or `reports`: inside the package in a wheel, beside it in a checkout."""
    inside = _PACKAGE / name
    return inside if inside.is_dir() else _PACKAGE.parent / name


def cache_dir() -> Path:
    chosen = os.environ.get("DRA_CONFORMANCE_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("dra-conformance")


def state_root() -> Path:
    # Not TMPDIR: a later run must find what a killed one left, whatever its environment.
    root = Path(os.environ.get("DRA_CONFORMANCE_STATE") or f"/tmp/dra-conformance-{os.getuid()}").absolute()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = root.lstat()
    except OSError as error:
        raise HarnessError(f"Cannot use {root} for cluster state: {error}") from error
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o022:
        raise HarnessError(f"{root} must be a folder that only you can write to. DRA_CONFORMANCE_STATE moves it.")
    return root.resolve()


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
