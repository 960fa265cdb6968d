"""Stands between the driver and the API server. It speaks HTTP/1.1, which client-go falls back to."""

import base64
import http.client
import select
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from node_agent.faults.api_faults import ApiFaults, name_of, refusal
from node_agent.processes import api_access
from node_agent.protocol import OpenApiProxy
from node_common.api import load_client_certificate, load_identity

_OF_ONE_HOP = ("connection", "content-length", "host", "keep-alive", "transfer-encoding")


class ApiProxy:
    def __init__(self, request: OpenApiProxy, faults: ApiFaults) -> None:
        self.faults, self._host, self.port = faults, request.host, 0
        self._serving_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        load_identity(self._serving_tls, request.certificate_and_key.encode())
        cluster, user = api_access.own_entries()
        self._server, self._client_tls = urlsplit(cluster["server"]), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._client_tls.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        # A token passes through, so a driver keeps its own rights. A certificate cannot.
        if request.as_agent and "client-key-data" in user:
            load_client_certificate(self._client_tls, user)
        self._lock = threading.Lock()
        self._listener: socket.socket | None = None
        self._connections: set[socket.socket] = set()
        # The API server's end of each.
        self.watches: set[socket.socket] = set()
        self.listen()

    def listen(self) -> None:
        with self._lock:
            if self._listener is None:
                family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
                self._listener = socket.create_server((self._host, self.port), family=family)
                self.port = self._listener.getsockname()[1]
                threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def go_away(self) -> None:
        """Connections are cut, and new ones refused, until `listen`."""
        with self._lock:
            if self._listener:
                _cut(self._listener)
                self._listener.close()
            self._listener = None
        for connection in self._connections | self.watches:
            _cut(connection)

    def cut_watches(self) -> int:
        watches = self.watches.copy()
        for watch in watches:
            _cut(watch)
        return len(watches)

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self._server.hostname, self._server.port, context=self._client_tls)

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=listener.accept()[:1], daemon=True).start()

    def _serve(self, plain: socket.socket) -> None:
        with suppress(OSError, http.client.HTTPException), plain, closing(self.connect()) as server:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._serving_tls.wrap_socket(plain, server_side=True) as driver, _among(self._connections, driver):
                _Exchange(driver, self, server)


class _Exchange(BaseHTTPRequestHandler):
    """One connection of the driver's, with one of its own to the API server."""

    protocol_version = "HTTP/1.1"

    def __init__(self, driver: socket.socket, proxy: ApiProxy, api_server: http.client.HTTPSConnection) -> None:
        self._proxy, self._api_server = proxy, api_server
        super().__init__(driver, ("", 0), None)  # type: ignore[arg-type]

    def _pass_on(self) -> None:
        name, body = name_of(self.command, self.path), self._body()
        fault = self._proxy.faults.meet(name)
        if fault and fault.action == "fail":
            self._begin_reply(HTTPStatus.INTERNAL_SERVER_ERROR, [("Content-Type", "application/json")])
            self._send_chunk(refusal())
            self._send_chunk(b"")
            return
        if fault and fault.action == "stall":
            self._proxy.faults.stall(fault)
            # The API server drops a request whose client has gone.
            if _has_closed(self.connection):
                raise ConnectionAbortedError
        if self._api_server.sock and _has_closed(self._api_server.sock):
            self._api_server.close()
        headers = {key: value for key, value in self.headers.items() if key.lower() not in _OF_ONE_HOP}
        self._api_server.request(self.command, self.path, body or None, headers)
        with _among(self._proxy.watches if name.startswith("watch ") else set(), self._api_server.sock):
            reply = self._api_server.getresponse()
            if fault and fault.action == "lose-reply":
                raise ConnectionAbortedError
            self._begin_reply(reply.status, reply.getheaders())
            while chunk := reply.read1():
                self._send_chunk(chunk)
            reply.close()
            self._send_chunk(b"")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _pass_on

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _begin_reply(self, status: int, headers: list[tuple[str, str]]) -> None:
        self.send_response_only(status)
        for key, value in headers:
            if key.lower() not in _OF_ONE_HOP:
                self.send_header(key, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def _send_chunk(self, chunk: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))


@contextmanager
def _among(sockets: set[socket.socket], one: socket.socket) -> Iterator[None]:
    sockets.add(one)
    try:
        yield
    finally:
        sockets.discard(one)


def _has_closed(idle: socket.socket) -> bool:
    return bool(select.select([idle], [], [], 0)[0])


def _cut(connection: socket.socket) -> None:
    # Below TLS, whose state belongs to the thread that reads.
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
