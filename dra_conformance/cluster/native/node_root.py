"""A node's file system: the host's files to read, with every write kept in the node."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

from dra_conformance.cluster import own_cgroups
from dra_conformance.cluster.native import cgroups, linux
from node_common import mountinfo

# The node has its own of each. Those on its disk outlive a reboot.
_ON_DISK = ("var/lib", "var/log", "etc/cdi")
_OWN = tuple(Path("/", name) for name in (*_ON_DISK, "proc", "sys", "dev", "run", "snap"))
# Reading these could hang, wake a server or cross into another container.
_NOT_MIRRORED = ("autofs", "fuse", "nfs", "cifs", "smb", "overlay", "squashfs", "nsfs")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
# The kubelet sets these for the whole machine unless they already hold the values that it wants.
_SHIELDED_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def enter(disk: Path, needed_paths: list[Path], hierarchies: list[str], *, host_devices: bool = False) -> None:
    """Build the root on `disk` and move into it. `hierarchies` are the cgroup hierarchies to mount."""
    root = disk / "root"
    _mirror_host(disk, root, needed_paths)
    for name in _ON_DISK:
        (disk / name).mkdir(parents=True, exist_ok=True)
        linux.bind(disk / name, root / name)
    linux.mount_new("tmpfs", root / "run", options="mode=755")
    _mount_devices(root / "dev", host_devices)
    _mount_proc(root)
    linux.mount_new("sysfs", root / "sys", 0 if host_devices else linux.MS_RDONLY)
    _mount_cgroups(root / "sys/fs/cgroup", hierarchies)
    for path in needed_paths:
        if _is_own(path):
            linux.bind(path, _inside(root, path), read_only=True)
    linux.pivot_root(root)
    linux.mount("", Path("/"), flags=linux.MS_REC | linux.MS_SHARED)


def _inside(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


def _is_own(path: Path) -> bool:
    return any(path.is_relative_to(own) for own in _OWN)


def _mirror_host(disk: Path, root: Path, needed_paths: list[Path]) -> None:
    # An overlay shows one file system only, so each of the host's mounts gets its own.
    kinds = {Path(mount.path): mount.type for mount in mountinfo.of_process()} | {Path("/"): ""}
    for path in sorted(kinds):
        needed = any(wanted.is_relative_to(path) for wanted in needed_paths)
        if _is_own(path) or path.is_relative_to(disk.parent):
            continue
        if needed or not kinds[path].startswith(_NOT_MIRRORED):
            try:
                _overlay(path, _inside(root, path), disk / "layers" / uuid.uuid5(uuid.NAMESPACE_URL, repr(path)).hex)
            except OSError:
                if path == Path("/"):
                    raise
                with suppress(OSError):
                    linux.bind(path, _inside(root, path), read_only=True)


def _overlay(lower: Path, target: Path, layer: Path) -> None:
    folders = {"lowerdir": lower, "upperdir": layer / "upper", "workdir": layer / "work"}
    for folder in (target, layer / "upper", layer / "work"):
        folder.mkdir(parents=True, exist_ok=True)
    (layer / "upper").chmod(lower.stat().st_mode)
    # By descriptor, since a comma or a colon in a path would split the options.
    descriptors = {option: os.open(folder, os.O_PATH) for option, folder in folders.items()}
    try:
        options = ",".join(f"{option}=/proc/self/fd/{number}" for option, number in descriptors.items())
        linux.mount("overlay", target, "overlay", options=options)
    finally:
        for number in descriptors.values():
            os.close(number)


def _mount_devices(dev: Path, host_devices: bool) -> None:
    if host_devices:
        linux.bind(Path("/dev"), dev)
    else:
        _make_basic_devices(dev)
    linux.mount_new("devpts", dev / "pts", options="newinstance,ptmxmode=666,mode=620")
    linux.mount_new("tmpfs", dev / "shm", linux.MS_NOSUID | linux.MS_NODEV)


def _make_basic_devices(dev: Path) -> None:
    linux.mount_new("tmpfs", dev, linux.MS_NOSUID, "mode=755")
    for name in _DEVICES:
        linux.bind(Path("/dev", name), dev / name)
    # The kubelet insists on a kernel log, and has no business with the host's.
    links = {"kmsg": "null", "ptmx": "pts/ptmx", "fd": "/proc/self/fd"}
    for name, target in (links | {"stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}).items():
        (dev / name).symlink_to(target)


def _mount_proc(root: Path) -> None:
    linux.mount_new("proc", root / "proc")
    stand_ins = root / "run/sysctl-stand-ins"
    stand_ins.mkdir()
    for name, value in (_SHIELDED_SYSCTLS | {"kernel/random/boot_id": uuid.uuid4()}).items():
        if (root / "proc/sys" / name).exists():
            stand_in = stand_ins / name.replace("/", ".")
            stand_in.write_text(f"{value}\n")
            linux.bind(stand_in, root / "proc/sys" / name)


def _mount_cgroups(target: Path, hierarchies: list[str]) -> None:
    if own_cgroups.is_v2():
        linux.mount_new("cgroup2", target)
        cgroups.create(target / "init")
        cgroups.enter(target / "init")
        cgroups.hand_down_controllers(target)
        return
    linux.mount_new("tmpfs", target, options="mode=755")
    for controllers in hierarchies:
        folder = target / controllers.removeprefix("name=")
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        linux.mount_new("cgroup", folder, options=options)
        if "," in controllers:
            for controller in controllers.split(","):
                (target / controller).symlink_to(folder.name)
