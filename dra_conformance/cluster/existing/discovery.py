"""What a live cluster has. It only reads, and writes with dryRun."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster import versions
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.metrics import samples

_STOCK_SYNC = "1m0s"
_OF_THE_KUBELET = (
    *(Feature.DEVICE_HEALTH, Feature.HEALTH_TIMEOUT, Feature.HEALTH_MESSAGE, Feature.HEALTH_V1),
    *(Feature.EXTENDED_RESOURCES, Feature.POD_RESOURCES, Feature.OPTIONAL_NODE_OPERATIONS),
)
_PROBE = "probe.dra-conformance.test"

# Empty if the component's gates cannot be read.
Gates = Mapping[str, bool]


@dataclass(frozen=True)
class Findings:
    features: dict[Feature, str | None]
    # The API server's, as far as features rest on them.
    gates: dict[str, bool]
    # Features that may be on, but are not taken to be.
    unknown: list[Feature]
    stock_sync: bool


def discover(api: Api, version: str, oldest_kubelet: str, nodes: Sequence[str]) -> Findings:
    proxies = [f"{kinds.NODE.path(name=node)}/proxy" for node in nodes]
    server = parse_gates(_read(api, "/metrics"))
    kubelets = [parse_gates(_read(api, f"{proxy}/metrics")) for proxy in proxies]
    needed = versions.requirements(version)
    device = _device_as_stored(api, nodes[0])
    rules_api = next(iter(taint_rule_apis(api)), None)
    seen = {
        Feature.DEVICE_TAINTS: "taints" in device,
        Feature.TAINT_RULES: "taints" in device and rules_api is not None,
        Feature.CONSUMABLE_CAPACITY: "allowMultipleAllocations" in device,
    }
    found: dict[Feature, bool | None] = {}
    for feature, requirement in needed.items():
        # Some features need the kubelet. For the rest its gates stand in where the API server's cannot be read.
        in_charge = [*(kubelets if feature in _OF_THE_KUBELET else []), server or kubelets[0]]
        found[feature] = seen[feature] if feature in seen else all_on(requirement.gates, in_charge)
        if feature in _OF_THE_KUBELET and feature not in versions.requirements(oldest_kubelet):
            found[feature] = False
    configs = [json.loads(_read(api, f"{proxy}/configz") or "{}").get("kubeletconfig", {}) for proxy in proxies]
    return Findings(
        features={
            feature: rules_api if feature == Feature.TAINT_RULES else None for feature in found if found[feature]
        },
        gates={gate: server[gate] for requirement in needed.values() for gate in requirement.gates if gate in server},
        unknown=[feature for feature in found if found[feature] is None],
        stock_sync=all(config.get("syncFrequency") == _STOCK_SYNC for config in configs),
    )


def parse_gates(metrics: str) -> dict[str, bool]:
    gates = samples(metrics, "kubernetes_feature_enabled")
    return {labels["name"]: value == 1 for labels, value in gates if "name" in labels}


def all_on(gates: Sequence[str], components: Sequence[Gates]) -> bool | None:
    """None if that cannot be told. A gate that a component no longer lists has graduated, and is on for good."""
    if any(component.get(gate) is False for component in components for gate in gates):
        return False
    return True if all(components) or not gates else None


def _read(api: Api, path: str) -> str:
    try:
        return api.raw("GET", path).decode(errors="replace")
    except ApiError:
        return ""


def _device_as_stored(api: Api, node: str) -> Object:
    """The API server drops the fields of features that are off."""
    device = {"name": "probe", "taints": [{"key": _PROBE, "effect": "NoSchedule"}], "allowMultipleAllocations": True}
    pool = {"name": _PROBE, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": _PROBE, "nodeName": node, "pool": pool, "devices": [device]}
    stored: Object = api.create(kinds.SLICE, kinds.SLICE.new(_PROBE, spec=spec), dry_run=True)["spec"]["devices"][0]
    return stored


def taint_rule_apis(api: Api) -> list[str]:
    served = [version["groupVersion"] for version in api.request("GET", "/apis/resource.k8s.io")["versions"]]
    return [
        version
        for version in served
        if any(found["name"] == "devicetaintrules" for found in api.request("GET", f"/apis/{version}")["resources"])
    ]
