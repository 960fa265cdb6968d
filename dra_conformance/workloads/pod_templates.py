"""The pods that the objects of a launch or a manifest stand for."""

from collections.abc import Iterable, Iterator

from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.workloads.specs import affinity_to

STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
# Those that may be the kubelet plugin, and those that may be its controller or webhook.
ON_NODE = (kinds.DAEMON_SET, kinds.POD)
CONTROLLERS = (kinds.DEPLOYMENT, STATEFUL_SET)
WORKLOADS = (*ON_NODE, *CONTROLLERS, kinds.JOB)


def is_a(body: Object, *wanted: Kind) -> bool:
    return any((body["apiVersion"], body["kind"]) == (kind.api_version, kind.name) for kind in wanted)


def template_of(body: Object) -> Object | None:
    """The part of a workload that has a pod's `metadata` and `spec`. A pod is its own."""
    if not is_a(body, *WORKLOADS):
        return None
    template: Object = body if is_a(body, kinds.POD) else (body.get("spec") or {}).get("template") or {}
    return template if template.get("spec") else None


def any_template_of(body: Object) -> Object | None:
    """Also of a CronJob, a ReplicaSet or a custom resource that is built like them."""
    holders = ((), ("spec", "template"), ("spec", "jobTemplate", "spec", "template"))
    templates = (objects.field(body, path) for path in holders)
    return next((one for one in templates if objects.field(one, ("spec", "containers"))), None)


def specs_in(bodies: Iterable[Object]) -> Iterator[Object]:
    return (template["spec"] for body in bodies if (template := template_of(body)))


def containers_of(spec: Object) -> list[Object]:
    return [*(spec.get("initContainers") or []), *(spec.get("containers") or [])]


def container_statuses(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def mounts_plugins_registry(spec: Object) -> bool:
    paths = ((volume.get("hostPath") or {}).get("path", "") for volume in spec.get("volumes") or [])
    return any("plugins_registry" in path for path in paths)


def host_paths_of(container: Object, spec: Object) -> list[str]:
    mounted = {mount.get("name") for mount in container.get("volumeMounts") or []}
    return [
        one["hostPath"]["path"] for one in spec.get("volumes") or [] if one.get("hostPath") and one["name"] in mounted
    ]


def add_metadata(body: Object, part: str, entries: dict[str, str]) -> None:
    """`part` is labels or annotations."""
    metadata = body["metadata"] = body.get("metadata") or {}
    metadata[part] = (metadata.get(part) or {}) | entries


def node_selector_terms(spec: Object) -> list[Object]:
    """Those of its required node affinity, which is made if it has none."""
    holder = spec
    for name in ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"):
        holder[name] = holder.get(name) or {}
        holder = holder[name]
    terms: list[Object] = holder.get("nodeSelectorTerms") or [{}]
    holder["nodeSelectorTerms"] = terms
    return terms


def keep_to_node(spec: Object, *nodes: str) -> None:
    """Narrow the pod's own affinity, so that it stays off the nodes that were not chosen."""
    terms = node_selector_terms(spec)
    terms[:] = [
        term | {"matchFields": [*(term.get("matchFields") or []), *ours["matchFields"]]}
        for term in terms
        for ours in node_selector_terms({"affinity": affinity_to(nodes)})
    ]
