"""The service account tokens in a pod's volumes. With one for each container, the audit log tells containers apart."""

import copy
from collections.abc import Callable, Iterator

from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads import pod_templates
from node_common.api import SERVICE_ACCOUNT

_LIFETIME_SECONDS = 86_400
_NAMESPACE = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
# What admission would add, once for the whole pod.
_AUTOMOUNTED: Object = {
    "name": "kube-api-access-automounted",
    "projected": {
        "sources": [
            {"serviceAccountToken": {"path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [_NAMESPACE]}},
        ]
    },
}


def tokens_of(container: Object, spec: Object, issuer: Callable[[], str]) -> Iterator[tuple[str, str]]:
    """The volume, and the path in it, of each projected token for the API server that the container can read."""
    for mount, volume in _mounts_of(container, spec):
        for token in _projections(volume):
            # Any audience but the API server's own, which is its issuer, is some other server.
            if _shows(mount, token["path"]) and (not token.get("audience") or token["audience"] == issuer()):
                yield mount["name"], token["path"]


def secrets_of(container: Object, spec: Object) -> Iterator[str]:
    """The name of each Secret whose key `token` the container can read, if it has one."""
    for mount, volume in _mounts_of(container, spec):
        for secret in filter(None, (source.get("secret") for source in [volume, *_sources(volume)])):
            items = secret.get("items") or [{"key": "token", "path": "token"}]
            if any(item["key"] == "token" and _shows(mount, item["path"]) for item in items):
                yield secret.get("secretName") or secret["name"]


def separate(workload: Object, others: list[Object], default_namespace: str) -> None:
    """Each container keeps the files that it would get, from volumes of its own. `others` has its ServiceAccount."""
    spec = (pod_templates.template_of(workload) or {}).get("spec", {})
    containers = pod_templates.containers_of(spec)
    if len(containers) < 2:
        return
    volumes = {volume["name"]: volume for volume in [_AUTOMOUNTED, *(spec.get("volumes") or [])]}
    automounts = _automounts(spec, workload["metadata"].get("namespace"), others, default_namespace)
    copies: dict[str, Object] = {}
    for number, container in enumerate(containers):
        mounts = container["volumeMounts"] = container.get("volumeMounts") or []
        if automounts and all(mount["mountPath"] != str(SERVICE_ACCOUNT) for mount in mounts):
            mounts.append({"name": _AUTOMOUNTED["name"], "mountPath": str(SERVICE_ACCOUNT), "readOnly": True})
        for mount in mounts:
            own = copy.deepcopy(volumes.get(mount["name"], {}))
            if tokens := _projections(own):
                for token in tokens:
                    # The kubelet answers equal requests with one token.
                    token["expirationSeconds"] = _LIFETIME_SECONDS + number
                mount["name"] = own["name"] = f"token-{number}-{list(volumes).index(mount['name'])}"
                copies[own["name"]] = own
    spec["volumes"] = [*(spec.get("volumes") or []), *copies.values()]


def _mounts_of(container: Object, spec: Object) -> list[tuple[Object, Object]]:
    volumes = {volume["name"]: volume for volume in spec.get("volumes") or []}
    return [(mount, volumes.get(mount["name"], {})) for mount in container.get("volumeMounts") or []]


def _shows(mount: Object, path: str) -> bool:
    return not mount.get("subPath") or f"{path}/".startswith(f"{mount['subPath']}/")


def _sources(volume: Object) -> list[Object]:
    return (volume.get("projected") or {}).get("sources") or []


def _projections(volume: Object) -> list[Object]:
    return [token for source in _sources(volume) if (token := source.get("serviceAccountToken"))]


def _automounts(spec: Object, namespace: str | None, others: list[Object], default_namespace: str) -> bool:
    wanted = namespace or default_namespace, spec.get("serviceAccountName") or spec.get("serviceAccount") or "default"
    accounts = [
        one
        for one in others
        if pod_templates.is_a(one, kinds.SERVICE_ACCOUNT)
        and (one["metadata"].get("namespace") or default_namespace, one["metadata"].get("name")) == wanted
    ]
    stated = (one.get("automountServiceAccountToken") for one in [spec, *accounts])
    return next((bool(value) for value in stated if value is not None), True)
