"""Sends a request as the kubeconfig's user, and rides out throttling and rotated credentials within a bound."""

import http.client
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import urllib3
import websocket

from dra_conformance.errors import UsageError
from dra_conformance.kube import kubeconfig
from dra_conformance.kube.credentials import Credential, Credentials, as_sent, impersonation
from dra_conformance.kube.pacing import Drips
from dra_conformance.kube.route import Route
from dra_conformance.kube.streams import EXEC_PROTOCOLS, ExecChannels, Lines
from dra_conformance.waiting.deadlines import Deadline

Headers = list[tuple[str, str]]

# As client-go has it.
_MOST_RETRIES = 10
_LARGEST_REPLY = 1 << 30


class Unreachable(Exception):
    pass


@dataclass
class Reply:
    status: int
    # Asked for by names in lower case.
    headers: Mapping[str, str]
    content: bytes = b""
    # If the server agreed to one of these.
    channels: ExecChannels | None = None
    lines: Lines | None = None

    @property
    def retry_after(self) -> float | None:
        """The seconds for which the server asks to be left alone, if it does."""
        asked = self.headers.get("retry-after", "")
        if self.status == 429 or (self.status >= 500 and asked):
            return int(asked) if re.fullmatch("[0-9]{1,9}", asked) else 1
        return None


class Transport:
    def __init__(self, file: Path, context: str | None, *, attended: bool) -> None:
        self._file, self._access = file, kubeconfig.load(file, context)
        self._lock = threading.Lock()
        self._route: Route | None = None
        self._prefix = self._access.server.path.rstrip("/")
        with self._naming_the_file():
            self.impersonation = impersonation(self._access.user)
            self.credentials = Credentials(self._access, attended=attended)

    def close(self) -> None:
        with self._lock:
            route, self._route = self._route, None
        if route:
            route.pool.close()

    def request(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | None, *, endless: bool = False
    ) -> Reply:
        """A redirect is returned and never followed: it would lead to another server."""

        def send(route: Route, ours: Headers) -> Reply:
            reply = route.pool.urlopen(
                method,
                (route.url if route.is_forwarded else self._prefix) + target,
                body,
                urllib3.HTTPHeaderDict([(name, as_sent(value)) for name, value in [*ours, *headers.items()]]),
                retries=False,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
                timeout=Deadline.API_CALL.seconds,
            )
            if endless and reply.status == 200:
                return Reply(reply.status, reply.headers, lines=Lines(reply))
            return Reply(reply.status, reply.headers, _content(reply))

        return self._exchange(send, repeatable=method not in ("POST", "PATCH"))

    def upgrade(self, target: str) -> Reply:
        """To a WebSocket."""

        def send(route: Route, ours: Headers) -> Reply:
            stream, host = websocket.WebSocket(), kubeconfig.host_of(self._access.server)
            lines = [f"{name}: {value}" for name, value in [*ours, ("Sec-WebSocket-Protocol", EXEC_PROTOCOLS)]]
            try:
                stream.connect(  # type: ignore[no-untyped-call]
                    f"ws://{host}{self._prefix}{target}",
                    socket=route.dial(),
                    host=host,
                    header=lines,
                    suppress_origin=True,
                    redirect_limit=0,
                )
            except websocket.WebSocketBadStatusException as error:
                return Reply(error.status_code, error.resp_headers or {}, error.resp_body or b"")
            except (ValueError, IndexError, http.client.HTTPException):
                raise ConnectionError("its reply is not HTTP") from None
            protocol = (stream.getheaders() or {}).get("sec-websocket-protocol", "")
            return Reply(101, {}, channels=ExecChannels(stream, protocol))

        return self._exchange(send, repeatable=False)

    def _exchange(self, send: Callable[[Route, Headers], Reply], repeatable: bool) -> Reply:
        give_up = time.monotonic() + Deadline.THROTTLING.seconds
        retries, may_renew = 0, True
        while True:
            with self._naming_the_file():
                route = self._route_for(self.credentials.current())
            ours = [("User-Agent", "dra-conformance"), *self.impersonation]
            ours += [("Authorization", route.authorization)] if route.authorization else []
            try:
                reply = send(route, ours)
            except Drips as error:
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
                    if self.credentials.can_replace(route.credential):
                        continue
            pause = reply.retry_after
            if pause is None or retries == _MOST_RETRIES or time.monotonic() + pause > give_up:
                if reply.status >= 300 and (secret := route.authorization.partition(" ")[2]):
                    # An error page may repeat the request's headers.
                    reply.content = re.sub(rb"\b%s(?!\w)" % re.escape(secret.encode()), b"***", reply.content)
                return reply
            retries += 1
            time.sleep(pause)

    def _route_for(self, credential: Credential) -> Route:
        with self._lock:
            try:
                if self._route is None or self._route.credential != credential:
                    self._route = Route(self._access, credential)
            except kubeconfig.Mistake:
                # Of a pair that is being rotated, one file is written first.
                if self._route is None:
                    raise
            return self._route

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except kubeconfig.Mistake as mistake:
            raise UsageError(f"Cannot use the kubeconfig {self._file}: {mistake}.") from None


def _content(reply: urllib3.BaseHTTPResponse) -> bytes:
    content, give_up = bytearray(), time.monotonic() + Deadline.THROTTLING.seconds
    try:
        while chunk := reply.read1(1 << 20):
            content += chunk
            if len(content) > _LARGEST_REPLY or time.monotonic() > give_up:
                raise ConnectionError("its reply does not end")
    except BaseException:
        reply.close()
        raise
    finally:
        reply.release_conn()
    return bytes(content)


def _cause(error: BaseException) -> str:
    while inner := next((one for one in (*error.args, error.__cause__) if isinstance(one, BaseException)), None):
        error = inner
    if isinstance(error, http.client.IncompleteRead):
        return "its reply was cut short"
    if isinstance(error, http.client.BadStatusLine) and not isinstance(error, http.client.RemoteDisconnected):
        return "its reply is not HTTP"
    if isinstance(error, socket.timeout | urllib3.exceptions.TimeoutError):
        return f"it was silent for {Deadline.API_CALL}"
    return "its reply was cut short" if "ended prematurely" in str(error) else str(error)
