"""What a driver could leave changed on the node, and whether the node has started anew."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from node_agent.inspect import node_files, processes
from node_agent.protocol import NodeState, Uptime
from node_common import mountinfo
from node_common.home import DEVICE_PLUGIN_ROOT, KUBELET_ROOT
from node_common.node_root import IN_POD, on_node, real_kubelet_root

_RTM_NEWLINK, _RTM_GETLINK, _DUMP_REQUEST = 16, 18, 0x301
_IFLA_IFNAME, _IFLA_LINK_NETNSID = 3, 37
_MESSAGE, _ATTRIBUTE = struct.Struct("IHHII"), struct.Struct("HH")
_IFINFOMSG_BYTES = 16


def node_pid() -> int:
    """A process in the node's own mount namespace."""
    return 1 if IN_POD else os.getpid()


def uptime() -> Uptime:
    # A node that is a container keeps the machine's boot ID, but its first process is new.
    first = processes.status(1)
    node, kubelet = f"{processes.boot_id(node_pid())}/{first and first.started_ticks}", 0
    # The kubelet makes this socket anew at each start, whatever its process is called.
    with suppress(FileNotFoundError):
        kubelet = (DEVICE_PLUGIN_ROOT / "kubelet.sock").stat().st_mtime_ns
    return Uptime(node, f"{node}/{kubelet}")


def has_cpuset() -> bool:
    on_v2 = on_node("/sys/fs/cgroup/cgroup.controllers")
    return "cpuset" in on_v2.read_text().split() if on_v2.exists() else on_v2.with_name("cpuset").exists()


def snapshot(paths: list[str]) -> NodeState:
    files = {path: status.st_size for path, status in node_files.regular_files(paths).items()}
    return NodeState(
        files, sorted(_as_named(mount.path) for mount in mountinfo.of_process(node_pid())), sorted(_links())
    )


def _as_named(mount: str) -> str:
    """The kernel lists a mount by its real path, and the harness may know the kubelet's folder by a link."""
    real = real_kubelet_root()
    return str(KUBELET_ROOT / Path(mount).relative_to(real)) if Path(mount).is_relative_to(real) else mount


def _links() -> Iterator[str]:
    # Only netlink tells whether a link's other end is in another namespace.
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        header = _MESSAGE.pack(_MESSAGE.size + _IFINFOMSG_BYTES, _RTM_GETLINK, _DUMP_REQUEST, 1, 0)
        kernel.send(header + bytes(_IFINFOMSG_BYTES))
        while True:
            for kind, body in _records(kernel.recv(1 << 20), _MESSAGE):
                if kind != _RTM_NEWLINK:
                    return
                attributes = dict(_records(body[_IFINFOMSG_BYTES:], _ATTRIBUTE))
                if _IFLA_LINK_NETNSID not in attributes:
                    yield attributes[_IFLA_IFNAME].rstrip(b"\0").decode(errors="replace")


def _records(content: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Messages and attributes alike begin with a length and a type, and are padded to four bytes."""
    start = 0
    while start < len(content):
        length, kind, *_ = header.unpack_from(content, start)
        yield kind, content[start + header.size : start + length]
        start += (length + 3) & ~3
