"""Renews the Leases of Nodes that have no kubelet. The node controller gives up on a node after 50 s without."""

import threading
from contextlib import suppress
from datetime import UTC, datetime

from dra_conformance.errors import HarnessError
from dra_conformance.kube.api import Api
from dra_conformance.kube.kinds import Kind, Object

_LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
_NAMESPACE = "kube-node-lease"
_SECONDS = 10


class Heartbeats:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._nodes: list[str] = []
        self._stopped = threading.Event()

    def add(self, node: Object) -> None:
        name = node["metadata"]["name"]
        lease = _LEASE.new(name, _NAMESPACE, spec={"holderIdentity": name, "renewTime": _now()})
        owner = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": node["metadata"]["uid"]}
        lease["metadata"]["ownerReferences"] = [owner]
        if name in self._nodes:
            # That of an earlier Node of the name may not have been collected yet.
            self._api.delete(_LEASE, name, _NAMESPACE)
        self._api.create(_LEASE, lease)
        if not self._nodes:
            self._stopped = threading.Event()
            threading.Thread(target=self._beat, args=(self._stopped,), daemon=True).start()
        self._nodes.append(name)

    def stop(self) -> None:
        self._stopped.set()

    def remove(self) -> None:
        self.stop()
        while self._nodes:
            self._api.delete(_LEASE, self._nodes.pop(), _NAMESPACE)

    def _beat(self, stopped: threading.Event) -> None:
        while not stopped.wait(_SECONDS):
            for name in list(self._nodes):
                # The check may have deleted the Node, or stopped the API server.
                with suppress(HarnessError):
                    self._api.patch(_LEASE, name, _NAMESPACE, {"spec": {"renewTime": _now()}})


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
