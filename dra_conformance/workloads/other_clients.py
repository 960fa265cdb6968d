"""What clients other than the kubelet and the harness do to a check's objects."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting import journal
from dra_conformance.waiting.waits import harness_duty, wait_for
from dra_conformance.workloads.claim import Claim
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.rights import with_optional_right

_GROUP = "resource.k8s.io"
_RBAC = "rbac.authorization.k8s.io"
_NODE_OF_THE_POD = "Impersonate-Extra-authentication.kubernetes.io%2Fnode-name"


@contextmanager
def claim_names_dropped(api: Api, pod: Pod) -> Iterator[None]:
    """Within the block, the pod's status is as a client built before DRA leaves it. Afterwards it is whole again."""

    def write(names: object) -> None:
        api.patch(kinds.POD, pod.name, pod.namespace, {"status": {"resourceClaimStatuses": names}}, "status")

    names = pod.status()["resourceClaimStatuses"]
    journal.note("faults", f"Drop the claims' names from the status of {pod}")
    with with_optional_right("patch pods/status"):
        write(None)
    try:
        yield
    finally:
        try:
            write(names)
        except ApiError as error:
            if error.status != 404:
                raise
        pod.force_sync()


class DriverAccount:
    """A node plugin's service account. At first it has what sufficed to write a claim's status before 1.36."""

    def __init__(self, api: Api, namespace: str, create: Callable[..., Object]) -> None:
        """`create` makes an object that goes with the check."""
        self._api, self._namespace, self._create = api, namespace, create
        self._user = f"system:serviceaccount:{namespace}:driver"
        self._grant("status", "patch")

    def allow_own_node(self, driver: str) -> None:
        self._grant("driver", "associated-node:patch", driver)

    def write_device_status(self, claim: Claim, *, from_node: str) -> str | None:
        """Mark the claim's devices Ready, as a pod on that node. Returns the refusal, if there is one."""
        ready = {"type": "Ready", "status": "True", "reason": "Up", "lastTransitionTime": "2025-01-01T00:00:00Z"}
        entries = [
            {key: result[key] for key in ("driver", "pool", "device")} | {"conditions": [ready | {"message": ""}]}
            for result in objects.allocation_results(claim.object() or {})
        ]
        path = f"{kinds.CLAIM.path(claim.namespace, claim.name)}/status"
        try:
            self._as_account("PATCH", path, {"status": {"devices": entries}}, {_NODE_OF_THE_POD: from_node})
        except ApiError as error:
            if error.status != 422:
                raise
            return str(error)
        return None

    def _grant(self, subresource: str, verb: str, name: str = "") -> None:
        rule = {"apiGroups": [_GROUP], "resources": [f"resourceclaims/{subresource}"], "verbs": [verb]}
        asked = {"group": _GROUP, "resource": "resourceclaims", "subresource": subresource, "verb": verb, "name": name}
        review = {"spec": {"resourceAttributes": asked | {"namespace": self._namespace}}}
        with with_optional_right("grant rights to a service account and impersonate it"):
            role = self._create(kinds.CLUSTER_ROLE, rules=[rule | {"resourceNames": [name] if name else []}])
            self._create(
                kinds.CLUSTER_ROLE_BINDING,
                roleRef={"apiGroup": _RBAC, "kind": "ClusterRole", "name": role["metadata"]["name"]},
                subjects=[{"apiGroup": _RBAC, "kind": "User", "name": self._user}],
            )
            with harness_duty():
                wait_for(
                    f"the grant of {verb} to take effect",
                    lambda: self._as_account("POST", kinds.ACCESS_REVIEWS, review, {})["status"]["allowed"],
                )

    def _as_account(self, method: str, path: str, body: Object, headers: dict[str, str]) -> Object:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = headers | {"Impersonate-User": self._user}
        reply: Object = json.loads(self._api.raw(method, path, body, content_type=content_type, headers=headers))
        return reply
