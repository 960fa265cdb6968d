"""The objects that a run installs for the driver, with a record so that any of its processes can remove them."""

import json
from collections.abc import Callable
from dataclasses import astuple
from typing import NamedTuple

from dra_conformance.cluster.handle import RUN_LABEL
from dra_conformance.driver.launch import webhooks
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.discovery import ServedKinds
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads import pod_templates
from dra_conformance.workloads.admission import once_webhooks_answer

# The rest comes in place of None. A webhook comes after the pods that serve it, and so is removed before them.
_ORDER = (
    *("Namespace", "CustomResourceDefinition", "ServiceAccount", "ClusterRole", "Role", None),
    *(kind.name for kind in (*pod_templates.WORKLOADS, *webhooks.CONFIGURATIONS)),
)


class InstalledObject(NamedTuple):
    kind: Kind
    name: str
    namespace: str | None


class InstalledObjects:
    def __init__(self, client: NodeClient) -> None:
        self._client, self._api = client, client.api
        self._record = client.cluster.folder.path / f"driver-objects-{client.run_id}.json"
        self._served = ServedKinds(self._api)

    def apply(self, objects: list[Object], default_namespace: str) -> None:
        for body in in_order(objects):
            kind = self._wait_for_kind(body)
            if "name" not in body["metadata"]:
                raise UsageError(f"A {kind.name} of the launch lacks metadata.name.")
            is_new = self.record(kind, body, default_namespace) is None
            if is_new or kind != kinds.NAMESPACE:
                self._put(kind, body, is_new=is_new)

    def record(self, kind: Kind, body: Object, default_namespace: str) -> Object | None:
        """Mark the body as the run's, for whoever makes the object next. Returns the object if it is there already."""
        metadata = body["metadata"]
        self.mark(body)
        if kind.namespaced:
            metadata["namespace"] = metadata.get("namespace") or default_namespace
            self.ensure_namespace(metadata["namespace"])
        if "name" not in metadata:
            return None
        entry = InstalledObject(kind, metadata["name"], metadata["namespace"] if kind.namespaced else None)
        found = self._settled_namespace(entry.name) if kind == kinds.NAMESPACE else self._api.get(*entry)
        if found and not self.is_ours(found):
            if kind == kinds.NAMESPACE:
                return found
            raise UsageError(
                f"The launch would replace {kind.name} {entry.name}, which this run did not make. Remove it first."
            )
        self._add(entry)
        return found

    def adopt(self, entry: InstalledObject) -> None:
        """Of an object that Helm has made for the run without showing it first."""
        if (found := self._api.get(*entry)) and not self.is_ours(found):
            marks: Object = {"metadata": {"ownerReferences": found["metadata"].get("ownerReferences")}}
            self.mark(marks)
            self._api.patch(*entry, marks)
            self._add(entry)

    def mark(self, body: Object) -> None:
        pod_templates.add_metadata(body, "labels", self._client.labels)
        # With an owner, the garbage collector also removes what a killed run has installed, of whatever kind.
        if (owner := self._client.cluster.owner_of_run()) and body.get("kind") != kinds.NAMESPACE.name:
            others = [one for one in body["metadata"].get("ownerReferences") or [] if one != owner]
            body["metadata"]["ownerReferences"] = [*others, owner]

    def is_ours(self, found: Object) -> bool:
        return bool(found["metadata"].get("labels", {}).get(RUN_LABEL) == self._client.run_id)

    def entries(self, *of_kinds: Kind) -> list[InstalledObject]:
        saved = json.loads(self._record.read_text()) if self._record.exists() else []
        entries = (InstalledObject(Kind(*kind), name, namespace) for kind, name, namespace in saved)
        return [entry for entry in entries if entry.kind in of_kinds or not of_kinds]

    def present(self, *of_kinds: Kind) -> list[Object]:
        return [found for entry in self.entries(*of_kinds) if (found := self._api.get(*entry))]

    def remove(self, chosen: Callable[[InstalledObject], bool] = lambda _: True) -> None:
        """Newest first."""
        entries = self.entries()
        for entry in filter(chosen, reversed(entries)):
            self._api.delete(*entry)
        self._save([entry for entry in entries if not chosen(entry)])

    def ensure_namespace(self, name: str) -> None:
        if self._settled_namespace(name) is None:
            labels = {"pod-security.kubernetes.io/enforce": "privileged"}
            self.apply([kinds.NAMESPACE.new(name, labels=labels)], "")

    def kind_of(self, body: Object) -> Kind | None:
        """None if the cluster does not serve it."""
        return self._served.find(body["apiVersion"], body["kind"])

    def _settled_namespace(self, name: str) -> Object | None:
        # The namespace of the run before may still be on its way out.
        return wait_for(
            f"namespace {name}",
            lambda: self._api.get(kinds.NAMESPACE, name),
            lambda found: not found or "deletionTimestamp" not in found["metadata"],
        )

    def _put(self, kind: Kind, body: Object, *, is_new: bool) -> None:
        name, namespace = body["metadata"]["name"], body["metadata"].get("namespace")

        def put() -> bytes:
            if is_new:
                return self._api.raw("POST", kind.path(namespace), body)
            query = {"fieldManager": "dra-conformance", "force": "true"}
            return self._api.raw("PATCH", kind.path(namespace, name), body, query, "application/apply-patch+yaml")

        try:
            # The driver stays for the checks that follow.
            with self._api.telling_of_creations(None):
                once_webhooks_answer(put)
        except ApiError as error:
            raise UsageError(f"The cluster refuses the driver's {kind.name} {name}: {error}") from None

    def _wait_for_kind(self, body: Object) -> Kind:
        try:
            # A definition that was made a moment ago takes a moment to be served.
            found = wait_for(body["kind"], lambda: self.kind_of(body), deadline=Deadline.DRIVER_REACTION)
        except WaitTimeout:
            raise UsageError(
                f"The driver's objects include {body['kind']} of {body['apiVersion']}, which the cluster lacks."
            ) from None
        assert found is not None
        return found

    def _add(self, entry: InstalledObject) -> None:
        if entry not in (entries := self.entries()):
            self._save([*entries, entry])

    def _save(self, entries: list[InstalledObject]) -> None:
        self._record.write_text(json.dumps([(astuple(kind), name, namespace) for kind, name, namespace in entries]))


def in_order(objects: list[Object]) -> list[Object]:
    return sorted(objects, key=lambda body: _ORDER.index(body["kind"] if body["kind"] in _ORDER else None))
