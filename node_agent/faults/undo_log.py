"""The undo log: a file on the node that says how to repair each damage, written before the damage is done."""

import logging
import os
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from node_agent.faults.repairs import Repair, RestoreFiles, RunUndoCommand, replace_file
from node_agent.protocol import CommandResult, PendingUndo, RunCommand

_log = logging.getLogger(__name__)


class _Entry(msgspec.Struct):
    undo_id: str
    repair: Repair
    seconds: float
    # The name of its folder, for the originals of files.
    folder: str
    failure: str | None = None


class UndoLog:
    def __init__(self, folder: Path, run: Callable[[RunCommand], CommandResult]) -> None:
        self._folder, self._file, self._run = folder, folder / "log.json", run
        self._entries: dict[str, _Entry] = {}
        # Entries whose damage or repair is under way. Each waits for the other.
        self._busy: set[str] = set()
        self._changed = threading.Condition()
        try:
            stored = msgspec.json.decode(self._file.read_bytes(), type=list[_Entry])
            self._entries = {entry.undo_id: entry for entry in stored}
        except FileNotFoundError:
            pass
        except msgspec.DecodeError as error:
            # The originals beside it may be the only ones.
            aside = folder.rename(folder.with_name(f"{folder.name}.unreadable-{secrets.token_hex(4)}"))
            _log.error("Cannot read the undo log, which is now in %s: %s", aside, error)

    @contextmanager
    def recording(self, undo_id: str, repair: Repair, seconds: float = 0) -> Iterator[None]:
        """Do the damage within the block. The entry stays even if the block raises."""
        with self._holding(undo_id):
            entry = _Entry(undo_id, repair, seconds, secrets.token_hex(4))
            with self._changed:
                if undo_id in self._entries:
                    raise ValueError(f"the undo log already has an entry {undo_id!r}")
                self._store(self._entries | {undo_id: entry})
            if isinstance(repair, RestoreFiles):
                repair.keep_originals(self._folder / entry.folder)
            yield

    def pending(self) -> list[PendingUndo]:
        return [PendingUndo(e.undo_id, str(e.repair), e.seconds, e.failure) for e in self._entries.values()]

    def undo(self, undo_id: str) -> CommandResult | None:
        with self._holding(undo_id):
            if (entry := self._entries.get(undo_id)) is None:
                return None
            try:
                result = self._apply(entry)
            except OSError as error:
                self._keep(entry, str(error))
                raise
            if result and result.code != 0:
                how = "it did not end in time" if result.code is None else f"it exited with {result.code}"
                self._keep(entry, f"{how}: {result.output.strip()[-500:]}".removesuffix(": "))
            else:
                self._drop(entry)
            return result

    def undo_all(self) -> None:
        for undo_id in reversed(self._entries):
            # The entry says why, and the older ones still get their turn.
            with suppress(OSError):
                self.undo(undo_id)

    def forget(self, undo_id: str) -> None:
        with self._holding(undo_id):
            if entry := self._entries.get(undo_id):
                self._drop(entry)

    def _apply(self, entry: _Entry) -> CommandResult | None:
        if isinstance(entry.repair, RunUndoCommand):
            return self._run(entry.repair.command)
        if isinstance(entry.repair, RestoreFiles):
            entry.repair.apply(self._folder / entry.folder)
        else:
            entry.repair.apply()
        return None

    @contextmanager
    def _holding(self, undo_id: str) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: undo_id not in self._busy)
            self._busy.add(undo_id)
        try:
            yield
        finally:
            with self._changed:
                self._busy.remove(undo_id)
                self._changed.notify_all()

    def _keep(self, entry: _Entry, failure: str) -> None:
        _log.error("Could not %s (%s): %s", entry.repair, entry.undo_id, failure)
        with self._changed:
            entry.failure = failure
            self._store(self._entries)

    def _drop(self, entry: _Entry) -> None:
        shutil.rmtree(self._folder / entry.folder, ignore_errors=True)
        with self._changed:
            self._store({undo_id: other for undo_id, other in self._entries.items() if other is not entry})

    def _store(self, entries: dict[str, _Entry]) -> None:
        """The dictionary is replaced and never changed, so that readers need no lock."""

        def write(draft: Path) -> None:
            with draft.open("wb") as file:
                file.write(msgspec.json.encode(list(entries.values())))
                file.flush()
                os.fsync(file.fileno())

        if entries:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            replace_file(self._file, write)
        else:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._entries = entries
