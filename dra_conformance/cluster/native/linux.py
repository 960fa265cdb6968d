"""The system calls that Python does not wrap."""

import ctypes
import os
from pathlib import Path

MS_RDONLY, MS_NOSUID, MS_NODEV, MS_REMOUNT = 0x1, 0x2, 0x4, 0x20
MS_BIND, MS_REC, MS_SHARED = 0x1000, 0x4000, 0x100000
CLONE_NEWCGROUP, CLONE_NEWNET = 0x02000000, 0x40000000
_MNT_DETACH = 2

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int, what: str) -> None:
    if result != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{what}: {os.strerror(number)}")


def mount(source: str | Path, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    arguments = (os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), os.fsencode(options))
    _checked(_libc.mount(*arguments), f"mount {kind or source} on {target}")


def mount_new(kind: str, target: Path, flags: int = 0, options: str = "") -> None:
    target.mkdir(parents=True, exist_ok=True)
    mount(kind, target, kind, flags, options)


def bind(source: Path, target: Path, *, read_only: bool = False) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            target.mkdir()
        else:
            target.touch()
    mount(source, target, flags=MS_BIND)
    if read_only:
        mount("", target, flags=MS_BIND | MS_REMOUNT | MS_RDONLY)


def unshare(flags: int) -> None:
    _checked(_libc.unshare(flags), "unshare")


def join_network(namespace: int) -> None:
    """Moves the calling thread alone."""
    _checked(_libc.setns(namespace, CLONE_NEWNET), "setns")


def pivot_root(new_root: Path) -> None:
    """Make `new_root` the root, and let go of every mount outside it."""
    os.chdir(new_root)
    _checked(_libc.pivot_root(b".", b"."), "pivot_root")
    _checked(_libc.umount2(b".", _MNT_DETACH), "unmount the old root")
    os.chdir("/")
