"""Reaches an agent in a pod: JSON lines over one long-lived stream to `python -m node_agent relay`."""

import os
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from dra_conformance.waiting.deadlines import Deadline
from node_agent.protocol import Clock, rpc

if TYPE_CHECKING:
    from dra_conformance.kube.streams import ExecChannels

# Proxies and restarts cut streams without a word, so one that has been quiet is tried before it is trusted.
_TRUSTED_SECONDS = 1


class Stream(Protocol):
    """The standard input and output of a command. Each method raises OSError once the command is out of reach."""

    def send(self, content: bytes) -> None: ...

    def receive(self, seconds: float) -> bytes:
        """What arrives within that time, which may be nothing."""

    def close(self) -> None: ...


class StreamTransport:
    """A Transport for AgentClient. A call is sent once only, since it may have had its effect."""

    def __init__(self, open_stream: Callable[[], Stream]) -> None:
        """`open_stream` raises OSError if it is worth trying again, and HarnessError if it is not."""
        self._open_stream = open_stream
        self._stream: Stream | None = None
        self._heard_at = 0.0
        self._lock = threading.RLock()

    def __call__(self, method: str, arguments: dict[str, object], seconds: float) -> Any:
        with self._lock:
            if self._stream is None or time.monotonic() - self._heard_at > _TRUSTED_SECONDS:
                self.connect()
            return self._exchange(method, arguments, seconds)

    def connect(self, deadline: Deadline = Deadline.API_CALL) -> None:
        """Wait until the agent answers, on a new stream if need be. Raises OSError at the deadline."""
        attempts = Retrying(
            retry=retry_if_exception_type(OSError),
            stop=stop_after_delay(deadline.seconds),
            wait=wait_fixed(0.25),
            reraise=True,
        )
        with self._lock:
            attempts(self._exchange, Clock.__name__, {}, Deadline.API_CALL.seconds / 2)

    def close(self) -> None:
        """The next call opens a new stream."""
        stream, self._stream = self._stream, None
        if stream:
            with suppress(OSError):
                stream.close()

    def _exchange(self, method: str, arguments: dict[str, object], seconds: float) -> Any:
        stream = self._stream = self._stream or self._open_stream()
        reply, give_up = b"", time.monotonic() + seconds
        try:
            stream.send(rpc.encode_request(method, arguments))
            while not reply.endswith(b"\n"):
                if (left := give_up - time.monotonic()) <= 0:
                    raise TimeoutError(f"no reply to {method} within {seconds:g} s")
                reply += stream.receive(left)
        except BaseException:
            # A late reply must not be taken for the next call's.
            self.close()
            raise
        self._heard_at = time.monotonic()
        try:
            return rpc.decode_reply(reply)
        except ValueError:
            self.close()
            raise ConnectionError(_last_words(reply)) from None


class ProcessStream:
    """A local command that leads to the relay, such as a container engine's `exec --interactive`."""

    def __init__(self, command: list[str], environment: dict[str, str] | None = None) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        # In a session of its own, so that Ctrl-C leaves it for the clean-up. It ends with its standard input.
        self._process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
        )
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def send(self, content: bytes) -> None:
        # If the command has ended, `receive` says why.
        with suppress(BrokenPipeError):
            self._input.write(content)
            self._input.flush()

    def receive(self, seconds: float) -> bytes:
        if not select.select([self._output], [], [], seconds)[0]:
            return b""
        if content := os.read(self._output.fileno(), 1 << 16):
            return content
        self._errors.seek(0)
        raise ConnectionError(_last_words(self._errors.read()))

    def close(self) -> None:
        with suppress(OSError):
            self._input.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        self._process.wait()
        self._output.close()
        self._errors.close()


class ExecStream:
    """An exec through the API server, as `Api.open_exec` gives it. It passes through the kubelet, and ends with it."""

    def __init__(self, channels: "ExecChannels") -> None:
        self._channels = channels

    def send(self, content: bytes) -> None:
        self._channels.send(content)

    def receive(self, seconds: float) -> bytes:
        from dra_conformance.kube.streams import STATUS, STDERR, STDOUT

        self._channels.wait(seconds)
        if (output := self._channels.take(STDOUT)) or self._channels.is_open():
            return output
        raise ConnectionError(_last_words(self._channels.take(STDERR) or self._channels.take(STATUS)))

    def close(self) -> None:
        self._channels.close()


def _last_words(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2][-500:] or "the stream closed"
