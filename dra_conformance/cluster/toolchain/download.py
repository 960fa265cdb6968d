"""Checksummed downloads with a progress bar."""

import http.client
import re
import urllib.error
import urllib.request
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from dra_conformance.cluster.toolchain.cache import sha256_of
from dra_conformance.errors import CannotDownload, HarnessError
from dra_conformance.kube.tls import client_context

T = TypeVar("T")

_ATTEMPTS = 3
_CHECKSUM_BYTES = 1 << 16
_SILENCE_SECONDS = 120
# A checksum is asked for first, and shows soon that a site is out of reach.
_CHECKSUM_SILENCE_SECONDS = 20
_LONGEST_PAUSE_SECONDS = 60

_tls = cache(client_context)


def progress_bar() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), console=Console(stderr=True)
    )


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
        with urllib.request.urlopen(url, timeout=_CHECKSUM_SILENCE_SECONDS, context=_tls()) as reply:
            return bytes(reply.read(_CHECKSUM_BYTES))

    text = _persist(read, file_name).decode(errors="replace")
    listed: list[tuple[str, str]] = re.findall(r"^\s*([0-9a-fA-F]{64})(?:[ \t]+\*?(\S+))?\s*?$", text, re.MULTILINE)
    for checksum, name in listed:
        if len(listed) == 1 or name.rpartition("/")[2] == file_name:
            return checksum.lower()
    raise HarnessError(f"{url} holds no SHA-256 of {file_name}.")


def _persist(attempt: Callable[[], T], name: str) -> T:
    attempts = Retrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_attempt(_ATTEMPTS),
        wait=_pause,
        reraise=True,
    )
    try:
        return attempts(attempt)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise CannotDownload(f"Cannot download {name}: {error}.\nOnly the first run needs a network.") from error


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, urllib.error.HTTPError) and error.code in (429, 503):
        asked = error.headers.get("Retry-After", "")
        if asked.isdecimal() or error.code == 429:
            return min(int(asked) if asked.isdecimal() else 5 * state.attempt_number, _LONGEST_PAUSE_SECONDS)
    return 0.2 * state.attempt_number


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500 or error.code in (408, 429)
    return isinstance(error, OSError | http.client.HTTPException)


def _transfer(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS, context=_tls()) as reply, target.open("wb") as file:
        size = int(reply.headers.get("Content-Length", 0))
        with progress_bar() as progress:
            task = progress.add_task(target.name, total=size or None)
            while chunk := reply.read(1 << 18):
                file.write(chunk)
                progress.advance(task, len(chunk))
        if file.tell() < size:
            raise ConnectionError(f"the transfer was cut after {file.tell()} of {size} bytes")
