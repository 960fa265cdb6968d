"""Controls the proxy between the driver and the API server."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from dra_conformance import scratch
from dra_conformance.cluster.pki import Authority
from dra_conformance.driver.faults.undo import UndoLogClient
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline
from node_agent import protocol
from node_agent.protocol import ApiRequest, ApiRoute
from node_agent.protocol.fault import Fault, When

# A driver may write within a call of the runtime's, which has 2 s.
_LOOK_SECONDS = 0.03


class ApiProxyClient:
    def __init__(self, client: NodeClient, installation: Installation, undo: UndoLogClient) -> None:
        self._client, self._installation, self._undo = client, installation, undo
        self.is_open = False

    def open(self) -> None:
        """Launch the driver anew, with the proxy as its API server."""
        route = self.listen()
        journal.note("faults", "Launch the driver behind the API proxy")
        self.is_open = True
        self._installation.reroute(route)

    def listen(self, *, for_controller: bool = False) -> ApiRoute:
        client, launch = self._client, self._client.profile.launch
        client.require_disruptions()
        if launch is None:
            reason = "the API proxy is only for a driver that the run launches; give the profile a `launch`"
            raise CannotApply(SkipKind.CLUSTER_SETTING, reason)
        self._installation.assert_survived()
        self._undo.keep_alive()
        host = self._node_address() if launch.in_pods else "127.0.0.1"
        with scratch.folder() as folder:
            authority = Authority(folder)
            identity = "".join(file.read_text() for file in authority.issue("proxy", "api-proxy", hosts=(host,)))
            certificate = authority.certificate.read_text()
        # Only on loopback, where no pod can borrow the agent's rights.
        port = client.call(
            protocol.OpenApiProxy(host, identity, as_agent=not launch.in_pods, notes_writes=for_controller)
        )
        return ApiRoute(host, port, certificate)

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            try:
                self._installation.reroute(None)
            finally:
                self._client.call(protocol.CloseApiProxy())

    @contextmanager
    def watching(self, fault: Fault | None = None) -> Iterator[None]:
        """`requests` has those made within the block, for as long as it lasts."""
        if fault and fault.action in ("lose-reply", "kill-after", "cut-off"):
            # The repeat of a write that has worked may be invalid, as when it appends to a list.
            self._installation.refused_writes.excuse()
        self._client.call(protocol.SetApiFault(fault))
        try:
            yield
        finally:
            self._client.call(protocol.SetApiFault(None))

    @contextmanager
    def before_each(self, request: str, act: Callable[[], None]) -> Iterator[None]:
        """Within the block, each such request of the driver's is stalled until `act` has run."""
        stall, ended = (
            Fault("api", "stall", When(name=request, lasting=True), Deadline.API_CALL.seconds),
            threading.Event(),
        )

        def keep_acting() -> None:
            while not ended.wait(_LOOK_SECONDS):
                if self.has_fired():
                    act()
                    # It lets the stalled request go on.
                    self._client.call(protocol.SetApiFault(stall))

        with self.watching(stall), ThreadPoolExecutor(1) as thread:
            acting = thread.submit(keep_acting)
            try:
                yield
            finally:
                ended.set()
                acting.result()

    def requests(self) -> list[ApiRequest]:
        return self._client.call(protocol.ApiRequests())

    def has_fired(self) -> bool:
        return any(request.disturbed for request in self.requests())

    def cut_watches(self) -> int:
        journal.note("faults", "Cut the driver's watches")
        return self._client.call(protocol.CutWatches())

    @contextmanager
    def outage(self, *, expires_watches: bool = False) -> Iterator[None]:
        with journal.during("faults", "The API server is away"):
            self._client.call(protocol.SetApiOutage(away=True, expires_watches=expires_watches))
            try:
                yield
            finally:
                self._client.call(protocol.SetApiOutage(away=False))

    def _node_address(self) -> str:
        addresses = self._client.node.object()["status"].get("addresses", [])
        for address in addresses:
            if address["type"] == "InternalIP":
                return str(address["address"])
        raise CannotApply(SkipKind.CLUSTER_SETTING, "the node has no InternalIP at which a pod could reach the proxy")
