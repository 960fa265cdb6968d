"""Cache entries that appear whole or not at all, however many runs ask at once."""

import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from dra_conformance.errors import HarnessError
from dra_conformance.paths import cache_dir

_MANIFEST = ".sizes.json"


def lookup(key: str) -> Path | None:
    """The entry, if every file it was built with is still there at its size."""
    entry = cache_dir() / key
    try:
        sizes = json.loads((entry / _MANIFEST).read_text())
        return entry if all((entry / name).stat().st_size == size for name, size in sizes.items()) else None
    except (OSError, ValueError):
        return None


def ensure(key: str, build: Callable[[Path], None]) -> Path:
    """The entry named `key`; on a miss, `build` fills an empty folder that then becomes it."""
    if found := lookup(key):
        return found
    try:
        cache_dir().mkdir(parents=True, exist_ok=True)
        lock = FileLock(cache_dir() / f".{key}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            print(f"Waiting for another run that is fetching {key}", file=sys.stderr)
            lock.acquire()
        try:
            return lookup(key) or _build(key, build)
        finally:
            lock.release()
    except OSError as error:
        raise HarnessError(
            f"Cannot fill the cache in {cache_dir()}: {error}. DRA_CONFORMANCE_CACHE chooses another folder."
        ) from error


def _build(key: str, build: Callable[[Path], None]) -> Path:
    entry, draft = cache_dir() / key, cache_dir() / f".{key}.draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        build(draft)
        files = [path for path in draft.rglob("*") if path.is_file() and not path.is_symlink()]
        sizes = {str(path.relative_to(draft)): path.stat().st_size for path in files}
        (draft / _MANIFEST).write_text(json.dumps(sizes))
        shutil.rmtree(entry, ignore_errors=True)
        return draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
