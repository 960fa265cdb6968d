"""Turns what `kubectl get -o yaml` printed into objects that another cluster can take. Others stay as they are."""

from collections.abc import Collection

from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.manifest import name_of

_OF_SERVER = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"),
    *("deletionTimestamp", "deletionGracePeriodSeconds"),
)
# What that cluster gave out, and this one gives out anew.
_ASSIGNED = {
    "Node": ("podCIDR", "podCIDRs", "providerID"),
    "Service": ("clusterIP", "clusterIPs"),
    "Pod": ("priority", "preemptionPolicy", "ephemeralContainers"),
    "Job": ("selector",),
}
_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


def as_new(bodies: list[Object], own_nodes: Collection[str]) -> list[Object]:
    """`own_nodes` have no kubelet. A pod stays on one of those, and is otherwise scheduled anew."""
    pasted = [body for body in bodies if _is_pasted(body)]
    uids = {body["metadata"].get("uid") for body in pasted} - {None}
    # The controller that made it makes it again.
    left_out = [body for body in pasted if any(one.get("controller") for one in _owners_among(uids, body))]
    for pod in (body for body in pasted if body["kind"] == kinds.POD.name and body not in left_out):
        stays = (pod.get("spec") or {}).get("nodeName") in own_nodes
        kept = _name_claims_directly(pod, left_out, stays=stays)
        left_out = [body for body in left_out if body not in kept]
    kept = [body for body in bodies if body not in left_out]
    uids -= {body["metadata"].get("uid") for body in left_out}
    for body in pasted:
        _forget_cluster(body, uids, own_nodes)
    return kept


def _is_pasted(body: Object) -> bool:
    return any(body["metadata"].get(key) for key in ("uid", "resourceVersion", "creationTimestamp"))


def _owners_among(uids: Collection[str], body: Object) -> list[Object]:
    return [owner for owner in body["metadata"].get("ownerReferences") or [] if owner.get("uid") in uids]


def _name_claims_directly(pod: Object, candidates: list[Object], *, stays: bool) -> list[Object]:
    """In place of their templates, from which the controller would make a second claim. Returns those claims."""
    own = [body for body in candidates if _owners_among([pod["metadata"].get("uid")], body)]
    claims = {name_of(body): body for body in own if body["kind"] == kinds.CLAIM.name}
    status = pod.get("status") or {}
    made = {entry["name"]: entry.get("resourceClaimName") for entry in status.get("resourceClaimStatuses") or []}
    entries = [one for one in (pod.get("spec") or {}).get("resourceClaims") or [] if made.get(one["name"]) in claims]
    for entry in entries:
        entry.pop("resourceClaimTemplateName", None)
        entry["resourceClaimName"] = made[entry["name"]]
    # The scheduler makes a new claim for the extended resources of a pod that it places.
    return list(claims.values()) if stays else [claims[entry["resourceClaimName"]] for entry in entries]


def _forget_cluster(body: Object, uids: Collection[str], own_nodes: Collection[str]) -> None:
    kind, metadata, spec = body["kind"], body["metadata"], body.get("spec") or {}
    for key in _OF_SERVER:
        metadata.pop(key, None)
    for key in _ASSIGNED.get(kind, ()):
        spec.pop(key, None)
    for key in _UID_LABELS if kind == kinds.JOB.name else ():
        spec.get("template", {}).get("metadata", {}).get("labels", {}).pop(key, None)
    # The garbage collector would delete an object whose owner is not here.
    metadata["ownerReferences"] = _owners_among(uids, body)
    if kind == kinds.POD.name and spec.get("nodeName") not in own_nodes:
        spec.pop("nodeName", None)
    if kind == kinds.CLAIM.name and (status := body.get("status")):
        status["reservedFor"] = [user for user in status.get("reservedFor") or [] if user.get("uid") in uids]
    elif kind not in (kinds.NODE.name, kinds.POD.name):
        # It is a controller's to write, and a check would take the old one for this cluster's.
        body.pop("status", None)
