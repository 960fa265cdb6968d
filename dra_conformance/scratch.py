"""Temporary folders that may hold secrets. One that a killed process leaves is removed by the next janitor or command.

Its maker holds a lock on the folder itself, which the kernel drops however the process ends.
"""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dra_conformance.paths import locked_folder

_PREFIX = "dra-scratch-"
_NEW_SECONDS = 10


@contextmanager
def folder() -> Iterator[Path]:
    path = Path(tempfile.mkdtemp(prefix=_PREFIX))
    with locked_folder(path):
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


def sweep(user: int) -> None:
    for path in {found for parent in (tempfile.gettempdir(), "/tmp") for found in Path(parent).glob(f"{_PREFIX}*")}:
        with suppress(OSError), ExitStack() as closing:
            closing.callback(os.close, descriptor := os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # An empty one may be too new to have its lock.
            status = os.fstat(descriptor)
            if status.st_uid == user and (any(path.iterdir()) or time.time() - status.st_mtime > _NEW_SECONDS):
                shutil.rmtree(path)
