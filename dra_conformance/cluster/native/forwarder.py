"""Carries TCP connections on: from the host's loopback to the API server, and from a Service to its pods."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress

Target = Callable[[], tuple[str, int]]


def forward(listener: socket.socket, target: tuple[str, int]) -> None:
    forward_to_chosen(listener, lambda: target)


def forward_to_chosen(listener: socket.socket, target: Target) -> None:
    while True:
        outside, _ = listener.accept()
        threading.Thread(target=_join, args=(outside, target), daemon=True).start()


def _join(outside: socket.socket, target: Target) -> None:
    with suppress(OSError), outside, socket.create_connection(target()) as inside:
        for side in (outside, inside):
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream = threading.Thread(target=_copy, args=(outside, inside), daemon=True)
        upstream.start()
        _copy(inside, outside)
        upstream.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
