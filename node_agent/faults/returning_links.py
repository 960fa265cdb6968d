"""Makes a virtual link that stands in for a NIC behave like one when its pod's network namespace goes.

The kernel returns a physical link to the node, under the name that it has then, and destroys a virtual one. A driver
may rely on the first.
"""

import ctypes
import os
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from node_agent.inspect import network
from node_common import netlink
from node_common.node_root import on_node

_LOOK_SECONDS = 0.005
_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


class ReturningLinks:
    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._ending = threading.Event()
        # By number, the name under which each was first seen.
        self._names: dict[int, str] = {}

    def set(self, on: bool) -> None:
        if self._thread:
            self._ending.set()
            self._thread.join()
            self._thread = None
        if on:
            with netlink.connect() as kernel:
                own = [link for link in network.links(kernel) if link.kind]
            self._names = {link.number: link.name for link in own} | self._names
            self._ending.clear()
            self._thread = threading.Thread(target=self._watch, args=(own,), daemon=True)
            self._thread.start()

    def restore_names(self) -> None:
        """Of those that came back under the name that they had in a pod."""
        with netlink.connect() as kernel:
            for link in network.links(kernel):
                if (name := self._names.get(link.number, link.name)) != link.name:
                    with suppress(OSError):
                        _set_link(kernel, link, name, {})

    def _watch(self, own: list[network.Link]) -> None:
        # A socket in a namespace keeps it, and its links, from going with the pod.
        held: dict[Path, socket.socket] = {}
        try:
            while not self._ending.wait(_LOOK_SECONDS):
                present = set(on_node("/run/netns").glob("*"))
                for file in present - held.keys():
                    # It is an empty file for a moment before the namespace is mounted on it.
                    with suppress(OSError), ThreadPoolExecutor(1) as thread:
                        held[file] = thread.submit(_connect_within, file).result()
                for file in held.keys() - present:
                    with held.pop(file) as kernel:
                        _bring_back(kernel, own)
        finally:
            for kernel in held.values():
                kernel.close()


def _connect_within(file: Path) -> socket.socket:
    """In a thread that then ends."""
    with file.open("rb") as namespace:
        if _libc.setns(namespace.fileno(), _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "setns")
    return netlink.connect()


def _bring_back(kernel: socket.socket, own: list[network.Link]) -> None:
    with netlink.connect() as of_node:
        taken = {link.name for link, _ in network.all_links(of_node)}
    node = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        for link, _ in list(network.all_links(kernel)):
            if any(link.kind == one.kind and (link.number == one.number or link.address == one.address) for one in own):
                name = f"dev{link.number}" if link.name in taken else link.name
                with suppress(OSError):
                    _set_link(kernel, link, name, {netlink.IFLA_NET_NS_FD: struct.pack("I", node)})
    finally:
        os.close(node)


def _set_link(kernel: socket.socket, link: network.Link, name: str, more: netlink.Attributes) -> None:
    header = netlink.LINK_HEADER.pack(0, 0, link.number, 0, 0)
    netlink.change(kernel, netlink.LINK + netlink.SET, header, more | {netlink.IFLA_IFNAME: name.encode() + b"\0"})
