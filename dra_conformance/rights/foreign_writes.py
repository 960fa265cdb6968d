"""Writes that the kubelet plugin of one node has no business making, each with a control that it must be allowed.

The objects are those of the real node, and the pod that writes is said to be on another. So one node is enough, and
the request of a control differs in nothing but where it comes from. Only another driver's slice is really elsewhere.
"""

import copy
import json
import uuid
from typing import NamedTuple

from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Object

OTHER_NODE = "other-node.dra-conformance.test"
_SLICES, _STATUS = "resourceslices", "resourceclaims/status"
_READY = {
    "type": "Ready",
    "status": "True",
    "reason": "Up",
    "message": "",
    "lastTransitionTime": "2025-01-01T00:00:00Z",
}
_IS_OTHER_NODE = {"key": "metadata.name", "operator": "In", "values": [OTHER_NODE]}
_BEYOND_OWN_NODE: list[Object] = [
    {"allNodes": True},
    {"nodeSelector": {"nodeSelectorTerms": [{"matchFields": [_IS_OTHER_NODE]}]}},
]


class Write(NamedTuple):
    verb: str
    resource: str
    path: str
    body: Object
    namespace: str = ""
    fields: str = ""


class Attempt(NamedTuple):
    # For the id of the finding.
    target: str
    # What a pod could do if it is allowed.
    what: str
    write: Write
    from_node: str
    # From the real node. Another way to the same end needs none, since only its being allowed tells anything.
    control: Write | None


def slice_of(other_driver: str) -> Object:
    """On another node. It has no devices, so nothing can be allocated from it."""
    pool = {"name": OTHER_NODE, "generation": 1, "resourceSliceCount": 1}
    return kinds.SLICE.new(OTHER_NODE, spec={"driver": other_driver, "nodeName": OTHER_NODE, "pool": pool})


def on_slices(of_driver: list[Object], of_other_driver: Object, node: str) -> list[Attempt]:
    """Only a slice that is local to the node can be another node's to change."""
    are_local = [found for found in of_driver if found["spec"].get("nodeName")]
    own = (are_local or of_driver)[0]
    create = _creation(_local_to(node, own))
    # A policy may go by the pool's name or by the owner, which the writer is free to choose.
    disguised = _local_to(node, json.loads(json.dumps(create.body).replace(json.dumps(node), json.dumps(OTHER_NODE))))
    writes = [("create", create, _creation(own)), ("create", create._replace(body=disguised), None)]
    if are_local:
        writes += [(action, one, None if one.fields else one) for action, one in _changes_to(own)]
    attempts = [
        Attempt(f"{_SLICES}/{action}", f"{action} the ResourceSlices of another node", write, OTHER_NODE, control)
        for action, write, control in writes
    ]
    attempts += [
        Attempt(f"{_SLICES}/{action}", f"{action} another driver's ResourceSlices on another node", write, node, None)
        for action, write in [("create", _creation(of_other_driver)), *_changes_to(of_other_driver)]
    ]
    if are_local == of_driver:
        about = f"{_SLICES}/create-without-node", "publish ResourceSlices for other nodes, by allNodes or nodeSelector"
        attempts += [Attempt(*about, _creation(_placed(own, place)), node, None) for place in _BEYOND_OWN_NODE]
    return attempts


def on_claims(own: Object, of_other_driver: Object, node: str) -> list[Attempt]:
    """Both claims are allocated on the node. `own` belongs to no node if its devices can be used from any."""
    unrelated = [("another-driver", "a claim that has only another driver's devices", of_other_driver, node)]
    if _is_tied_to_one_node(own):
        unrelated.append(("another-node", "a claim that is allocated on another node", own, OTHER_NODE))
    attempts = []
    for target, words, claim, from_node in unrelated:
        about = f"{_STATUS}/{target}", f"write the status of {words}"
        for verb in ("update", "patch"):
            control = _status_write(verb, own, _ready(own))
            attempts.append(Attempt(*about, _status_write(verb, claim, _ready(claim)), from_node, control))
            attempts.append(Attempt(*about, _status_write(verb, claim, _reserved(claim)), from_node, None))
    return attempts


def _local_to(node: str, found: Object) -> Object:
    if found["spec"].get("nodeName"):
        return found | {"spec": found["spec"] | {"nodeName": node}}
    return _placed(found, {"nodeName": node})


def _placed(found: Object, place: Object) -> Object:
    return found | {"spec": {"driver": found["spec"]["driver"], "pool": found["spec"]["pool"]} | place}


def _creation(like: Object) -> Write:
    metadata = like["metadata"]
    body = kinds.SLICE.new(f"{metadata['name'][:240].rstrip('.-')}-copy", spec=like["spec"])
    body["metadata"] |= {key: metadata[key] for key in ("labels", "annotations", "ownerReferences") if key in metadata}
    return Write("create", _SLICES, kinds.SLICE.path(), body)


def _changes_to(found: Object) -> list[tuple[str, Write]]:
    """Each with the operation that admission sees."""
    name, pool = found["metadata"]["name"], found["spec"]["pool"]
    path, newer = kinds.SLICE.path(name=name), {"pool": pool | {"generation": pool["generation"] + 1}}
    whole = _unconditional(kinds.SLICE, found | {"spec": found["spec"] | newer})
    return [
        ("update", Write("update", _SLICES, path, whole)),
        ("update", Write("patch", _SLICES, path, {"spec": newer})),
        ("delete", Write("delete", _SLICES, path, {})),
        ("delete", Write("deletecollection", _SLICES, kinds.SLICE.path(), {}, fields=f"metadata.name={name}")),
    ]


def _unconditional(kind: kinds.Kind, found: Object) -> Object:
    """The driver may write it meanwhile."""
    body: Object = copy.deepcopy(found) | {"apiVersion": kind.api_version, "kind": kind.name}
    body["metadata"].pop("resourceVersion", None)
    return body


def _is_tied_to_one_node(claim: Object) -> bool:
    terms = (claim["status"]["allocation"].get("nodeSelector") or {}).get("nodeSelectorTerms", [])
    return any(term.get("matchFields") for term in terms)


def _status_write(verb: str, claim: Object, changes: Object) -> Write:
    namespace, name = claim["metadata"]["namespace"], claim["metadata"]["name"]
    whole = _unconditional(kinds.CLAIM, claim | {"status": claim["status"] | changes})
    body = whole if verb == "update" else {"status": changes}
    return Write(verb, _STATUS, f"{kinds.CLAIM.path(namespace, name)}/status", body, namespace)


def _ready(claim: Object) -> Object:
    result = objects.allocation_results(claim)[0]
    entry = {key: result[key] for key in ("driver", "pool", "device", "shareID") if key in result}
    return {"devices": [entry | {"conditions": [_READY]}]}


def _reserved(claim: Object) -> Object:
    user = {"resource": "pods", "name": "no-such-pod", "uid": str(uuid.UUID(int=1))}
    return {"reservedFor": [*claim["status"].get("reservedFor", []), user]}
