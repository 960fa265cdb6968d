"""The harness's side of a node agent's control API."""

from collections.abc import Callable
from typing import Any

from dra_conformance.errors import ClusterDown, HarnessError
from node_agent.rpc import RemoteError

Transport = Callable[[str, dict[str, object]], Any]


class AgentClient:
    """Calls the methods of `node_agent.agent.Agent` over whatever transport the backend has."""

    def __init__(self, node: str, transport: Transport, diagnose: Callable[[], str]) -> None:
        self._node, self._transport, self._diagnose = node, transport, diagnose

    def call(self, method: str, /, **arguments: object) -> Any:
        try:
            return self._transport(method, arguments)
        except RemoteError as error:
            raise HarnessError(f"The agent on {self._node} could not {method}: {error}") from None
        except OSError as error:
            raise ClusterDown(f"The agent on {self._node} does not answer: {self._diagnose() or error}") from None
