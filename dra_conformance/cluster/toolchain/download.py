"""Checksummed downloads with a progress bar."""

import hashlib
import http.client
import re
import urllib.error
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from dra_conformance.errors import HarnessError

T = TypeVar("T")

_ATTEMPTS = 3
_CHECKSUM_BYTES = 1 << 16
_SILENCE_SECONDS = 120


def progress_bar() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), console=Console(stderr=True)
    )


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(url: str, sha256: str, target: Path) -> None:
    """Fetch `url` into `target`. A cut transfer is tried again; wrong bytes are never kept."""
    try:
        _persist(partial(_transfer, url, target), target.name)
    except HarnessError:
        target.unlink(missing_ok=True)
        raise
    if (found := sha256_of(target)) != sha256:
        target.unlink()
        raise HarnessError(f"{target.name} has SHA-256 {found}, but {sha256} is pinned or published. It was discarded.")


def published_sha256(url: str, file_name: str) -> str:
    """From a file that holds one checksum, or a list of them as `sha256sum` writes it."""

    def read() -> bytes:
        with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as reply:
            return bytes(reply.read(_CHECKSUM_BYTES))

    text = _persist(read, url).decode(errors="replace")
    listed: list[tuple[str, str]] = re.findall(r"^\s*([0-9a-fA-F]{64})(?:[ \t]+\*?(\S+))?\s*?$", text, re.MULTILINE)
    for checksum, name in listed:
        if len(listed) == 1 or name.rpartition("/")[2] == file_name:
            return checksum.lower()
    raise HarnessError(f"{url} holds no SHA-256 of {file_name}.")


def _persist(attempt: Callable[[], T], name: str) -> T:
    attempts = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(_ATTEMPTS),
        wait=wait_exponential(0.2),
        reraise=True,
    )
    try:
        return attempts(attempt)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise HarnessError(f"Cannot download {name}: {error}. Only the first run needs a network.") from error


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500
    return isinstance(error, OSError | http.client.HTTPException)


def _transfer(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as reply, target.open("wb") as file:
        size = int(reply.headers.get("Content-Length", 0))
        with progress_bar() as progress:
            task = progress.add_task(target.name, total=size or None)
            while chunk := reply.read(1 << 18):
                file.write(chunk)
                progress.advance(task, len(chunk))
        if file.tell() < size:
            raise ConnectionError(f"the transfer was cut after {file.tell()} of {size} bytes")
