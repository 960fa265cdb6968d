"""A cluster's cgroups, always below the caller's own, on cgroup v1 and v2."""

import errno
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dra_conformance.cluster.native import linux
from dra_conformance.paths import locked_folder

ROOT = Path("/sys/fs/cgroup")
# The kubelet refuses to start without these.
NEEDED = ("cpu", "cpuset", "memory", "pids")
# On v2 a cgroup that hands controllers down may hold no process, so the caller's wait in this leaf. The name lists
# the controllers that were turned on, so that whichever run is last can undo it all.
_CALLERS = "dra-conformance-callers"
_REMOVAL_SECONDS = 30


@dataclass(frozen=True)
class Hierarchy:
    # As /proc/self/cgroup spells them; empty on v2.
    controllers: str
    own: Path


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def find_hierarchies(membership: str, mounts: list[linux.Mount], v2: bool) -> list[Hierarchy]:
    """Where the process's own cgroups are. `membership` is the text of /proc/self/cgroup."""
    found = []
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        if v2 != (controllers == ""):
            continue
        for mount in reversed(mounts):
            serves = mount.type == "cgroup2" if v2 else set(controllers.split(",")) <= set(mount.options)
            if serves and mount.type.startswith("cgroup") and Path(path).is_relative_to(mount.root):
                own = mount.path / Path(path).relative_to(mount.root)
                found.append(Hierarchy(controllers, own.parent if own.name.startswith(_CALLERS) else own))
                break
    return found


def hierarchies() -> list[Hierarchy]:
    return find_hierarchies(Path("/proc/self/cgroup").read_text(), linux.mounts(), is_v2())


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
    leaf = own / "+".join([_CALLERS, *turned_off])
    leaf.mkdir(exist_ok=True)
    # Only the machine's root cgroup has no cgroup.type, and only it may keep its processes.
    if (own / "cgroup.type").exists():
        _move_processes(own, leaf)
    _switch(own, "+", turned_off)


def _restore_callers(own: Path) -> None:
    leaves = list(own.glob(f"{_CALLERS}*"))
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
