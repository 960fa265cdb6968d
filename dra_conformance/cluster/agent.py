"""The harness's side of a node agent's control API."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec

from dra_conformance.errors import ClusterDown, HarnessError
from dra_conformance.waiting import observer
from dra_conformance.waiting.deadlines import Deadline
from node_agent.protocol import GetUndoLog, Heartbeat, Request, Undo, UndoAll
from node_agent.protocol.rpc import RemoteError

Reply = TypeVar("Reply")
# Takes a method, its arguments, and the seconds to wait for the reply.
Transport = Callable[[str, dict[str, object], float], Any]

_HEARTBEAT_SECONDS = 2


class AgentClient:
    """Sends the requests of `node_agent.protocol` over whatever transport the backend has."""

    def __init__(self, node: str, transport: Transport, diagnose: Callable[[], str]) -> None:
        self._node, self._transport, self._diagnose = node, transport, diagnose

    def call(self, request: Request[Reply]) -> Reply:
        name, seconds = type(request).__name__, Deadline.CALL_TIMEOUT.seconds + request.own_seconds
        if isinstance(request, Undo | UndoAll):
            # Only the log knows how long its commands may take: another process may have written it.
            seconds += sum(entry.seconds for entry in self.call(GetUndoLog()))
        observer.note_request()
        try:
            encoded = self._transport(name, msgspec.to_builtins(request), seconds)
        except RemoteError as error:
            raise HarnessError(f"{name} failed in the agent on {self._node}: {error}") from None
        except OSError as error:
            raise ClusterDown(f"The agent on {self._node} does not answer: {self._diagnose() or error}") from None
        reply: Reply = msgspec.convert(encoded, request.reply_type(), str_keys=True)
        return reply

    @contextmanager
    def heartbeat(self, seconds: float) -> Iterator[None]:
        """Damage and the tap last through the block. The agent undoes them after `seconds` with no request."""
        ended = threading.Event()

        def beat() -> None:
            while not ended.wait(min(_HEARTBEAT_SECONDS, seconds / 4)):
                with suppress(HarnessError):
                    self.call(Heartbeat(seconds))

        self.call(Heartbeat(seconds))
        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
