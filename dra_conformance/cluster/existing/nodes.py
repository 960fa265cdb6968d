"""Which nodes a run keeps to."""

from collections.abc import Sequence

from dra_conformance.cluster import versions
from dra_conformance.cluster.node import node_is_ready
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.kube.kinds import Object
from dra_conformance.text import suggestion

# No check needs more.
_DEFAULT_COUNT = 2
_CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def choose(nodes: Sequence[Object], asked: Sequence[str]) -> list[Object]:
    """The nodes asked for, or else the first untainted ones by name. The control plane's come only as a last resort."""
    by_name = {node["metadata"]["name"]: node for node in nodes}
    for name in asked:
        if name not in by_name:
            raise UsageError(f"--node: the cluster has no node {name!r}.{suggestion(name, by_name)}")
        if why := _unfit(by_name[name]):
            raise HarnessError(f"Node {name} cannot be used: {why}.")
    if len(architectures := {architecture(by_name[name]) for name in asked}) > 1:
        raise UsageError(
            f"--node: the nodes of a run share one image, and these are {' and '.join(sorted(architectures))}."
        )
    if asked:
        return [by_name[name] for name in dict.fromkeys(asked)]
    open_to_all = [node for _, node in sorted(by_name.items()) if not _unfit(node) and not tolerations_for(node)]
    workers = [node for node in open_to_all if _CONTROL_PLANE not in node["metadata"].get("labels", {})]
    if not open_to_all:
        raise HarnessError(
            "The cluster has no Ready, untainted Linux node with a kubelet that is new enough. "
            "Name one with --node: its taints are then tolerated."
        )
    candidates = workers or open_to_all
    return [node for node in candidates if architecture(node) == architecture(candidates[0])][:_DEFAULT_COUNT]


def architecture(node: Object) -> str:
    return str(node["status"]["nodeInfo"]["architecture"])


def tolerations_for(node: Object) -> list[Object]:
    """For the taints that reserve a node. Those that Kubernetes sets on a node in trouble are still heeded."""
    return [
        {"key": taint["key"], "operator": "Exists", "effect": taint["effect"]}
        for taint in node["spec"].get("taints", [])
        if taint["effect"] != "PreferNoSchedule" and not _is_trouble(taint)
    ]


def _is_trouble(taint: Object) -> bool:
    return bool(taint["key"].startswith("node.kubernetes.io/"))


def _unfit(node: Object) -> str | None:
    if not node_is_ready(node):
        return "it is not Ready"
    if node["spec"].get("unschedulable"):
        return "it is cordoned"
    if trouble := next(filter(_is_trouble, node["spec"].get("taints", [])), None):
        return f"it has the taint {trouble['key']}"
    info = node["status"]["nodeInfo"]
    if info["operatingSystem"] != "linux":
        return f"it runs {info['operatingSystem']}"
    try:
        versions.requirements(info["kubeletVersion"])
    except HarnessError:
        return f"its kubelet, {info['kubeletVersion']}, is too old"
    return None
