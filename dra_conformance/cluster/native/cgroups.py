"""A cluster's cgroups, always below the caller's own, on cgroup v1 and v2."""

import errno
import os
import time
from contextlib import suppress
from pathlib import Path

from dra_conformance.cluster.own_cgroups import CALLERS, hierarchies, is_v2
from dra_conformance.paths import locked_folder

# The kubelet refuses to start without these.
NEEDED = ("cpu", "cpuset", "memory", "pids")
_REMOVAL_SECONDS = 30


def missing_controllers() -> list[str]:
    if is_v2():
        offered = {name for found in hierarchies() for name in _words(found.own / "cgroup.controllers")}
    else:
        offered = {name for found in hierarchies() for name in found.controllers.split(",")}
    return [name for name in NEEDED if name not in offered]


def create_cluster_group(group: Path) -> None:
    if not is_v2():
        create(group)
        return
    with locked_folder(group.parent):
        _free_controllers(group.parent)
        create(group)
    hand_down_controllers(group)


def remove_cluster_group(group: Path) -> None:
    remove(group)
    if is_v2() and group.parent.exists():
        with locked_folder(group.parent):
            _restore_callers(group.parent)


def create(group: Path) -> None:
    group.mkdir()
    if not is_v2() and (group / "cpuset.cpus").exists():
        # A v1 cpuset starts empty, and an empty one takes no process.
        for name in ("cpuset.cpus", "cpuset.mems"):
            (group / name).write_text((group.parent / name).read_text())


def enter(group: Path) -> None:
    (group / "cgroup.procs").write_text("0")


def hand_down_controllers(group: Path) -> None:
    _switch(group, "+", _words(group / "cgroup.controllers"))


def thaw(group: Path) -> None:
    """On v1 a frozen process outlives even SIGKILL."""
    for folder, _, files in os.walk(group):
        if "freezer.state" in files:
            with suppress(OSError):
                Path(folder, "freezer.state").write_text("THAWED")


def remove(group: Path) -> None:
    """Remove the group and all below it, waiting for processes that are still dying."""
    give_up = time.monotonic() + _REMOVAL_SECONDS
    while group.exists():
        try:
            for folder, _, _ in os.walk(group, topdown=False):
                os.rmdir(folder)
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.ENOENT) or time.monotonic() > give_up:
                raise
            time.sleep(0.02)


def _free_controllers(own: Path) -> None:
    turned_off = [name for name in NEEDED if name not in _words(own / "cgroup.subtree_control")]
    if not turned_off:
        return
    leaf = own / "+".join([CALLERS, *turned_off])
    leaf.mkdir(exist_ok=True)
    # Only the machine's root cgroup has no cgroup.type, and only it may keep its processes.
    if (own / "cgroup.type").exists():
        _move_processes(own, leaf)
    _switch(own, "+", turned_off)


def _restore_callers(own: Path) -> None:
    leaves = list(own.glob(f"{CALLERS}*"))
    if set(own.glob("dra-conformance-*")) == set(leaves):
        for leaf in leaves:
            _switch(own, "-", leaf.name.split("+")[1:])
            _move_processes(leaf, own)
            remove(leaf)


def _move_processes(source: Path, target: Path) -> None:
    # Several passes, since a process may fork while the others are being moved.
    for _ in range(10):
        for pid in _words(source / "cgroup.procs"):
            with suppress(ProcessLookupError):
                (target / "cgroup.procs").write_text(pid)


def _switch(group: Path, sign: str, controllers: list[str]) -> None:
    (group / "cgroup.subtree_control").write_text(" ".join(sign + name for name in controllers))


def _words(file: Path) -> list[str]:
    return file.read_text().split()
