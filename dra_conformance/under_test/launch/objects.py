"""The objects that a run installs for the driver, with a record so that any of its processes can remove them."""

import json
from collections.abc import Callable
from dataclasses import astuple

from dra_conformance.cluster.handle import RUN_LABEL
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.kube.waiting import Deadline, WaitTimeout, wait_for
from dra_conformance.under_test.node_client import NodeClient

_FIRST = ("Namespace", "CustomResourceDefinition", "ServiceAccount", "ClusterRole", "Role")
_LAST = ("DaemonSet", "Deployment", "StatefulSet", "Job", "Pod")


class InstalledObjects:
    def __init__(self, client: NodeClient) -> None:
        self._client, self._api = client, client.api
        self._record = client.cluster.folder.path / f"driver-objects-{client.run_id}.json"

    def apply(self, objects: list[Object], default_namespace: str) -> None:
        def rank(body: Object) -> int:
            return _FIRST.index(body["kind"]) if body["kind"] in _FIRST else len(_FIRST) + (body["kind"] in _LAST)

        for body in sorted(objects, key=rank):
            kind = self._kind_of(body)
            metadata = body["metadata"]
            metadata["labels"] = (metadata.get("labels") or {}) | self._client.labels
            if kind.namespaced:
                self._ensure_namespace(metadata.setdefault("namespace", default_namespace))
            self._put(kind, body)

    def remove(self, chosen: Callable[[Kind], bool] = lambda _: True) -> None:
        """Newest first."""
        entries = self._entries()
        for kind, name, namespace in reversed(entries):
            if chosen(kind):
                self._api.delete(kind, name, namespace)
        self._save([entry for entry in entries if not chosen(entry[0])])

    def _ensure_namespace(self, name: str) -> None:
        def settled() -> Object | None:
            return self._api.get(kinds.NAMESPACE, name)

        # The namespace of the run before may still be on its way out.
        found = wait_for(
            f"namespace {name}", settled, lambda found: not found or "deletionTimestamp" not in found["metadata"]
        )
        if found is None:
            labels = self._client.labels | {"pod-security.kubernetes.io/enforce": "privileged"}
            self._put(kinds.NAMESPACE, kinds.NAMESPACE.new(name, labels=labels))

    def _put(self, kind: Kind, body: Object) -> None:
        name, namespace = body["metadata"]["name"], body["metadata"].get("namespace") if kind.namespaced else None
        found = self._api.get(kind, name, namespace)
        if found and found["metadata"].get("labels", {}).get(RUN_LABEL) != self._client.run_id:
            if kind == kinds.NAMESPACE:
                return
            raise UsageError(
                f"The launch would replace {kind.name} {name}, which this run did not make. Remove it first."
            )
        if (kind, name, namespace) not in (entries := self._entries()):
            self._save([*entries, (kind, name, namespace)])
        try:
            if found:
                query = {"fieldManager": "dra-conformance", "force": "true"}
                self._api.raw("PATCH", kind.path(namespace, name), body, query, "application/apply-patch+yaml")
            else:
                self._api.raw("POST", kind.path(namespace), body)
        except ApiError as error:
            raise UsageError(f"The cluster refuses the driver's {kind.name} {name}: {error}") from None

    def _kind_of(self, body: Object) -> Kind:
        api_version, name = body["apiVersion"], body["kind"]

        def served() -> Object | None:
            try:
                resources = self._api.request("GET", f"{'/apis' if '/' in api_version else '/api'}/{api_version}")
            except ApiError:
                return None
            return next(
                (found for found in resources["resources"] if found["kind"] == name and "/" not in found["name"]), None
            )

        try:
            # A definition that was made a moment ago takes a moment to be served.
            found = wait_for(name, served, deadline=Deadline.DRIVER_REACTION)
        except WaitTimeout:
            raise UsageError(
                f"The driver's objects include {name} of {api_version}, which the cluster lacks."
            ) from None
        assert found is not None
        return Kind(api_version, name, found["name"], found["namespaced"])

    def _entries(self) -> list[tuple[Kind, str, str | None]]:
        if not self._record.exists():
            return []
        return [(Kind(*kind), name, namespace) for kind, name, namespace in json.loads(self._record.read_text())]

    def _save(self, entries: list[tuple[Kind, str, str | None]]) -> None:
        self._record.write_text(json.dumps([(astuple(kind), name, namespace) for kind, name, namespace in entries]))
