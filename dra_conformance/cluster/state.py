"""Each cluster's private folder: credentials, sockets and logs, and the locks that say who is alive.

The kernel drops a lock when its holder dies, even by `kill -9`. The owner (the run) holds one; the janitor
(the process that will take the cluster down) holds another. A folder with neither is left-over, and gets swept.
"""

import fcntl
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dra_conformance import scratch
from dra_conformance.errors import UsageError
from dra_conformance.paths import locked_folder, state_root


def write_private(path: Path, content: str | bytes) -> Path:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return path


class Lock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None

    def take(self) -> None:
        self._descriptor = os.open(self.path, os.O_RDONLY | os.O_CREAT, 0o600)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def held(self) -> bool:
        with self.watched() as is_held:
            return is_held()

    @contextmanager
    def watched(self) -> Iterator[Callable[[], bool]]:
        """Gives a test of whether it is held that stays true to its holder after the file is removed."""
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            yield lambda: False
            return

        def is_held() -> bool:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            fcntl.flock(file, fcntl.LOCK_UN)
            return False

        with file:
            yield is_held


class ClusterFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        self.owner, self.janitor = Lock(path / "owner.lock"), Lock(path / "janitor.lock")
        self.logs = path / "logs"
        self.janitor_log = self.logs / "janitor.log"
        self.kubeconfig = path / "kubeconfig"
        self.handle_file = path / "handle.json"
        self.backend_file = path / "backend"
        # While this file exists, the cluster outlives its owner.
        self.kept_file = path / "kept"
        self.failure_file = path / "failure"

    @classmethod
    def named(cls, name: str) -> "ClusterFolder":
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?", name):
            raise UsageError(f"A cluster's name is up to 24 lower-case letters, digits and dashes; got {name!r}.")
        return cls(state_root() / name)

    @classmethod
    def existing(cls) -> list["ClusterFolder"]:
        folders = (cls(path) for path in sorted(state_root().iterdir()))
        return [folder for folder in folders if folder.backend_file.exists()]

    def create(self, backend: str) -> None:
        """Make the folder, and become its owner."""
        with locked_folder(self.path.parent):
            try:
                self.path.mkdir(mode=0o700)
            except FileExistsError:
                raise UsageError(
                    f"A cluster named {self.name} exists. `cluster down {self.name}` removes it."
                ) from None
            self.owner.take()
            write_private(self.janitor.path, "")
            self.logs.mkdir(mode=0o700)
            write_private(self.backend_file, backend)

    def wanted(self) -> bool:
        return self.owner.held() or self.kept_file.exists()

    def abandoned(self) -> bool:
        return not (self.owner.held() or self.janitor.held())

    def failure(self) -> str:
        try:
            return self.failure_file.read_text(errors="replace")
        except OSError:
            return ""

    def breakdown(self) -> str:
        """Why a cluster that once ran is of no more use, if it is."""
        return self.failure() or ("" if self.janitor.held() else "its janitor was killed")

    def record_failure(self, why: str) -> None:
        """The first failure is the cause; later ones follow from it."""
        if not self.failure_file.exists():
            self.publish(self.failure_file, why)

    def publish(self, path: Path, content: str) -> None:
        """Write a file that appears whole, and that the owner can read even if root wrote it."""
        draft = write_private(path.with_suffix(f".{os.getpid()}.draft"), content)
        self.give_to_owner(draft)
        draft.replace(path)

    def give_to_owner(self, path: Path) -> None:
        owner = self.path.stat()
        os.chown(path, owner.st_uid, -1, follow_symlinks=False)

    def remove(self) -> None:
        # A run that was killed has left its temporary files too.
        with suppress(OSError):
            scratch.sweep(self.path.stat().st_uid)
        shutil.rmtree(self.path, ignore_errors=True)
