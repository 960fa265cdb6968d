"""The official client's readers of a watch and of `exec`, on connections that are already open."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from kubernetes.stream import ws_client
from kubernetes.watch.watch import iter_resp_lines
from urllib3.exceptions import HTTPError
from urllib3.util.ssltransport import SSLTransport
from websocket import WebSocket, WebSocketException, WebSocketTimeoutException

from dra_conformance.waiting.deadlines import Deadline

STDOUT, STDERR, STATUS = ws_client.STDOUT_CHANNEL, ws_client.STDERR_CHANNEL, ws_client.ERROR_CHANNEL
EXEC_PROTOCOLS = f"{ws_client.V5_CHANNEL_PROTOCOL}, {ws_client.V4_CHANNEL_PROTOCOL}"


class Lines:
    """Of a reply without end. The official Watch would ask again unbidden, and pass over what it cannot read."""

    def __init__(self, response: Any) -> None:
        response._original_response.lift_limits()
        # Closing breaks the connection, so it must not go back to the pool when the server ends the reply.
        self._response, response._pool = response, None
        # The response closes its own descriptor when it ends, and the number may then be another connection's.
        self._socket = socket.socket(fileno=os.dup(response._original_response.sock.fileno()))
        self._closed = False
        self._reading, self._closing = threading.Lock(), threading.Lock()

    def __iter__(self) -> Iterator[str]:
        """Raises ConnectionError."""
        try:
            yield from (line for line in iter_resp_lines(self) if line and not self._closed)
        except (OSError, HTTPError) as error:
            if not self._closed:
                raise ConnectionError(error) from None

    def stream(self, **_: object) -> Iterator[bytes]:
        """For `iter_resp_lines`. The response's own method holds back all of a reply that is not chunked."""
        last = b"\n"
        while chunk := self._read():
            yield (last := chunk)
        if not last.endswith(b"\n"):
            raise ConnectionError("its reply was cut short")

    def close(self) -> None:
        """From any thread."""
        self._closed = True
        with self._closing, suppress(OSError), self._socket:
            self._socket.shutdown(socket.SHUT_RDWR)
        with self._reading:
            self._response.close()

    def _read(self) -> bytes:
        with self._reading:
            return b"" if self._closed else bytes(self._response.read1(1 << 20))


class ExecChannels(ws_client.WSClient):  # type: ignore[misc]
    def __init__(self, opened: WebSocket, protocol: str) -> None:
        # The inherited one connects by itself: without impersonation, and through no proxy but one of plain HTTP.
        self.sock, self.subprotocol, self.binary, self._connected = opened, protocol, True, True
        self._channels: dict[int, bytes] = {}
        self._closed_channels: set[int] = set()
        self._all = ws_client._IgnoredIO()

    def send(self, content: bytes) -> None:
        """To the standard input. Raises OSError."""
        try:
            self.sock.settimeout(Deadline.API_CALL.seconds)
            self.write_stdin(content)
        except WebSocketException as error:
            raise ConnectionError(str(error)) from None

    def wait(self, seconds: float) -> None:
        """For one more message, or the end."""
        try:
            self.sock.settimeout(max(seconds, 0.001))
            self.update(seconds)
        except WebSocketTimeoutException:
            return
        except (WebSocketException, OSError):
            self._connected = False

    def take(self, channel: int) -> bytes:
        """What has arrived on it since the last time."""
        return self._channels.pop(channel, b"")

    def close(self) -> None:
        """Does not wait for the server's answer."""
        with suppress(WebSocketException, OSError):
            if self.is_open():
                self.close_channel(ws_client.STDIN_CHANNEL)
                self.sock.send_close()
        self._connected = False
        self.sock.shutdown()  # type: ignore[no-untyped-call]

    def _frames_immediately_available(self) -> bool:
        """Only those that the next `update` would miss, behind an HTTPS proxy: endless output must not hold it."""
        inner: Any = self.sock.sock
        return isinstance(inner, SSLTransport) and bool(
            inner.sslobj.pending() or inner.incoming.pending or inner.socket.pending()  # type: ignore[attr-defined]
        )
