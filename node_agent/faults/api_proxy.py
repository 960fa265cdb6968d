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
from urllib.parse import parse_qs, urlsplit

from node_agent.faults.api_faults import ApiFaults, expiry, name_of, refusal, resumes_watch
from node_agent.faults.api_writes import ApiWrites, asking_for_json, manager_of, write_of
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
        self.writes, self.notes_writes = ApiWrites(), request.notes_writes
        # The path and the selectors of each watch so far, and of those that cannot go on.
        self._watched: set[tuple[str, ...]] = set()
        self._expired: set[tuple[str, ...]] = set()
        self.listen()

    def listen(self) -> None:
        with self._lock:
            if self._listener is None:
                family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
                self._listener = socket.create_server((self._host, self.port), family=family)
                self.port = self._listener.getsockname()[1]
                threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def go_away(self, *, expires_watches: bool = False) -> None:
        """Connections are cut, and new ones refused, until `listen`."""
        with self._lock:
            if self._listener:
                _cut(self._listener)
                self._listener.close()
            self._listener = None
            if expires_watches:
                self._expired = self._watched.copy()
        for connection in self._connections | self.watches:
            _cut(connection)

    def cut_watches(self) -> int:
        watches = self.watches.copy()
        for watch in watches:
            _cut(watch)
        return len(watches)

    def has_expired(self, name: str, target: str) -> bool:
        """Whether this request would resume a watch that has expired. That is told once, and a list also ends it."""
        if not name.startswith(("list ", "watch ")):
            return False
        address = urlsplit(target)
        query = {key: values[0] for key, values in parse_qs(address.query).items()}
        key = (address.path, query.get("labelSelector", ""), query.get("fieldSelector", ""))
        with self._lock:
            has_expired = key in self._expired
            self._expired.discard(key)
            if name.startswith("list "):
                return False
            self._watched.add(key)
            return has_expired and resumes_watch(name, target)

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
        name, body, faults = name_of(self.command, self.path), self._body(), self._proxy.faults
        fault = faults.meet(
            name, manager_of(self.headers.get("User-Agent", "")), resumes=resumes_watch(name, self.path)
        )
        action = fault.action if fault else None
        if action == "kill" or (faults.is_killed and action != "kill-after"):
            faults.hold_while_killed()
            raise ConnectionAbortedError
        if action == "cut-off":
            self._proxy.go_away(expires_watches=True)
            raise ConnectionAbortedError
        if fault and action == "stall":
            faults.stall(fault)
            # The API server drops a request whose client has gone.
            if _has_closed(self.connection):
                raise ConnectionAbortedError
        if action == "fail":
            self._answer(HTTPStatus.INTERNAL_SERVER_ERROR, refusal())
        elif self._proxy.has_expired(name, self.path):
            self._answer(HTTPStatus.OK, expiry())
        else:
            self._forward(name, body, loses_reply=action in ("lose-reply", "kill-after"))

    def _forward(self, name: str, body: bytes, *, loses_reply: bool) -> None:
        if self._api_server.sock and _has_closed(self._api_server.sock):
            self._api_server.close()
        headers = {key: value for key, value in self.headers.items() if key.lower() not in _OF_ONE_HOP}
        is_noted = self._proxy.notes_writes and self.command != "GET"
        self._api_server.request(
            self.command, self.path, body or None, asking_for_json(headers) if is_noted else headers
        )
        with _among(self._proxy.watches if name.startswith("watch ") else set(), self._api_server.sock):
            reply = self._api_server.getresponse()
            content = reply.read() if is_noted else b""
            if is_noted:
                user_agent = self.headers.get("User-Agent", "")
                self._proxy.writes.add(write_of(name, self.path, user_agent, reply.status, content))
            if loses_reply:
                self._proxy.faults.hold_while_killed()
                raise ConnectionAbortedError
            self._begin_reply(reply.status, reply.getheaders())
            if content:
                self._send_chunk(content)
            while chunk := reply.read1():
                self._send_chunk(chunk)
            reply.close()
            self._send_chunk(b"")

    def _answer(self, status: int, content: bytes) -> None:
        self._begin_reply(status, [("Content-Type", "application/json")])
        self._send_chunk(content)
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
