"""Device metadata: the files that tell a container which devices it has."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dra_conformance.driver.devices.claim_ref import ClaimRef, with_pools
from dra_conformance.text import as_json

FOLDER = "/kubernetes.io/dra-device-attributes/"
_VERSION = re.compile(r"metadata\.resource\.k8s\.io/v([0-9]+)(?:(alpha|beta)([0-9]+))?")


def path_of(driver: str, pod_entry: dict[str, str], request: str) -> str:
    """`pod_entry` is from the pod's spec.resourceClaims."""
    name = pod_entry.get("resourceClaimName")
    claim = f"resourceclaims/{name}" if name else f"resourceclaimtemplates/{pod_entry['name']}"
    return f"/var/run{FOLDER}{claim}/{request}/{driver}-metadata.json"


def problems_with(text: str, claim: ClaimRef) -> list[str]:
    """`claim` has the results of the file's request."""
    try:
        versions = list(_json_stream(text))
        ranks = [_rank(version["apiVersion"]) for version in versions]
        named = [
            {(device["pool"], device["name"]) for request in version["requests"] for device in request["devices"]}
            for version in versions
        ]
    except (ValueError, KeyError, TypeError, RecursionError):
        versions = []
    if not versions or any(version.get("kind") != "DeviceMetadata" for version in versions):
        return [f"it is no JSON stream of DeviceMetadata with devices: {as_json(text[:300])}"]
    problems = [] if ranks == sorted(ranks, reverse=True) else ["its newest version does not come first"]
    wrong = next((devices for devices in named if devices != claim.device_names), None)
    return problems + ([] if wrong is None else [f"it names {with_pools(wrong)}, not {with_pools(claim.device_names)}"])


def _json_stream(text: str) -> Iterator[Any]:
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield value


def _rank(api_version: str) -> tuple[int, int, int]:
    if not (found := _VERSION.fullmatch(api_version)):
        raise ValueError(api_version)
    return ("alpha", "beta", None).index(found[2]), int(found[1]), int(found[3] or 0)
