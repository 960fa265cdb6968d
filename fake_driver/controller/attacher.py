"""Attaches each allocated claim, and undoes that: a finalizer, a ConfigMap, perhaps a label, and a condition."""

from argparse import Namespace
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from fake_driver import device_status
from fake_driver.grants import own_results
from fake_driver.shape import ATTACHED
from node_common.api import RESOURCE_API, NodeApi, NodeApiError, claim_path

FINALIZER = "dra-conformance.test/detach"
CLAIM_LABEL = "dra-conformance.test/claim"
SLICES = f"{RESOURCE_API}/resourceslices"


class Attacher:
    """A sound controller. Each defect overrides one of its methods."""

    # The flags that a defect needs.
    needs: tuple[str, ...] = ()

    def __init__(self, api: NodeApi, flags: Namespace) -> None:
        self.api, self.flags, self.driver = api, flags, flags.name

    def begin(self) -> None:
        if self.flags.publish:
            self.api.request("GET", SLICES)
            with unless(HTTPStatus.CONFLICT):
                self.api.request("POST", SLICES, self.slice({"name": f"{self.driver}-fabric"}))

    def slice(self, metadata: dict[str, str]) -> object:
        pool = {"name": "fabric", "generation": 1, "resourceSliceCount": 1}
        return {"metadata": metadata, "spec": {"driver": self.driver, "allNodes": True, "pool": pool}}

    def orphans(self, uids: Collection[str]) -> list[Any]:
        """At its start: the claims that went while it was down. A finalizer would have kept them."""
        if not self.flags.no_finalizer:
            return []
        found = self.api.request("GET", f"/api/v1/configmaps?labelSelector={CLAIM_LABEL}")["items"]
        owners = ((one["metadata"]["namespace"], one["metadata"]["labels"][CLAIM_LABEL]) for one in found)
        return [{"metadata": {"namespace": namespace, "uid": uid}} for namespace, uid in owners if uid not in uids]

    def takes_up(self, claim: Any) -> bool:
        """Of a claim that is there at its start."""
        return True

    def vanished(self, claim: Any) -> None:
        """A new list lacks a claim whose deletion no watch has told of."""

    def retries(self, error: NodeApiError) -> bool:
        return True

    def watches_again(self) -> bool:
        return True

    def is_wanted(self, claim: Any) -> bool:
        metadata = claim["metadata"]
        is_going = "deletionTimestamp" in metadata and metadata.get("finalizers") == [FINALIZER]
        return bool(own_results(self.driver, claim)) and not is_going

    def is_attached(self, claim: Any) -> bool:
        return device_status.true_since(self.driver, claim, ATTACHED) is not None

    def attach(self, claim: Any) -> None:
        if self.is_attached(claim) or "deletionTimestamp" in claim["metadata"]:
            return
        if not self.flags.no_finalizer and FINALIZER not in finalizers_of(claim):
            self._set_finalizers(claim, [*finalizers_of(claim), FINALIZER])
        self.create_record(claim)
        self.label_node(claim, {f"dra-conformance.test/{claim['metadata']['uid']}": "attached"})
        self.set_condition(claim)

    def detach(self, claim: Any) -> None:
        if self.flags.no_finalizer or FINALIZER in finalizers_of(claim):
            # The record goes last, since it is what tells of an orphan.
            self.label_node(claim, {})
            self.delete_record(claim)
        if FINALIZER in finalizers_of(claim):
            with unless(HTTPStatus.NOT_FOUND):
                self._set_finalizers(claim, [one for one in finalizers_of(claim) if one != FINALIZER])

    def create_record(self, claim: Any) -> None:
        uid = claim["metadata"]["uid"]
        with unless(HTTPStatus.CONFLICT):
            self.api.request("POST", records_of(claim), {"metadata": {"name": uid, "labels": {CLAIM_LABEL: uid}}})

    def delete_record(self, claim: Any) -> None:
        with unless(HTTPStatus.NOT_FOUND):
            self.api.request("DELETE", f"{records_of(claim)}/{claim['metadata']['uid']}")

    def label_node(self, claim: Any, labels: dict[str, str]) -> None:
        if node := self.flags.label_node:
            body = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node, "labels": labels}}
            self.api.request("PATCH", f"/api/v1/nodes/{node}?fieldManager={claim['metadata']['uid']}", body)

    def set_condition(self, claim: Any) -> None:
        device_status.set_true(self.api, self.driver, claim, ATTACHED)

    def _set_finalizers(self, claim: Any, finalizers: list[str]) -> None:
        metadata = claim["metadata"] | {"finalizers": finalizers}
        self.api.request("PUT", claim_path(metadata["namespace"], metadata["name"]), claim | {"metadata": metadata})


def finalizers_of(claim: Any) -> list[str]:
    return list(claim["metadata"].get("finalizers", []))


def records_of(claim: Any) -> str:
    return f"/api/v1/namespaces/{claim['metadata']['namespace']}/configmaps"


@contextmanager
def unless(status: HTTPStatus) -> Iterator[None]:
    """That answer means that the work is done already."""
    try:
        yield
    except NodeApiError as error:
        if error.status != status:
            raise
