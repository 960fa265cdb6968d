"""The objects of a demo in one form: without nulls, in resource.k8s.io/v1, and of a shape that is safe to walk."""

from collections.abc import Iterator
from typing import Any

import msgspec

from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads.pod_templates import containers_of

KIND_OF_REFERENCE = {"resourceClaimName": kinds.CLAIM.name, "resourceClaimTemplateName": kinds.CLAIM_TEMPLATE.name}
_TO_TEMPLATE = {
    "Pod": (),
    "CronJob": ("spec", "jobTemplate", "spec", "template"),
    **dict.fromkeys(
        ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job"), ("spec", "template")
    ),
}
_WORKLOAD_GROUPS = ("", "apps", "batch")
_DRA_GROUP = "resource.k8s.io"
_DRA_VERSIONS = ("v1", "v1beta2", "v1beta1")
_WITHOUT_DOMAIN = ("", "apps", "autoscaling", "batch", "policy")


class Malformed(ValueError):
    """Kubernetes would refuse the object too."""


class _Part(msgspec.Struct, rename="camel"):
    """Only the fields that are read here. The API server judges the rest."""


class _Named(_Part):
    name: str


class _Metadata(_Part):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Use(_Named):
    request: str = ""


class _Resources(_Part):
    claims: list[_Use] = []
    limits: Object = {}
    requests: Object = {}


class _Variable(_Named):
    value_from: Object = {}


class _Mount(_Named):
    mount_path: str


class _Container(_Named):
    image: str = ""
    command: list[str] = []
    args: list[str] = []
    env: list[_Variable] = []
    resources: _Resources | None = None
    volume_mounts: list[_Mount] = []
    security_context: Object = {}


class _PodClaim(_Named):
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class _Volume(_Named):
    config_map: Object = {}


class _Term(_Part):
    match_fields: list[Object] = []


class _NodeSelector(_Part):
    node_selector_terms: list[_Term] = []


class _NodeAffinity(_Part):
    required_during_scheduling_ignored_during_execution: _NodeSelector | None = None


class _Affinity(_Part):
    node_affinity: _NodeAffinity | None = None


class _PodSpec(_Part):
    containers: list[_Container]
    init_containers: list[_Container] = []
    resource_claims: list[_PodClaim] = []
    volumes: list[_Volume] = []
    tolerations: list[Object] = []
    security_context: Object = {}
    affinity: _Affinity | None = None


class _PodTemplate(_Part):
    spec: _PodSpec
    metadata: _Metadata | None = None


class _Exactly(_Part):
    device_class_name: str
    selectors: list[Object] = []
    tolerations: list[Object] = []


class _Subrequest(_Exactly, kw_only=True):
    name: str


class _Request(_Named):
    exactly: _Exactly | None = None
    first_available: list[_Subrequest] = []

    def __post_init__(self) -> None:
        if not (self.exactly or self.first_available):
            raise ValueError("A request needs `exactly` or `firstAvailable`")


class _Opaque(_Part):
    driver: str
    parameters: Object


class _Config(_Part):
    opaque: _Opaque
    requests: list[str] = []


class _Devices(_Part):
    requests: list[_Request]
    config: list[_Config] = []


class _ClaimSpec(_Part):
    devices: _Devices


class _Claim(_Part):
    spec: _ClaimSpec
    metadata: _Metadata | None = None


class _ClaimTemplate(_Part):
    spec: _Claim


class _ClassSpec(_Part):
    selectors: list[Object] = []
    config: list[_Config] = []


class _DeviceClass(_Part):
    spec: _ClassSpec


class _AnyObject(_Part):
    api_version: str
    metadata: _Metadata


_DRA_SHAPES: dict[str, type[_Part]] = {
    kinds.CLAIM.name: _Claim,
    kinds.CLAIM_TEMPLATE.name: _ClaimTemplate,
    kinds.DEVICE_CLASS.name: _DeviceClass,
}
DRA_KINDS = tuple(_DRA_SHAPES)


def normalized(written: Object) -> Object:
    body: Object = _without_nulls(written)
    _require_shape(body, _AnyObject)
    if not name_of(body):
        raise Malformed("it has no metadata.name")
    if body["kind"] in DRA_KINDS:
        group, _, version = body["apiVersion"].partition("/")
        if group != _DRA_GROUP or version not in _DRA_VERSIONS:
            raise Malformed(f"Kubernetes no longer serves {body['apiVersion']}")
        if version == "v1beta1":
            _move_into_exactly(body)
        body["apiVersion"] = kinds.CLAIM.api_version
        _require_shape(body, _DRA_SHAPES[body["kind"]])
    elif is_workload(body):
        _require_shape(pod_template(body), _PodTemplate)
    return body


def name_of(body: Object) -> str:
    metadata = body.get("metadata")
    fields = metadata if isinstance(metadata, dict) else {}
    return str(fields.get("name") or str(fields.get("generateName") or "").rstrip("-"))


def is_workload(body: Object) -> bool:
    return body["kind"] in _TO_TEMPLATE and _group_of(body) in _WORKLOAD_GROUPS


def is_custom(body: Object) -> bool:
    return _group_of(body) not in _WITHOUT_DOMAIN and not _group_of(body).endswith(".k8s.io")


def pod_template(workload: Object) -> Object:
    found: Object = _at(workload, *_TO_TEMPLATE[workload["kind"]])
    return found


def replicas(workload: Object) -> int:
    """How many of its pods run at once on a node."""
    spec = _at(workload, "spec", "jobTemplate", "spec") or workload["spec"]
    counts = [spec.get("replicas", spec.get("parallelism", 1)), spec.get("completions")]
    # One that is scaled to nothing is there to be scaled up.
    return max(1, min((count for count in counts if isinstance(count, int)), default=1))


def claim_spec(body: Object) -> Object:
    """Of a ResourceClaim or of a ResourceClaimTemplate."""
    found: Object = _at(body, "spec", "spec") if body["kind"] == kinds.CLAIM_TEMPLATE.name else _at(body, "spec")
    return found


def named_requests(requests: list[Object]) -> Iterator[tuple[str, Object]]:
    """Each `exactly` and each subrequest, under the name that an allocation's result would have."""
    for request in requests:
        subrequests = [(f"{request['name']}/{one['name']}", one) for one in request.get("firstAvailable") or []]
        yield from subrequests or [(request["name"], request["exactly"])]


def is_extended_resource(name: str) -> bool:
    return "/" in name


def extended_resources(workload: Object) -> set[str]:
    containers = containers_of(pod_template(workload)["spec"])
    amounts = (_at(one, "resources", part) or {} for one in containers for part in ("limits", "requests"))
    return {name for found in amounts for name in found if is_extended_resource(name)}


def asks_for_devices(value: object) -> bool:
    """Whether a pod anywhere within it has a claim or an extended resource, however ill it is written."""
    if isinstance(value, list):
        return any(map(asks_for_devices, value))
    if not isinstance(value, dict):
        return False
    amounts = (_at(value, "resources", part) for part in ("limits", "requests"))
    names = (name for found in amounts if isinstance(found, dict) for name in found)
    is_in_container = "image" in value and any(map(is_extended_resource, names))
    has_claims = isinstance(claims := value.get("resourceClaims") or _at(value, "resources", "claims"), list) and claims
    return bool(has_claims or is_in_container) or any(map(asks_for_devices, value.values()))


def _group_of(body: Object) -> str:
    return str(body.get("apiVersion", "")).rpartition("/")[0]


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _without_nulls(value: Any) -> Any:
    """Opaque parameters are the driver's to read, nulls and all."""
    if isinstance(value, list):
        return [_without_nulls(item) for item in value if item is not None]
    if not isinstance(value, dict):
        return value
    kept = {key: inner for key, inner in value.items() if inner is not None}
    return {key: inner if key == "parameters" else _without_nulls(inner) for key, inner in kept.items()}


def _move_into_exactly(body: Object) -> None:
    """All that v1beta1 has otherwise than v1."""
    requests = _at(claim_spec(body), "devices", "requests")
    for request in requests if isinstance(requests, list) else ():
        if isinstance(request, dict) and "firstAvailable" not in request:
            request["exactly"] = {key: request.pop(key) for key in list(request) if key != "name"}


def _require_shape(value: object, shape: type[_Part]) -> None:
    try:
        msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise Malformed(str(error).replace("`$.", "`")) from None
