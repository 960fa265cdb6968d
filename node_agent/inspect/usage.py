"""What a driver's process takes of the node."""

import os
from contextlib import suppress
from pathlib import Path

from node_agent.inspect import node_files, processes
from node_agent.protocol import GetUsage, Usage
from node_common import mountinfo
from node_common.node_root import on_node


def usage(request: GetUsage) -> Usage | None:
    try:
        process = Path(f"/proc/{request.pid}")
        status = dict(line.partition(":")[::2] for line in (process / "status").read_text().splitlines())
        state = node_files.regular_files(request.paths)
        # A program on the node shares /tmp with others.
        has_own_tmp = processes.pod_of(request.pid) not in (None, processes.pod_of(os.getpid()))
        folders = [*map(on_node, request.paths), *([process / "root/tmp"] if has_own_tmp else [])]
        return Usage(
            descriptors=len(os.listdir(process / "fd")),
            threads=int(status["Threads"]),
            children=sum(processes.parent_of(pid) == request.pid for pid in processes.pids()),
            memory=int(status["RssAnon"].split()[0]) * 1024,
            mounts=len(mountinfo.of_process(request.pid)),
            files=sum(map(_entries_under, folders)),
            state_bytes=sum(file.st_size for path, file in state.items() if not node_files.is_log(path)),
        )
    except (FileNotFoundError, ProcessLookupError, KeyError):
        return None


def _entries_under(folder: Path) -> int:
    count = 0
    with suppress(OSError):
        for entry in folder.iterdir():
            count += not node_files.is_log(entry.name)
            if not entry.is_symlink() and entry.is_dir() and not entry.is_mount():
                count += _entries_under(entry)
    return count
