"""Ends a reply that comes a byte at a time, which a socket's time-out never does: that is for each read."""

import http.client
import io
import socket
import time
from typing import Any

from dra_conformance.waiting.deadlines import Deadline

_FEWEST_BYTES_A_SECOND = 1000


class Drips(Exception):
    pass


class PacedResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.sock, self._paced = sock, _Paced(self.fp.detach())
        self.fp = io.BufferedReader(self._paced)

    def lift_limits(self) -> None:
        self._paced.is_limited = False
        self.sock.settimeout(None)


class _Paced(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream, self._received, self._began = stream, 0, 0.0
        self.is_limited = True

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int:
        count: int = self._stream.readinto(buffer)
        self._began, self._received = self._began or time.monotonic(), self._received + count
        seconds = time.monotonic() - self._began
        if count and self.is_limited and seconds > Deadline.API_CALL.seconds + self._received / _FEWEST_BYTES_A_SECOND:
            raise Drips(f"its reply is too slow: {self._received} bytes in {seconds:.0f} s")
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()
