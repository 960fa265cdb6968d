"""What is mounted in the namespace of another process."""

import os
from contextlib import suppress
from pathlib import Path

from node_common import mountinfo

# To look into these could hang.
_REMOTE = ("autofs", "fuse", "nfs", "cifs", "smb", "ceph")


def count_at(pid: int, path: str) -> int:
    return sum(mount.path == path for mount in mountinfo.of_process(pid))


def namespace_of(pid: int) -> str | None:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/ns/mnt")
    return None


def paths_to(folder: Path, pid: int) -> list[str]:
    """Each path by which the process reaches the folder: a mount of it, or of a folder above it."""
    wanted, found = folder.stat(), set()
    endings = {
        Path(*parts[start:]) for parts in (folder.parts, folder.resolve().parts) for start in range(1, len(parts) + 1)
    }
    for mount in mountinfo.of_process(pid):
        for ending in () if mount.type.startswith(_REMOTE) else endings:
            path = mount.path / ending
            with suppress(OSError):
                if os.path.samestat(os.lstat(f"/proc/{pid}/root{path}"), wanted) and not _has_link(pid, path):
                    found.add(str(path))
    return sorted(found)


def _has_link(pid: int, path: Path) -> bool:
    return any(os.path.islink(f"/proc/{pid}/root{parent}") for parent in path.parents[:-1])
