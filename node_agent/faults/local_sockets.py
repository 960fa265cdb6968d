"""What a driver says on a socket, if that is to the kernel through netlink, or to a daemon on its node."""

import ipaddress
import os
import re
import socket
import struct
from typing import NamedTuple

from node_agent.faults import tracee
from node_common import netlink

# The runtime and the kubelet have checks of their own. Logging and name services are libc's business.
_NO_DAEMON_OF_HARDWARE = re.compile(
    r"/nri[^/]*\.sock$|/containerd[^/]*/|/crio/|/kubelet\.sock$|/plugins_registry/|/dra(?:[-+][0-9a-f-]+)?\.sock$"
    r"|^/dev/log$|/systemd/(?:journal|notify|userdb|resolve)|/nscd/|/sss/|:(?:53|6443|10250)$"
)
# IFLA_NET_NS_FD, whose descriptor is another each time.
_A_NAMESPACE = re.compile(rb"\x08\0\x1c\0....", re.DOTALL)
# SETTINGS, PING and WINDOW_UPDATE.
_UPKEEP_FRAMES, _FRAME_HEADER = (4, 6, 8), 9
_LISTENING = "0A"
_GENERIC, _GENERIC_CONTROL = 16, 16
_OTHER_PROTOCOLS = {4: "sock_diag", 6: "xfrm", 12: "netfilter", _GENERIC: "generic", 20: "RDMA"}


class Message(NamedTuple):
    # "netlink", or "send" for a daemon.
    syscall: str
    # The request, or the daemon's address.
    place: str
    changes: bool
    # Without what differs from one sending to the next.
    content: bytes


def sent(thread: int, descriptor: int, content: bytes) -> Message | None:
    with tracee.socket_of(thread, descriptor) as borrowed:
        if borrowed.family == socket.AF_NETLINK:
            return _request(borrowed.proto, content)
        peer = borrowed.getpeername()
    # A client of the driver's own has no name, or a port that nobody listens on.
    if isinstance(peer, tuple):
        address = _on_loopback(*peer[:2])
        address = address if address and peer[1] in _listening_ports(thread) else ""
    else:
        address = os.fsdecode(peer).replace("\0", "@")
    return Message("send", address, True, content) if _is_daemon(address) and not is_upkeep(content) else None


def is_upkeep(content: bytes) -> bool:
    """Nothing but those frames of HTTP/2 that gRPC sends by itself, as when it has read from a stream."""
    while len(content) >= _FRAME_HEADER and content[3] in _UPKEEP_FRAMES:
        if (end := _FRAME_HEADER + int.from_bytes(content[:3], "big")) >= len(content):
            return end == len(content)
        content = content[end:]
    return False


def daemon_at(address: bytes) -> str | None:
    """From the sockaddr of a `connect`."""
    family, port = int.from_bytes(address[:2], "little"), int.from_bytes(address[2:4], "big")
    if family == socket.AF_UNIX:
        path = address[2:]
        name = "@" + os.fsdecode(path[1:]) if path.startswith(b"\0") else os.fsdecode(path.partition(b"\0")[0])
    elif family in (socket.AF_INET, socket.AF_INET6):
        name = _on_loopback(socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24]), port)
    else:
        return None
    return name if _is_daemon(name) else None


def _is_daemon(address: str) -> bool:
    return bool(address.strip("@")) and not _NO_DAEMON_OF_HARDWARE.search(address)


def _on_loopback(host: str, port: int) -> str:
    return f"localhost:{port}" if ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback else ""


def _listening_ports(thread: int) -> set[int]:
    ports = set()
    for table in filter(os.path.exists, (f"/proc/{thread}/net/tcp", f"/proc/{thread}/net/tcp6")):
        with open(table) as rows:
            ports |= {int(row[1].rpartition(":")[2], 16) for row in map(str.split, rows) if row[3] == _LISTENING}
    return ports


def _request(protocol: int, content: bytes) -> Message | None:
    if len(content) < netlink.MESSAGE.size:
        return None
    _, kind, flags, *_ = netlink.MESSAGE.unpack_from(content)
    body = content[netlink.MESSAGE.size :]
    if protocol == socket.NETLINK_ROUTE:
        name, is_read = netlink.name_of(kind), netlink.is_read(kind)
        is_dump = is_read and flags & netlink.DUMP == netlink.DUMP
        body = _A_NAMESPACE.sub(b"", body)
    else:
        # A generic family's number is the kernel's choice. Its command comes first in the body.
        command = struct.unpack_from("B", body or b"\0")[0] if protocol == _GENERIC else kind
        name = f"{_OTHER_PROTOCOLS.get(protocol, f'protocol {protocol}')} request {command}"
        is_dump = flags & netlink.DUMP == netlink.DUMP
        is_read = is_dump or (protocol, kind) == (_GENERIC, _GENERIC_CONTROL)
    return Message("netlink", name + " dump" * is_dump, not is_read, body)
