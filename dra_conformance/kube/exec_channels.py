"""The streams of a command in a container, which Kubernetes numbers and sends over one WebSocket."""

from collections import defaultdict
from contextlib import suppress

from websocket import ABNF, WebSocket, WebSocketException, WebSocketTimeoutException

from dra_conformance.waiting.deadlines import Deadline

STDIN, STDOUT, STDERR, STATUS = range(4)
_CLOSE = 255


class ExecChannels:
    def __init__(self, stream: WebSocket, protocol: str) -> None:
        self._stream, self._can_close_input = stream, protocol.startswith("v5")
        self._unread: dict[int, bytearray] = defaultdict(bytearray)
        self.is_open = True

    def send(self, content: bytes) -> None:
        """To the standard input. Raises OSError."""
        self._send(bytes([STDIN]) + content)

    def wait(self, seconds: float) -> None:
        """For one more message, or the end."""
        try:
            self._stream.settimeout(max(seconds, 0.001))
            kind, message = self._stream.recv_data(control_frame=True)
        except WebSocketTimeoutException:
            return
        except (WebSocketException, OSError):
            kind, message = ABNF.OPCODE_CLOSE, b""
        if kind == ABNF.OPCODE_CLOSE:
            self.is_open = False
        elif kind in (ABNF.OPCODE_BINARY, ABNF.OPCODE_TEXT) and message:
            self._unread[message[0]] += message[1:]

    def take(self, channel: int) -> bytes:
        """What has arrived on it since the last time."""
        return bytes(self._unread.pop(channel, b""))

    def close(self) -> None:
        with suppress(WebSocketException, OSError):
            if self.is_open:
                if self._can_close_input:
                    self._send(bytes([_CLOSE, STDIN]))
                self._stream.send_close()
        self.is_open = False
        self._stream.shutdown()  # type: ignore[no-untyped-call]

    def _send(self, message: bytes) -> None:
        try:
            self._stream.settimeout(Deadline.API_CALL.seconds)
            self._stream.send_binary(message)
        except WebSocketException as error:
            raise ConnectionError(str(error)) from None
