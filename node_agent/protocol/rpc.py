"""Remote calls as JSON lines over any byte stream: a private socket, or the standard streams of `relay`."""

import json
import os
import select
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

Methods = Mapping[str, Callable[..., Any]]


class RemoteError(Exception):
    """The other side ran the call, and it raised."""


def encode_request(method: str, arguments: Mapping[str, object]) -> bytes:
    return json.dumps({"method": method, "arguments": arguments}).encode() + b"\n"


def decode_reply(line: bytes) -> Any:
    if not line.endswith(b"\n"):
        raise ConnectionError("the connection closed before the reply came")
    reply = json.loads(line)
    if "error" in reply:
        raise RemoteError(reply["error"])
    return reply["result"]


@contextmanager
def _short(path: Path) -> Iterator[str]:
    """A name for `path` that fits the 107 bytes of a socket address."""
    if len(os.fsencode(path)) < 100:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with _short(path) as address:
        listener.bind(address)
    path.chmod(0o600)
    listener.listen(64)
    return listener


def connect(path: Path, timeout: float | None) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with _short(path) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise
    connection.settimeout(timeout)
    return connection


def call(path: Path, method: str, timeout: float | None, /, **arguments: object) -> Any:
    with connect(path, timeout) as connection, connection.makefile("rb") as replies:
        connection.sendall(encode_request(method, arguments))
        return decode_reply(replies.readline())


def serve(listener: socket.socket, methods: Methods) -> None:
    """Answer calls for ever, each connection in a thread of its own."""
    while True:
        connection, _ = listener.accept()
        threading.Thread(target=answer, args=(connection, methods), daemon=True).start()


def answer(connection: socket.socket, methods: Methods) -> None:
    with suppress(OSError), connection, connection.makefile("rb") as requests:
        for line in requests:
            try:
                request = json.loads(line)
                reply = {"result": methods[request["method"]](**request["arguments"])}
            except Exception as error:
                reply = {"error": str(error) or repr(error)}
            connection.sendall(json.dumps(reply).encode() + b"\n")


def relay(path: Path) -> None:
    """Join standard input and output to the socket, so that `exec` into the agent's container reaches it."""
    with connect(path, None) as connection, open(1, "wb", closefd=False) as output:
        while True:
            readable, _, _ = select.select([0, connection.fileno()], [], [])
            if 0 in readable:
                if not (request := os.read(0, 1 << 16)):
                    return
                connection.sendall(request)
            if connection.fileno() in readable:
                if not (reply := connection.recv(1 << 16)):
                    return
                output.write(reply)
                output.flush()
