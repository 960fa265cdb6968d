"""With --hardware, each device of a claim is set up by real system calls, on stand-ins that a reboot resets.

Each step can be repeated, and undone without having been done.
"""

import ctypes
import errno
import fcntl
import os
import socket
import stat
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from node_common import netlink
from node_common.checkpoint import Grant
from node_common.node_root import NODE_ROOT, on_node

ROOT = Path("/run/fake-hardware")
SYSCTL = Path("/proc/sys/net/ipv4/tcp_probe_interval")
_NULL_DEVICE = os.makedev(1, 3)
_SIOCGIFMTU, _LOOPBACK = 0x8921, 1
_IFA_LOCAL, _RTA_DST, _RTA_OIF = 2, 1, 4
_MAIN_TABLE, _STATIC, _LINK_SCOPE, _UNICAST = 254, 4, 253, 1
_libc = ctypes.CDLL(None, use_errno=True)


class Work(NamedTuple):
    name: str
    do: Callable[[], object]
    undo: Callable[[], object]


class Hardware:
    def __init__(self, driver: str, steps: str, devices: list[str]) -> None:
        self.root, self._steps, self._devices = on_node(ROOT / driver), steps.split(","), devices
        # The sysctl is the whole node's, and is set while any device is in use.
        self._node_lock = threading.Lock()
        for device in devices:
            for file in (self._enable(device), self._firmware(device)):
                if not file.exists():
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_text("0\n")
            self._queue(device).mkdir(parents=True, exist_ok=True)
        for folder in ("dev", "users"):
            (self.root / folder).mkdir(exist_ok=True)
        if "sysctl" in self._steps and not (saved := self.root / "sysctl").exists():
            saved.write_text(SYSCTL.read_text())

    def works(self, device: str) -> list[Work]:
        """In the order in which they are done."""
        enable, node, queue = self._enable(device), self._node(device), self._queue(device)
        every = [
            Work("sysfs", lambda: enable.write_bytes(b"1\n"), lambda: enable.write_bytes(b"0\n")),
            Work("sysctl", lambda: self._use_sysctl(device, True), lambda: self._use_sysctl(device, False)),
            Work("netlink", lambda: self._route(device, netlink.NEW), lambda: self._route(device, netlink.DELETE)),
            Work("mknod", lambda: _make_node(node), lambda: _remove(node)),
            Work("mount", lambda: _mount(queue), lambda: _unmount(queue)),
            Work("ioctl", _ask_for_mtu, bool),
            Work("helper", lambda: run(self.helper(device, 1)), lambda: run(self.helper(device, 0))),
        ]
        return [work for work in every if work.name in self._steps]

    def helper(self, device: str, value: int) -> list[str]:
        return ["/bin/sh", "-ec", f'echo {value} 1<> "$0"', str(self._firmware(device))]

    def show(self, spec: dict[str, Any], grants: list[Grant]) -> None:
        """Lets the containers see what the steps did."""
        devices = {grant.cdi_name: grant.device for grant in grants}
        for entry in (one for one in spec["devices"] if one["name"] in devices):
            device, edits = devices[entry["name"]], entry["containerEdits"]
            shown = {"sysfs": self._enable(device), "helper": self._firmware(device), "mount": self._queue(device)}
            edits["mounts"] = edits.get("mounts", []) + [
                {
                    "hostPath": _as_on_node(path),
                    "containerPath": f"/opt/fake/{device}/{step}",
                    "options": ["ro", "bind"],
                }
                for step, path in shown.items()
                if step in self._steps
            ]
            for node in edits.get("deviceNodes", []) if "mknod" in self._steps else ():
                node["hostPath"] = _as_on_node(self._node(device))

    def _enable(self, device: str) -> Path:
        return self.root / "sys/bus/fake/devices" / device / "enable"

    def _firmware(self, device: str) -> Path:
        return self._enable(device).with_name("firmware")

    def _node(self, device: str) -> Path:
        return self.root / "dev" / device

    def _queue(self, device: str) -> Path:
        return self.root / "queues" / device

    def _use_sysctl(self, device: str, is_in_use: bool) -> None:
        users = self.root / "users"
        with self._node_lock:
            (Path.touch if is_in_use else _remove)(users / device)
            SYSCTL.write_bytes(b"601\n" if any(users.iterdir()) else (self.root / "sysctl").read_bytes())

    def _route(self, device: str, verb: int) -> None:
        """An address and a route, from the ranges that are kept for documentation."""
        host, flags = self._devices.index(device) % 250 + 1, netlink.CREATE_OR_REPLACE * (verb == netlink.NEW)
        address = netlink.ADDRESS_HEADER.pack(socket.AF_INET, 32, 0, 0, _LOOPBACK)
        route = netlink.ROUTE_HEADER.pack(socket.AF_INET, 32, 0, 0, _MAIN_TABLE, _STATIC, _LINK_SCOPE, _UNICAST, 0)
        changes = [
            (netlink.ADDRESS, address, {_IFA_LOCAL: bytes([192, 0, 2, host])}),
            (netlink.ROUTE, route, {_RTA_DST: bytes([198, 51, 100, host]), _RTA_OIF: _LOOPBACK.to_bytes(4, "little")}),
        ]
        with netlink.connect() as kernel:
            for kind, header, attributes in changes:
                try:
                    netlink.change(kernel, kind + verb, header, attributes, flags)
                except OSError as error:
                    if error.errno not in (errno.ESRCH, errno.EADDRNOTAVAIL):
                        raise


def run(command: list[str]) -> None:
    if code := subprocess.run(command, check=False).returncode:
        raise OSError(f"the helper program exited with {code}")


def _as_on_node(path: Path) -> str:
    return f"/{path.relative_to(NODE_ROOT)}"


def _make_node(file: Path) -> None:
    if not file.exists():
        os.mknod(file, stat.S_IFCHR | 0o666, _NULL_DEVICE)


def _remove(file: Path) -> None:
    file.unlink(missing_ok=True)


def _mount(folder: Path) -> None:
    if not folder.is_mount() and _libc.mount(b"queue", bytes(folder), b"tmpfs", 0, b"size=64k"):
        raise OSError(ctypes.get_errno(), "mount")
    (folder / "ready").write_text("yes\n")


def _unmount(folder: Path) -> None:
    if folder.is_mount() and _libc.umount2(bytes(folder), 0):
        raise OSError(ctypes.get_errno(), "umount")


def _ask_for_mtu() -> None:
    """Nothing rests on the answer, so its failure is harmless."""
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        fcntl.ioctl(any_socket, _SIOCGIFMTU, b"lo".ljust(40, b"\0"))
