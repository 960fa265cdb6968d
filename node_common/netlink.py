"""The little of the kernel's routing protocol that the agent and the fake driver need. A node may have no `ip`."""

import os
import socket
import struct
from collections.abc import Iterator

MESSAGE, _ATTRIBUTE = struct.Struct("IHHII"), struct.Struct("HH")
# The fixed parts that come before the attributes. A rule's has the form of a route's.
LINK_HEADER, ADDRESS_HEADER, ROUTE_HEADER = struct.Struct("BxHiII"), struct.Struct("BBBBi"), struct.Struct("8BI")
# Of a message's type: add one of the verbs to one of the objects.
LINK, ADDRESS, ROUTE, RULE = 16, 20, 24, 32
NEW, DELETE, GET, SET = range(4)
DUMP, CREATE_OR_REPLACE = 0x300, 0x500
IFLA_ADDRESS, IFLA_IFNAME, IFLA_LINKINFO, IFLA_NET_NS_FD, IFLA_LINK_NETNSID = 1, 3, 18, 28, 37

_OBJECTS = ("LINK", "ADDR", "ROUTE", "NEIGH", "RULE", "QDISC", "TCLASS", "TFILTER")
_REQUEST, _ACKNOWLEDGE, _ERROR, _DONE = 1, 4, 2, 3
_TYPE_BITS = 0x3FFF

Attributes = dict[int, bytes]


def name_of(kind: int) -> str:
    index, verb = divmod(kind - LINK, 4)
    return f"RTM_{('NEW', 'DEL', 'GET', 'SET')[verb]}{_OBJECTS[index]}" if 0 <= index < len(_OBJECTS) else f"RTM_{kind}"


def is_read(kind: int) -> bool:
    return kind % 4 == GET


def connect() -> socket.socket:
    """It stays with the network namespace that this thread is in now."""
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)


def dump(kernel: socket.socket, of: int, header: struct.Struct) -> list[tuple[tuple[int, ...], Attributes]]:
    bodies = _exchange(kernel, of + GET, DUMP, bytes(header.size))
    return [(header.unpack_from(body), attributes_in(body[header.size :])) for body in bodies]


def change(kernel: socket.socket, kind: int, header: bytes, attributes: Attributes, flags: int = 0) -> None:
    packed = (_ATTRIBUTE.pack(_ATTRIBUTE.size + len(value), key) + value for key, value in attributes.items())
    _exchange(kernel, kind, flags | _ACKNOWLEDGE, header + b"".join(one + bytes(-len(one) % 4) for one in packed))


def attributes_in(content: bytes) -> Attributes:
    return {kind & _TYPE_BITS: value for kind, value in _records(content, _ATTRIBUTE)}


def text_of(value: bytes) -> str:
    return value.rstrip(b"\0").decode(errors="replace")


def _exchange(kernel: socket.socket, kind: int, flags: int, body: bytes) -> list[bytes]:
    kernel.send(MESSAGE.pack(MESSAGE.size + len(body), kind, flags | _REQUEST, 1, 0) + body)
    bodies: list[bytes] = []
    while True:
        for reply, content in _records(kernel.recv(1 << 20), MESSAGE):
            if reply == _ERROR and (code := -struct.unpack_from("i", content)[0]):
                raise OSError(code, os.strerror(code))
            if reply in (_ERROR, _DONE):
                return bodies
            bodies.append(content)


def _records(content: bytes, header: struct.Struct) -> Iterator[tuple[int, bytes]]:
    """Messages and attributes alike begin with a length and a type, and are padded to four bytes."""
    start = 0
    while start < len(content):
        length, kind, *_ = header.unpack_from(content, start)
        yield kind, content[start + header.size : start + length]
        start += (length + 3) & ~3
