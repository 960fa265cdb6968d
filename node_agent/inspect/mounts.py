"""Mounts in the namespace of another process. Only a process with one thread can enter it, so this is a program too."""

import ctypes
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

_CLONE_NEWNS = 0x20000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND = 1, 32, 4096
_MNT_DETACH = 2
# To look into these could hang.
_REMOTE = ("autofs", "fuse", "nfs", "cifs", "smb", "ceph")


class Mount(NamedTuple):
    path: str
    type: str


def table(pid: int) -> list[Mount]:
    rows = (line.split(" ") for line in Path(f"/proc/{pid}/mountinfo").read_text(errors="replace").split("\n") if line)
    return [
        Mount(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[4]), row[row.index("-") + 1])
        for row in rows
    ]


def count_at(pid: int, path: str) -> int:
    return sum(mount.path == path for mount in table(pid))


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
    for mount in table(pid):
        for ending in () if mount.type.startswith(_REMOTE) else endings:
            path = mount.path / ending
            with suppress(OSError):
                if os.path.samestat(os.lstat(f"/proc/{pid}/root{path}"), wanted) and not _has_link(pid, path):
                    found.add(str(path))
    return sorted(found)


def _has_link(pid: int, path: Path) -> bool:
    return any(os.path.islink(f"/proc/{pid}/root{parent}") for parent in path.parents[:-1])


def change(pid: int, action: Literal["bind-read-only", "unmount"], paths: list[str]) -> None:
    command = [sys.executable, "-I", "-S", __file__, str(pid), action, *paths]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        why = done.stderr.strip().rpartition("\n")[2]
        raise OSError(f"cannot {action} {', '.join(paths)} for process {pid}: {why}")


def _change_from_inside(pid: str, action: str, *paths: str) -> None:
    libc = ctypes.CDLL(None, use_errno=True)

    def check(result: int) -> None:
        if result:
            sys.exit(os.strerror(ctypes.get_errno()))

    root = os.open(f"/proc/{pid}/root", os.O_RDONLY)
    check(libc.setns(os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY), _CLONE_NEWNS))
    os.fchdir(root)
    os.chroot(".")
    targets = list(map(os.fsencode, paths))
    if action == "unmount":
        for target in targets:
            check(libc.umount2(target, _MNT_DETACH))
        return
    # Every bind comes first, since one may propagate to another of the paths, and would be writable there.
    for target in targets:
        check(libc.mount(target, target, None, ctypes.c_ulong(_MS_BIND), None))
    for target in targets:
        kept = os.statvfs(target).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
        check(libc.mount(None, target, None, ctypes.c_ulong(_MS_REMOUNT | _MS_BIND | _MS_RDONLY | kept), None))


if __name__ == "__main__":
    _change_from_inside(*sys.argv[1:])
