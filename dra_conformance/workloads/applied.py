"""What a check gets back for a manifest."""

from collections.abc import Callable
from typing import Any

from dra_conformance.arguments import checks_arguments
from dra_conformance.cluster.base import Cluster
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.text import shown
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import Signal, wait_for
from dra_conformance.workloads.claim import Claim
from dra_conformance.workloads.pod import Pod


@checks_arguments
class AppliedObject:
    """It never touches another object that has come to have its name."""

    def __init__(self, cluster: Cluster, kind: Kind, created: Object, written_name: str, warnings: list[str]) -> None:
        self._api, self.kind, self.created, self.written_name = cluster.api, kind, created, written_name
        self.warnings = warnings
        self.name: str = created["metadata"]["name"]
        self.namespace: str | None = created["metadata"].get("namespace")
        self.uid: str = created["metadata"]["uid"]
        # Those that the check has put on it, and that no controller may ever lift.
        self.finalizers: set[str] = set()

    def __repr__(self) -> str:
        return f"{self.kind.name} {self.name}"

    def object(self) -> Object | None:
        found = self._api.get(self.kind, self.name, self.namespace)
        return found if found and found["metadata"]["uid"] == self.uid else None

    def field(self, *path: str | int) -> Any:
        """None if it is not there."""
        return objects.field(self.object(), path)

    def patch(self, changes: Object) -> None:
        """A JSON merge patch, in which None removes a field. `status` goes to its subresource."""
        journal.note("faults", f"Change {self}")
        self.finalizers.update((changes.get("metadata") or {}).get("finalizers") or [])
        if rest := {key: value for key, value in changes.items() if key != "status"}:
            self._patch(rest)
        if "status" in changes:
            self._patch({"status": changes["status"]}, "status")

    def delete(self) -> None:
        journal.note("faults", f"Delete {self}")
        self.delete_quietly()

    def delete_quietly(self) -> None:
        try:
            self._api.delete(self.kind, self.name, self.namespace, preconditions={"uid": self.uid})
        except ApiError as error:
            if error.status != 409:
                raise

    def wait_for(
        self,
        *path: str | int,
        accept: Callable[[Any], Any] = bool,
        deadline: Deadline | None = None,
        before: Signal | None = None,
    ) -> Any:
        """Until `accept` agrees with the field, which is returned."""
        __tracebackhide__ = True
        name = ".".join(map(str, path))

        def describe(found: Object | None) -> str:
            return f"{name}: {shown(objects.field(found, path))}" if found else f"{self} is gone"

        found = wait_for(
            f"{name} of {self}",
            self.object,
            lambda found: found and accept(objects.field(found, path)),
            deadline,
            describe=describe,
            before=before,
        )
        return objects.field(found, path)

    def wait_until_gone(self) -> None:
        wait_for(
            f"{self} to be gone",
            self.object,
            lambda found: found is None,
            describe=objects.describe_deletion,
            however_brief=True,
        )

    def _patch(self, changes: Object, subresource: str = "") -> None:
        # A UID cannot be changed, so the server refuses the patch for any other object.
        metadata = (changes.get("metadata") or {}) | {"uid": self.uid}
        self._api.patch(
            self.kind, self.name, self.namespace, changes | {"metadata": metadata}, subresource, strict=True
        )


@checks_arguments
class Applied:
    """A name is that in the manifest, or its `generateName`. It can be left out where a kind has one object."""

    def __init__(self, cluster: Cluster, made: list[AppliedObject]) -> None:
        self._cluster, self.objects = cluster, made
        self.pods = [Pod(cluster, one.created) for one in made if one.kind == kinds.POD]

    def get(self, kind: str, name: str | None = None) -> AppliedObject:
        of_kind = [one for one in self.objects if one.kind.name == kind]
        found = [one for one in of_kind if name in (None, one.written_name, one.name)]
        if len(found) != 1:
            wanted = kind if name is None else f"{kind} {name}"
            raise ValueError(f"The manifest has {len(found)} of {wanted}. It made: {shown(of_kind or self.objects)}")
        return found[0]

    def pod(self, name: str | None = None) -> Pod:
        uid = self.get(kinds.POD.name, name).uid
        return next(pod for pod in self.pods if pod.uid == uid)

    def claim(self, name: str | None = None) -> Claim:
        found = self.get(kinds.CLAIM.name, name)
        return Claim(self._cluster.api, str(found.namespace), found.name)

    def pods_labelled(self, selector: str) -> list[Pod]:
        """Those that exist now, such as a Deployment's. The selector is as for `kubectl get -l`."""
        namespaces = dict.fromkeys(one.namespace for one in self.objects if one.kind.namespaced)
        found = (pod for one in namespaces for pod in self._cluster.api.all(kinds.POD, one, labels=selector))
        return [Pod(self._cluster, pod) for pod in found]
