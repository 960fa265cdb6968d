"""Builds the specs of pods and claims."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import TypedDict

from dra_conformance.cluster.node import Node
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.quantity import format_quantity
from dra_conformance.workloads.claim import Claim, ClaimTemplate
from dra_conformance.workloads.pod_view import CONTAINER

Amounts = Mapping[str, str | int | float | Decimal]

# PID 1 ignores TERM unless it traps it, and then every deletion would sit out the grace period.
IDLE = "trap 'exit 0' TERM; echo started; sleep 2147483647 & wait"
GRACE_SECONDS = 2
POD_SETTINGS: Object = {
    "terminationGracePeriodSeconds": GRACE_SECONDS,
    "automountServiceAccountToken": False,
    "enableServiceLinks": False,
    "dnsPolicy": "Default",
}


class PodOptions(TypedDict, total=False):
    claim: Claim | ClaimTemplate
    claims: Sequence[Claim | ClaimTemplate]
    requests: Amounts
    # Extended resources, such as a device plugin's, must be given as limits.
    limits: Amounts
    # A shell script in place of idling. The pod ends with it.
    script: str
    node: Node


def pod_spec(image: str, nodes: Sequence[Node], options: PodOptions) -> Object:
    claims = [*([options["claim"]] if "claim" in options else []), *options.get("claims", [])]
    entries = [claim.pod_entry() for claim in claims]
    container = {
        "name": CONTAINER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", options.get("script", IDLE)],
        "resources": {
            "claims": [{"name": entry["name"]} for entry in entries],
            "requests": quantities(options.get("requests", {})),
            "limits": quantities(options.get("limits", {})),
        },
    }
    allowed = [options["node"]] if "node" in options else nodes
    return {
        "containers": [container],
        "resourceClaims": entries,
        "restartPolicy": "Never" if "script" in options else "Always",
        **POD_SETTINGS,
        "affinity": affinity_to([node.name for node in allowed]),
        "tolerations": [toleration for node in allowed for toleration in node.tolerations],
    }


def affinity_to(nodes: Sequence[str]) -> Object:
    terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]} for node in nodes]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def quantities(amounts: Amounts) -> dict[str, str]:
    # Through its digits, or 1.001 would become 1000m.
    exact = {name: Decimal(str(amount)) if isinstance(amount, float) else amount for name, amount in amounts.items()}
    return {name: format_quantity(amount) for name, amount in exact.items()}
