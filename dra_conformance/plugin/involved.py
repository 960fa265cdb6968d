"""The objects that a check's outcome rests on, and none of other checks or other people."""

from contextlib import suppress

from dra_conformance.catalogue.needs import Feature
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.plugin.context import CheckContext
from dra_conformance.workloads.pod_templates import containers_of

_IMPLICIT_RESOURCE = "deviceclass.resource.kubernetes.io/"
# What scheduling rests on. The rest of a Node tells of its owner's network and images.
_OF_NODE = {
    "metadata": ("name", "uid", "labels"),
    "spec": ("taints", "unschedulable"),
    "status": ("capacity", "allocatable", "conditions", "declaredFeatures"),
}


def in_namespaces(context: CheckContext) -> list[Object]:
    workloads = context.workloads
    listed = (kinds.POD, kinds.CLAIM, kinds.CLAIM_TEMPLATE)
    found = [one for namespace in workloads.namespaces for kind in listed for one in _all(context, kind, namespace)]
    applied = (one.object() for one in workloads.applier.made if one.kind.namespaced)
    return _tidied([*found, *filter(None, applied)])


def cluster_wide(context: CheckContext) -> list[Object]:
    made = [one for one in context.workloads.made_elsewhere() if "namespace" not in one["metadata"]]
    users = in_namespaces(context)
    drivers = {driver.name for driver in (*context.drivers.started, context.subject) if driver}
    drivers |= {one["spec"]["driver"] for one in made if one["kind"] == kinds.SLICE.name}
    drivers |= {result["driver"] for one in users for result in objects.allocation_results(one)}
    nodes = filter(None, (context.cluster.api.get(kinds.NODE, node.name) for node in context.cluster.nodes))
    names = {name for one in users for name in _names_asked_for(one)}
    classes = [one for one in _all(context, kinds.DEVICE_CLASS) if names & _names_of_class(one)]
    rules_api = context.cluster.handle.features.get(Feature.TAINT_RULES)
    rules = _all(context, kinds.taint_rule_kind(rules_api)) if rules_api else []
    rules = [one for one in rules if objects.field(one, ("spec", "deviceSelector", "driver")) in (None, *drivers)]
    slices = [one for name in sorted(drivers) for one in _all(context, kinds.SLICE, fields=f"spec.driver={name}")]
    # The last are the last to be cut.
    return _tidied([*slices, *made, *classes, *rules, *nodes])


def _all(context: CheckContext, kind: Kind, namespace: str | None = None, fields: str = "") -> list[Object]:
    """On an existing cluster, the user may lack the right to list a kind."""
    with suppress(ApiError):
        found = context.cluster.api.all(kind, namespace, fields=fields)
        return [{"apiVersion": kind.api_version, "kind": kind.name} | item for item in found]
    return []


def _names_asked_for(user: Object) -> set[str]:
    """Of DeviceClasses and of extended resources."""
    spec = objects.field(user, ("spec", "spec")) or user.get("spec") or {}
    if user["kind"] == kinds.POD.name:
        return {name for one in containers_of(spec) for name in objects.field(one, ("resources", "limits")) or {}}
    requests = objects.field(spec, ("devices", "requests")) or []
    parts = (part for request in requests for part in request.get("firstAvailable") or [request.get("exactly", {})])
    return {part.get("deviceClassName") for part in parts} - {None}


def _names_of_class(device_class: Object) -> set[str]:
    name = device_class["metadata"]["name"]
    return {name, _IMPLICIT_RESOURCE + name, device_class["spec"].get("extendedResourceName")}


def _tidied(found: list[Object]) -> list[Object]:
    tidy = {one["metadata"]["uid"]: one for one in found}
    for one in tidy.values():
        one["metadata"].pop("managedFields", None)
        if one["kind"] == kinds.NODE.name:
            for part, names in _OF_NODE.items():
                one[part] = {name: value for name, value in one.get(part, {}).items() if name in names}
        elif one["kind"] == "Secret":
            one["data"] = dict.fromkeys(one.get("data", {}), "")
            one["metadata"].pop("annotations", None)
    return list(tidy.values())
