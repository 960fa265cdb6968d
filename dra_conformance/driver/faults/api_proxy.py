"""Controls the proxy between the driver and the API server."""

from collections.abc import Iterator
from contextlib import contextmanager

from dra_conformance import scratch
from dra_conformance.cluster.pki import Authority
from dra_conformance.driver.faults.undo import UndoLogClient
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting import journal
from node_agent import protocol
from node_agent.protocol import ApiRequest, ApiRoute
from node_agent.protocol.fault import Fault


class ApiProxyClient:
    def __init__(self, client: NodeClient, installation: Installation, undo: UndoLogClient) -> None:
        self._client, self._installation, self._undo = client, installation, undo
        self.is_open = False

    def open(self) -> None:
        """Launch the driver anew, with the proxy as its API server."""
        client, launch = self._client, self._client.profile.launch
        client.require_disruptions()
        if launch is None:
            reason = "the API proxy is only for a driver that the run launches; give the profile a `launch`"
            raise CannotApply(SkipKind.CLUSTER_SETTING, reason)
        self._installation.assert_survived()
        self._undo.keep_alive()
        journal.note("faults", "Launch the driver behind the API proxy")
        host = self._node_address() if launch.in_pods else "127.0.0.1"
        with scratch.folder() as folder:
            authority = Authority(folder)
            identity = "".join(file.read_text() for file in authority.issue("proxy", "api-proxy", hosts=(host,)))
            certificate = authority.certificate.read_text()
        # Only on loopback, where no pod can borrow the agent's rights.
        port = client.call(protocol.OpenApiProxy(host, identity, as_agent=not launch.in_pods))
        self.is_open = True
        self._installation.reroute(ApiRoute(host, port, certificate))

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
        if fault and fault.action == "lose-reply":
            # The repeat of a write that has worked may be invalid, as when it appends to a list.
            self._installation.refused_writes.excuse()
        self._client.call(protocol.SetApiFault(fault))
        try:
            yield
        finally:
            self._client.call(protocol.SetApiFault(None))

    def requests(self) -> list[ApiRequest]:
        return self._client.call(protocol.ApiRequests())

    def has_fired(self) -> bool:
        return any(request.disturbed for request in self.requests())

    def cut_watches(self) -> int:
        journal.note("faults", "Cut the driver's watches")
        return self._client.call(protocol.CutWatches())

    @contextmanager
    def outage(self) -> Iterator[None]:
        with journal.during("faults", "The API server is away"):
            self._client.call(protocol.SetApiOutage(away=True))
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
