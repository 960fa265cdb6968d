"""Mounts in the namespace of another process. Only a process with one thread can enter it, so this is a program too."""

import ctypes
import os
import subprocess
import sys
from typing import Literal

_CLONE_NEWNS = 0x20000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND = 1, 32, 4096
_MNT_DETACH = 2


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
