"""Turns the definitions in clusters/kind and a cluster's settings into the configuration that kind reads."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from dra_conformance.catalogue.needs import Settings
from dra_conformance.cluster import audit_log, scheduler_config
from dra_conformance.cluster.definitions import read_definition
from dra_conformance.cluster.kind.node_image import path_in_node
from dra_conformance.kube import go_yaml
from dra_conformance.options.values import format_gates

_SCHEDULER_CONFIG, _SCHEDULER_KUBECONFIG = "/etc/scheduler.json", "/etc/kubernetes/scheduler.conf"
_AUDIT_POLICY, _AUDIT_FOLDER = "/etc/audit-policy.yaml", "/var/log/kubernetes"
AUDIT_LOG = f"{_AUDIT_FOLDER}/audit.log"
_SECTIONS = {
    "kube-apiserver": "apiServer",
    "kube-scheduler": "scheduler",
    "kube-controller-manager": "controllerManager",
}


@dataclass(frozen=True)
class KindParts:
    """What all the clusters of a run share."""

    # By component.
    gates: dict[str, dict[str, bool]]
    apis: list[str]
    own_binaries: Collection[str] = ()
    from_recipe: bool = False
    # The user's, by component.
    flags: dict[str, dict[str, str]] = field(default_factory=dict)


def node_files(settings: Settings) -> dict[str, bytes]:
    """What the node image must hold for these settings. An engine may be unable to mount this machine's files."""
    files = {_AUDIT_POLICY: audit_log.policy()}
    if seconds := settings.binding_timeout:
        files[_SCHEDULER_CONFIG] = scheduler_config.with_binding_timeout(seconds, _SCHEDULER_KUBECONFIG)
    return {path: text.encode() for path, text in files.items()}


def render(settings: Settings, parts: KindParts) -> str:
    config = read_definition("kind/one-node.yaml")
    if settings.nodes > 1:
        control_plane, *_, worker = read_definition("kind/several-nodes.yaml")["nodes"]
        config["nodes"] = [control_plane, *(dict(worker) for _ in range(settings.nodes))]
    config["kubeadmConfigPatches"] = [_without_flags(patch, parts.flags) for patch in config["kubeadmConfigPatches"]]
    if parts.from_recipe:
        config["kubeadmConfigPatches"] += read_definition("kind/built-image.yaml")["kubeadmConfigPatches"]
    config["runtimeConfig"] = dict.fromkeys(parts.apis, "true")
    config["kubeadmConfigPatches"] += map(go_yaml.dump, (_kubelet(settings, parts), _control_plane(settings, parts)))
    if flags := parts.flags.get("kubelet"):
        of_workers = {"kind": "JoinConfiguration", "nodeRegistration": {"kubeletExtraArgs": flags}}
        config["kubeadmConfigPatches"].append(go_yaml.dump(of_workers))
    return go_yaml.dump(config)


def _without_flags(patch: str, flags: dict[str, dict[str, str]]) -> str:
    """From 1.36 on, kind adds a later patch's flag to an earlier one's, and does not replace it."""
    fields = go_yaml.load(patch.encode())
    for component, section in _SECTIONS.items():
        for name in flags.get(component, {}):
            fields.get(section, {}).get("extraArgs", {}).pop(name, None)
    return go_yaml.dump(fields)


def _kubelet(settings: Settings, parts: KindParts) -> dict[str, object]:
    # A failed prepare is retried at the next resync: every 2 s with this, every 60 to 90 s without.
    # A device plugin's devices reach the scheduler with the node's status.
    pace = {} if settings.stock_sync else {"syncFrequency": "1s", "nodeStatusUpdateFrequency": "1s"}
    return {"kind": "KubeletConfiguration", "featureGates": parts.gates["kubelet"], **pace}


def _control_plane(settings: Settings, parts: KindParts) -> dict[str, object]:
    patch: dict[str, Any] = {"kind": "ClusterConfiguration"}
    for component, section in _SECTIONS.items():
        patch[section] = {"extraArgs": {"feature-gates": format_gates(parts.gates[component])}}
        if component in parts.own_binaries:
            _mount(patch[section], "own-build", path_in_node(component), f"/usr/local/bin/{component}")
    patch["apiServer"]["extraArgs"] |= audit_log.api_server_flags(_AUDIT_POLICY, AUDIT_LOG)
    _mount(patch["apiServer"], "audit-policy", _AUDIT_POLICY, _AUDIT_POLICY)
    folder = {"hostPath": _AUDIT_FOLDER, "mountPath": _AUDIT_FOLDER, "pathType": "DirectoryOrCreate"}
    patch["apiServer"]["extraVolumes"].append({"name": "audit-log"} | folder)
    for component, section in _SECTIONS.items():
        patch[section]["extraArgs"] |= parts.flags.get(component, {})
    # It would replace the one that kind makes of `runtimeConfig`.
    if theirs := patch["apiServer"]["extraArgs"].get("runtime-config"):
        patch["apiServer"]["extraArgs"]["runtime-config"] = ",".join([*(f"{api}=true" for api in parts.apis), theirs])
    if settings.binding_timeout:
        patch["scheduler"]["extraArgs"]["config"] = _SCHEDULER_CONFIG
        _mount(patch["scheduler"], "config", _SCHEDULER_CONFIG, _SCHEDULER_CONFIG)
    if settings.pod_gc_threshold is not None:
        patch["controllerManager"]["extraArgs"]["terminated-pod-gc-threshold"] = str(settings.pod_gc_threshold)
    return patch


def _mount(section: dict[str, Any], name: str, on_node: str, in_pod: str) -> None:
    volume = {"name": name, "hostPath": on_node, "mountPath": in_pod, "pathType": "File", "readOnly": True}
    section.setdefault("extraVolumes", []).append(volume)
