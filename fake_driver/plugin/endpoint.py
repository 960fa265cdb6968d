"""The socket at which the kubelet calls the driver."""

import socket
from pathlib import Path

import grpc

from node_common.script import Service
from node_common.serving import Services, serve


class Endpoint:
    def __init__(self, path: Path, services: Services) -> None:
        self._path, self._services = path, services
        self._state: Service = "absent"
        self._server: grpc.Server | None = None
        self._mute_listener: socket.socket | None = None

    def offer(self, wanted: Service) -> None:
        if wanted == self._state:
            return
        if self._server:
            self._server.stop(None).wait()
        if self._mute_listener:
            self._mute_listener.close()
        self._state, self._server, self._mute_listener = wanted, None, None
        if wanted == "served":
            self._server = serve(self._path, self._services)
        elif wanted == "mute":
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.unlink(missing_ok=True)
            self._mute_listener = socket.create_server(str(self._path), family=socket.AF_UNIX)
