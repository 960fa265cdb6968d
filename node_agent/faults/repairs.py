"""What an entry of the undo log does. Each is safe to replay twice, or after damage that was only begun."""

import os
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from node_agent.faults import mounting
from node_agent.inspect import mounts, processes
from node_agent.protocol import RunCommand
from node_common.node_root import on_node

_TRACER_GRACE_SECONDS = 5


class RestoreFiles(msgspec.Struct, frozen=True, tag=True):
    """The entry's folder holds each original under its position in `paths`."""

    paths: list[str]
    only_if_missing: bool = False

    def __str__(self) -> str:
        return f"restore {', '.join(self.paths)}"

    def keep_originals(self, folder: Path) -> None:
        folder.mkdir()
        for position, path in enumerate(self.paths):
            with suppress(FileNotFoundError):
                _link_or_copy(on_node(path), folder / str(position))

    def apply(self, folder: Path) -> None:
        errors = []
        for position, path in enumerate(self.paths):
            try:
                self._restore(folder / str(position), on_node(path))
            except OSError as error:
                errors.append(f"{path}: {error.strerror}")
        if errors:
            raise OSError("; ".join(errors))

    def _restore(self, original: Path, file: Path) -> None:
        if not original.exists():
            return
        if not (self.only_if_missing and os.path.lexists(file)):
            file.parent.mkdir(parents=True, exist_ok=True)
            if file.is_dir() and not file.is_symlink():
                shutil.rmtree(file)
            _link_or_copy(original, file)
        original.unlink()


class MountPoint(msgspec.Struct, frozen=True):
    namespace: str
    path: str
    mounts_before: int


class Unmount(msgspec.Struct, frozen=True, tag=True):
    points: list[MountPoint]

    def __str__(self) -> str:
        return f"unmount {', '.join(sorted({point.path for point in self.points}))}"

    def apply(self) -> None:
        # The namespace may have outlived the driver's process, as the node's own does. If not, the mount went with it.
        for point in self.points:
            for pid in processes.pids():
                if mounts.namespace_of(pid) == point.namespace and _unmount_through(pid, point):
                    break


class RunUndoCommand(msgspec.Struct, frozen=True, tag=True):
    command: RunCommand

    def __str__(self) -> str:
        # Not its words, which may hold a credential.
        return "run the undo command"


class EndTracer(msgspec.Struct, frozen=True, tag=True):
    pid: int
    # Tells it from a later process with the same id.
    started_ticks: int

    def __str__(self) -> str:
        return f"end the tracer, process {self.pid}"

    def apply(self) -> None:
        for how in (signal.SIGTERM, signal.SIGKILL):
            if self._runs():
                with suppress(ProcessLookupError):
                    os.kill(self.pid, how)
            until = time.monotonic() + _TRACER_GRACE_SECONDS
            while self._runs() and time.monotonic() < until:
                time.sleep(0.002)

    def _runs(self) -> bool:
        return (status := processes.status(self.pid)) is not None and status.started_ticks == self.started_ticks


Repair = RestoreFiles | Unmount | RunUndoCommand | EndTracer


def replace_file(file: Path, write: Callable[[Path], object]) -> None:
    """Readers see the old file or the new. The draft's name is fixed, so a replay removes one that a crash left."""
    draft = file.with_name(".dra-conformance.draft")
    draft.unlink(missing_ok=True)
    try:
        write(draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def copy_owner_and_mode(source: os.stat_result, file: Path) -> None:
    os.chown(file, source.st_uid, source.st_gid)
    file.chmod(source.st_mode)


def _link_or_copy(source: Path, target: Path) -> None:
    def write(draft: Path) -> None:
        try:
            # A link keeps the inode, which the driver may have open or mapped.
            os.link(source, draft)
        except OSError:
            shutil.copy2(source, draft)
            copy_owner_and_mode(source.stat(), draft)

    replace_file(target, write)


def _unmount_through(pid: int, point: MountPoint) -> bool:
    """False if the process ended meanwhile."""
    try:
        while mounts.count_at(pid, point.path) > point.mounts_before:
            mounting.change(pid, "unmount", [point.path])
    except OSError:
        if mounts.namespace_of(pid) == point.namespace:
            raise
        return False
    return True
