"""Sends a request as the kubeconfig's user, and rides out throttling and rotated credentials within a bound."""

import http.client
import io
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
import websocket
from urllib3.connection import HTTPConnection

from dra_conformance.errors import UsageError
from dra_conformance.kube import kubeconfig
from dra_conformance.kube.credentials import Credential, Credentials, impersonation
from dra_conformance.kube.route import Route, address_of, host_of
from dra_conformance.waiting.deadlines import Deadline

Headers = list[tuple[str, str]]

# As client-go has it.
_MOST_RETRIES = 10
_LARGEST_REPLY = 1 << 30
_FEWEST_BYTES_A_SECOND = 1000
_EXEC_PROTOCOLS = "v5.channel.k8s.io, v4.channel.k8s.io"


class Unreachable(Exception):
    pass


@dataclass
class Reply:
    status: int
    # With names in lower case.
    headers: Mapping[str, str]
    content: bytes
    # If the server agreed to one.
    stream: websocket.WebSocket | None = None
    # Of a watch that the server accepted.
    unread: Any = None

    @property
    def retry_after(self) -> float | None:
        """The seconds for which the server asks to be left alone, if it does."""
        asked = self.headers.get("retry-after", "")
        if self.status == 429 or (self.status >= 500 and asked):
            return int(asked) if re.fullmatch("[0-9]{1,9}", asked) else 1
        return None


class _Drips(Exception):
    pass


class _Paced(io.RawIOBase):
    """A socket's time-out is for each read, so it never ends a reply that comes a byte at a time."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._received, self._began = stream, 0, 0.0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        count: int = self._stream.readinto(buffer)
        self._began, self._received = self._began or time.monotonic(), self._received + count
        seconds = time.monotonic() - self._began
        if count and seconds > Deadline.API_CALL.seconds + self._received / _FEWEST_BYTES_A_SECOND:
            raise _Drips(f"its reply is too slow: {self._received} bytes in {seconds:.0f} s")
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Response(http.client.HTTPResponse):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fp = io.BufferedReader(_Paced(self.fp.detach()))


class _Connection(HTTPConnection):
    route: Route
    response_class = _Response

    def connect(self) -> None:
        try:
            self.sock = self.route.dial(Deadline.API_CALL.seconds, tunnel=not self.route.is_forwarded)
        except OSError as error:
            # urllib3 takes a reset for a server that has answered early, and would read from no socket.
            raise urllib3.exceptions.ProtocolError("Cannot connect", error) from error


class Transport:
    def __init__(self, file: Path, context: str | None, *, attended: bool) -> None:
        self._file, self._access = file, kubeconfig.load(file, context)
        self._lock = threading.Lock()
        self._pool: urllib3.HTTPConnectionPool | None = None
        server = self._access.server
        self._host, self._prefix = host_of(server), server.path.rstrip("/")
        with self._naming_the_file():
            self.impersonation = impersonation(self._access.user)
            self.credentials = Credentials(self._access, attended=attended)
            self._certificate, self._route = b"", Route(self._access, b"")

    def close(self) -> None:
        with self._lock:
            self._drop_connections()

    def request(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | None, *, endless: bool = False
    ) -> Reply:
        """A redirect is returned and never followed: it would lead to another server."""

        def send(pool: urllib3.HTTPConnectionPool, route: Route, ours: Headers) -> Reply:
            # HTTP libraries send one byte for each character.
            pairs = [(name, value.encode().decode("latin-1")) for name, value in [*ours, *headers.items()]]
            sent, url = urllib3.HTTPHeaderDict([("Host", self._host), *pairs]), self._prefix + target
            if route.is_forwarded:
                sent.update(route.proxy_headers)
                url = f"http://{self._host}{url}"
            reply = pool.urlopen(
                method,
                url,
                body,
                sent,
                retries=False,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
                timeout=Deadline.API_CALL.seconds,
            )
            if endless and reply.status == 200:
                return Reply(reply.status, {}, b"", unread=_without_limits(reply))
            try:
                content = _content(reply)
            except BaseException:
                reply.close()
                raise
            finally:
                reply.release_conn()
            return Reply(reply.status, {name.lower(): value for name, value in reply.headers.items()}, content)

        return self._exchange(send, repeatable=method not in ("POST", "PATCH"))

    def upgrade(self, target: str) -> Reply:
        """To a WebSocket."""

        def send(_: urllib3.HTTPConnectionPool, route: Route, ours: Headers) -> Reply:
            stream = websocket.WebSocket()
            lines = [f"{name}: {value}" for name, value in [*ours, ("Sec-WebSocket-Protocol", _EXEC_PROTOCOLS)]]
            try:
                stream.connect(  # type: ignore[no-untyped-call]
                    f"ws://{self._host}{self._prefix}{target}",
                    socket=route.dial(Deadline.API_CALL.seconds, tunnel=True),
                    host=self._host,
                    header=lines,
                    suppress_origin=True,
                    redirect_limit=0,
                )
            except websocket.WebSocketBadStatusException as error:
                return Reply(error.status_code, error.resp_headers or {}, error.resp_body or b"")
            except (ValueError, IndexError):
                raise ConnectionError("its reply is not HTTP") from None
            return Reply(101, stream.getheaders() or {}, b"", stream)

        return self._exchange(send, repeatable=False)

    def _exchange(self, send: Callable[[urllib3.HTTPConnectionPool, Route, Headers], Reply], repeatable: bool) -> Reply:
        give_up = time.monotonic() + Deadline.THROTTLING.seconds
        retries, may_renew = 0, True
        while True:
            with self._naming_the_file():
                credential = self.credentials.current()
                pool, route = self._way_for(credential)
            ours = [("User-Agent", "dra-conformance"), *self.impersonation]
            ours += [("Authorization", credential.authorization)] if credential.authorization else []
            try:
                reply = send(pool, route, ours)
            except _Drips as error:
                raise Unreachable(f"{route}: {error}") from None
            except (OSError, urllib3.exceptions.HTTPError, websocket.WebSocketException) as error:
                # The server may close an idle connection just as it is used again.
                if repeatable:
                    repeatable = False
                    continue
                raise Unreachable(f"{route}: {_cause(error)}") from None
            if reply.status == 401 and may_renew:
                may_renew = False
                with self._naming_the_file():
                    if self.credentials.can_replace(credential):
                        continue
            pause = reply.retry_after
            if pause is None or retries == _MOST_RETRIES or time.monotonic() + pause > give_up:
                if reply.status >= 300 and (secret := credential.authorization.partition(" ")[2]):
                    # An error page may repeat the request's headers.
                    reply.content = re.sub(rb"\b%s(?!\w)" % re.escape(secret.encode()), b"***", reply.content)
                return reply
            retries += 1
            time.sleep(pause)

    def _way_for(self, credential: Credential) -> tuple[urllib3.HTTPConnectionPool, Route]:
        with self._lock:
            if credential.certificate != self._certificate:
                # A connection keeps the certificate that it began with.
                try:
                    self._route = Route(self._access, credential.certificate)
                except kubeconfig.Mistake:
                    # Of a pair that is being rotated, one file is written first.
                    if not self._certificate:
                        raise
                else:
                    self._certificate = credential.certificate
                    self._drop_connections()
            if self._pool is None:
                self._pool = urllib3.HTTPConnectionPool(*address_of(self._access.server), maxsize=8)
                self._pool.ConnectionCls = type("Connection", (_Connection,), {"route": self._route})
            return self._pool, self._route

    def _drop_connections(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.close()

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except kubeconfig.Mistake as mistake:
            raise UsageError(f"Cannot use the kubeconfig {self._file}: {mistake}.") from None


def _without_limits(reply: Any) -> Any:
    paced = reply._fp.fp.raw
    paced.readinto, paced.fileno = paced._stream.readinto, paced._stream.fileno
    paced._stream._sock.settimeout(None)
    return reply


def _content(reply: urllib3.BaseHTTPResponse) -> bytes:
    content, give_up = bytearray(), time.monotonic() + Deadline.THROTTLING.seconds
    while chunk := reply.read1(1 << 20):
        content += chunk
        if len(content) > _LARGEST_REPLY or time.monotonic() > give_up:
            raise ConnectionError("its reply does not end")
    return bytes(content)


def _cause(error: BaseException) -> str:
    while inner := next((one for one in error.args if isinstance(one, BaseException)), None):
        error = inner
    if isinstance(error, http.client.IncompleteRead):
        return "its reply was cut short"
    if isinstance(error, http.client.BadStatusLine) and not isinstance(error, http.client.RemoteDisconnected):
        return "its reply is not HTTP"
    if isinstance(error, socket.timeout | urllib3.exceptions.TimeoutError):
        return f"it was silent for {Deadline.API_CALL}"
    return "its reply was cut short" if "ended prematurely" in str(error) else str(error)
