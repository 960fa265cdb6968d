"""The wire of an NRI plugin: one socket that carries two ttrpc connections."""

import socket
import struct
from collections.abc import Iterator
from pathlib import Path

from node_common.protos import nri_pb2

# Each chunk has its connection and length in front.
_CHUNK = struct.Struct(">II")
_PLUGIN_SERVICE, _RUNTIME_SERVICE = 1, 2
# The runtime reads a chunk into a buffer of this size, and drops a plugin whose chunk does not fit.
_CHUNK_BYTES = 4096
# A ttrpc message has its length, stream, type and flags in front.
_MESSAGE = struct.Struct(">IIBB")
_REQUEST, _RESPONSE = 1, 2


class Connection:
    def __init__(self, path: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.connect(str(path))
        except OSError:
            self._socket.close()
            raise

    def close(self) -> None:
        self._socket.close()

    def call(self, request: nri_pb2.Request) -> None:
        """The one call that a plugin makes. A runtime that refuses it hangs up, so its reply is not read."""
        self._send(_RUNTIME_SERVICE, 1, _REQUEST, request.SerializeToString())

    def answer(self, stream: int, response: nri_pb2.Response) -> None:
        self._send(_PLUGIN_SERVICE, stream, _RESPONSE, response.SerializeToString())

    def requests(self) -> Iterator[tuple[int, nri_pb2.Request]]:
        """Each with its stream, until the runtime hangs up."""
        pending = b""
        with self._socket.makefile("rb") as incoming:
            while len(header := incoming.read(_CHUNK.size)) == _CHUNK.size:
                service, length = _CHUNK.unpack(header)
                chunk = incoming.read(length)
                pending += chunk if service == _PLUGIN_SERVICE else b""
                while len(pending) >= _MESSAGE.size:
                    length, stream, _, _ = _MESSAGE.unpack_from(pending)
                    if len(pending) < (end := _MESSAGE.size + length):
                        break
                    yield stream, nri_pb2.Request.FromString(pending[_MESSAGE.size : end])
                    pending = pending[end:]

    def _send(self, service: int, stream: int, kind: int, body: bytes) -> None:
        message = _MESSAGE.pack(len(body), stream, kind, 0) + body
        for start in range(0, len(message), _CHUNK_BYTES):
            chunk = message[start : start + _CHUNK_BYTES]
            self._socket.sendall(_CHUNK.pack(service, len(chunk)) + chunk)
