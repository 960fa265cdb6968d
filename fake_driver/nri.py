"""An NRI plugin that registers with the runtime and changes nothing, for the checks of when a driver connects."""

import socket
import struct
import threading
from contextlib import suppress
from typing import BinaryIO

from fake_driver.node_root import on_node
from fake_driver.protos import nri_pb2

# One socket carries two ttrpc connections, each chunk of which has its connection and length in front.
_CHUNK = struct.Struct(">II")
_PLUGIN_SERVICE, _RUNTIME_SERVICE = 1, 2
# A ttrpc message has its length, stream, type and flags in front.
_MESSAGE = struct.Struct(">IIBB")
_REQUEST, _RESPONSE = 1, 2
_RUN_POD_SANDBOX = 1


def connect(name: str) -> None:
    """Raises OSError where the runtime has NRI off."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(on_node("/var/run/nri/nri.sock")))
    plugin = nri_pb2.RegisterPlugin(plugin_name=name, plugin_idx="90").SerializeToString()
    request = nri_pb2.Request(service="nri.pkg.api.v1alpha1.Runtime", method="RegisterPlugin", payload=plugin)
    _send(connection, _RUNTIME_SERVICE, 1, _REQUEST, request.SerializeToString())
    threading.Thread(target=_answer, args=(connection,), daemon=True).start()


def _send(connection: socket.socket, service: int, stream: int, kind: int, body: bytes) -> None:
    message = _MESSAGE.pack(len(body), stream, kind, 0) + body
    connection.sendall(_CHUNK.pack(service, len(message)) + message)


def _answer(connection: socket.socket) -> None:
    pending = b""
    with suppress(OSError, struct.error), connection, connection.makefile("rb") as incoming:
        while True:
            pending += _next_for_plugin(incoming)
            while len(pending) >= _MESSAGE.size:
                length, stream, _, _ = _MESSAGE.unpack_from(pending)
                if len(pending) < (end := _MESSAGE.size + length):
                    break
                request, pending = nri_pb2.Request.FromString(pending[_MESSAGE.size : end]), pending[end:]
                # An empty reply to anything else means "no changes".
                wanted = nri_pb2.Configuration(events=_RUN_POD_SANDBOX if request.method == "Configure" else 0)
                reply = nri_pb2.Response(status=nri_pb2.Status(), payload=wanted.SerializeToString())
                _send(connection, _PLUGIN_SERVICE, stream, _RESPONSE, reply.SerializeToString())


def _next_for_plugin(incoming: BinaryIO) -> bytes:
    service, length = _CHUNK.unpack(incoming.read(_CHUNK.size))
    chunk = incoming.read(length)
    return chunk if service == _PLUGIN_SERVICE else b""
