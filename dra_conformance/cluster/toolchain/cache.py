"""Cache entries that appear whole or not at all, however many runs ask at once."""

import hashlib
import json
import os
import shutil
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dra_conformance.errors import HarnessError
from dra_conformance.paths import cache_dir

_SIZES, _CHECKSUMS = ".sizes.json", ".checksums.json"


def lookup(key: str) -> Path | None:
    """The entry, if every file that it was built with is as it was."""
    entry = cache_dir() / key
    try:
        sizes = json.loads((entry / _SIZES).read_text())
        checksums = json.loads((entry / _CHECKSUMS).read_text()) if (entry / _CHECKSUMS).exists() else {}
        is_whole = all((entry / name).stat().st_size == size for name, size in sizes.items())
        return entry if is_whole and all(_is_intact(entry / name, *one) for name, one in checksums.items()) else None
    except (OSError, ValueError, TypeError):
        return None


def _facts(file: Path) -> tuple[bool, int]:
    status = file.stat()
    return bool(status.st_mode & stat.S_IXUSR), status.st_mtime_ns


def _is_vital(file: Path) -> bool:
    return _facts(file)[0] or file.suffix == ".tar"


def _is_intact(file: Path, is_program: bool, modified: int, sha256: str) -> bool:
    """It is read only if its date has changed, as it also does in a copy of the cache."""
    facts = _facts(file)
    if facts == (is_program, modified):
        return True
    if (facts[0], sha256_of(file)) != (is_program, sha256):
        return False
    with suppress(OSError):
        os.utime(file, ns=(modified, modified))
    return True


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
    if (entry / _SIZES).exists():
        print(f"{entry} is damaged, and is fetched again.", file=sys.stderr)
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        build(draft)
        files = [path for path in draft.rglob("*") if path.is_file() and not path.is_symlink()]
        named = {str(path.relative_to(draft)): path for path in files}
        checksums = {name: (*_facts(path), sha256_of(path)) for name, path in named.items() if _is_vital(path)}
        (draft / _CHECKSUMS).write_text(json.dumps(checksums))
        (draft / _SIZES).write_text(json.dumps({name: path.stat().st_size for name, path in named.items()}))
        shutil.rmtree(entry, ignore_errors=True)
        return draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
