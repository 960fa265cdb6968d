"""What the agent breaks on purpose. Each goes into the undo log first."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from node_agent.faults import mounting, repairs
from node_agent.faults.undo_log import UndoLog
from node_agent.inspect import mounts, node_files, node_state
from node_agent.processes.commands import Commands
from node_agent.protocol import CommandResult, DamageFiles, MakeReadOnly, RemoveCdiSpecs, RunUndoable
from node_common.home import HOMES
from node_common.node_root import on_node

# No driver's name has an underscore, so this is no fake's home.
UNDO_FOLDER = HOMES / "undo_log"
_GARBAGE = b'{"damaged by dra-conformance": [\x00\xff'


class Damage:
    def __init__(self, log: UndoLog, commands: Commands) -> None:
        self._log, self._commands = log, commands

    def damage_files(self, request: DamageFiles) -> list[str]:
        found = node_files.regular_files(request.paths)
        paths = [path for path, status in found.items() if _holds_state(Path(path), status)]
        damaged = []
        with self._log.recording(request.undo_id, repairs.RestoreFiles(paths)):
            for path in paths:
                with suppress(FileNotFoundError):
                    # A new file rather than new content: overwriting a mapped database would kill any program.
                    repairs.replace_file(on_node(path), partial(_write_garbage, on_node(path).stat()))
                    damaged.append(path)
        return damaged

    def remove_cdi_specs(self, request: RemoveCdiSpecs) -> None:
        for path in request.paths:
            if str(Path(path).parent) not in node_files.CDI_FOLDERS:
                raise ValueError(f"{path} is not a CDI spec")
        with self._log.recording(request.undo_id, repairs.RestoreFiles(request.paths, only_if_missing=True)):
            for path in request.paths:
                on_node(path).unlink(missing_ok=True)

    def make_read_only(self, request: MakeReadOnly) -> None:
        folder, pid = on_node(request.folder), request.pid
        # A driver may make it in its first prepare, and this node may not have had one yet.
        folder.mkdir(parents=True, exist_ok=True)
        if not (paths := mounts.paths_to(folder, pid)):
            raise ValueError(f"process {pid} does not see {request.folder}")
        # A Bidirectional volume passes the mount on to the node, where it would outlive the driver's container.
        node = node_state.node_pid()
        points = [
            repairs.MountPoint(namespace, path, mounts.count_at(process, path))
            for process, seen in ((pid, paths), (node, mounts.paths_to(folder, node)))
            if (namespace := mounts.namespace_of(process))
            for path in seen
        ]
        with self._log.recording(request.undo_id, repairs.Unmount(list(dict.fromkeys(points)))):
            mounting.change(pid, "bind-read-only", paths)

    def run_undoable(self, request: RunUndoable) -> CommandResult:
        seconds = request.do.seconds + request.undo.seconds
        with self._log.recording(request.undo_id, repairs.RunUndoCommand(request.undo), seconds):
            return self._commands.run(request.do)


def _holds_state(file: Path, status: os.stat_result) -> bool:
    spared = file.suffix in (".lock", ".log") or status.st_mode & 0o111 or file.is_relative_to(UNDO_FOLDER)
    return status.st_size > 0 and not spared


def _write_garbage(original: os.stat_result, file: Path) -> None:
    file.write_bytes(_GARBAGE)
    repairs.copy_owner_and_mode(original, file)
