"""Builds the four components from a source into the cache, where they are a folder of binaries like any other."""

import os
import shutil
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from dra_conformance import scratch
from dra_conformance.cluster import versions
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.cluster.toolchain import cache, go_modules, pins
from dra_conformance.cluster.toolchain.releases import COMPONENTS
from dra_conformance.cluster.toolchain.sources import Source
from dra_conformance.errors import HarnessError
from dra_conformance.paths import cache_dir

_PREFIX = "kubernetes-source-"
_ORIGIN_FILE = "origin.json"
# Each takes about 300 MB, and a bisect or a nightly job would fill any disk.
MOST_KEPT = 10


class Origin(msgspec.Struct, frozen=True):
    # Ends in -dirty if uncommitted changes were built too.
    commit: str
    release: str


def obtain(source: Source) -> Path:
    """The folder of binaries."""
    # Refuses a commit that is too old before minutes are spent on it.
    versions.requirements(str(source.release))
    entry = cache.ensure(f"{_PREFIX}{source.identity}-{pins.go_architecture()}", partial(_build, source))
    with suppress(OSError):
        os.utime(entry)
        _remove_least_used()
    return entry / "bin"


def origin_of(folder: Path) -> Origin | None:
    """None for binaries that were built elsewhere."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / _ORIGIN_FILE).read_bytes(), type=Origin)
    return None


def _build(source: Source, entry: Path) -> None:
    """From a copy, so that the checkout is left as it is, and may change meanwhile."""
    print(f"Building Kubernetes {source.version}. A first build takes about ten minutes on two cores.", file=sys.stderr)
    began = time.monotonic()
    stamps = {"gitVersion": source.version, "gitCommit": source.commit}
    stamps["gitTreeState"] = "dirty" if source.changes else "clean"
    with scratch.folder() as folder:
        (tree := folder / "kubernetes").mkdir()
        source.repository.export(source.commit, tree, folder / "index")
        _apply(source.changes, tree)
        try:
            arguments = [*go_modules.kubernetes_flags(source.release, stamps), *(f"./cmd/{one}" for one in COMPONENTS)]
            go_modules.build_in(tree, arguments, entry / "bin")
        except HarnessError as error:
            raise HarnessError(f"Cannot build Kubernetes {source.version}. {error}") from None
    origin = Origin(source.commit + "-dirty" * bool(source.changes), str(source.release))
    (entry / "bin" / _ORIGIN_FILE).write_bytes(msgspec.json.encode(origin))
    print(f"Built in {time.monotonic() - began:.0f} s.", file=sys.stderr)


def _apply(changes: dict[str, bytes | None], tree: Path) -> None:
    for name in changes:
        with suppress(FileNotFoundError, NotADirectoryError):
            (tree / name).unlink()
    for name, content in changes.items():
        if content is not None:
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_bytes(content)


def _remove_least_used() -> None:
    """Spares those that a running cluster may start again."""
    handles = (folder.handle_file for folder in ClusterFolder.existing())
    in_use = "".join(file.read_text() for file in handles if file.exists())
    entries = sorted(cache_dir().glob(f"{_PREFIX}*"), key=lambda entry: entry.stat().st_mtime_ns)
    for entry in entries[:-MOST_KEPT]:
        if entry.name not in in_use:
            shutil.rmtree(entry)
