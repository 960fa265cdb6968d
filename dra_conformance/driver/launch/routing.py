"""Points a pod's in-cluster configuration at the API proxy."""

from dra_conformance.kube.kinds import Object
from node_agent.protocol import ApiRoute
from node_common.api import SERVICE_ACCOUNT

_AUTHORITY = "dra-conformance.test/api-proxy-authority"
_VOLUME = "dra-conformance-api-proxy"


def route_through(route: ApiRoute, pod: Object) -> None:
    """The pod keeps its own service account. Admission adds no token where a container has mounted one."""
    metadata, spec = pod["metadata"], pod["spec"]
    metadata["annotations"] = (metadata.get("annotations") or {}) | {_AUTHORITY: route.authority}
    fields = {"ca.crt": f"metadata.annotations['{_AUTHORITY}']", "namespace": "metadata.namespace"}
    items = [{"path": path, "fieldRef": {"fieldPath": field}} for path, field in fields.items()]
    sources = [{"serviceAccountToken": {"path": "token"}}, {"downwardAPI": {"items": items}}]
    spec["volumes"] = [*(spec.get("volumes") or []), {"name": _VOLUME, "projected": {"sources": sources}}]
    variables = {"KUBERNETES_SERVICE_HOST": route.host, "KUBERNETES_SERVICE_PORT": str(route.port)}
    for container in spec.get("containers") or []:
        env = [entry for entry in container.get("env") or [] if entry["name"] not in variables]
        container["env"] = [{"name": name, "value": value} for name, value in variables.items()] + env
        mounts = [one for one in container.get("volumeMounts") or [] if one["mountPath"] != str(SERVICE_ACCOUNT)]
        container["volumeMounts"] = [*mounts, {"name": _VOLUME, "mountPath": str(SERVICE_ACCOUNT), "readOnly": True}]
