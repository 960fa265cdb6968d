"""Device metadata: for each request, a file that tells its containers which devices they have."""

import json
from pathlib import Path
from typing import Any

from node_common.checkpoint import Grant
from node_common.home import Home

_IN_CONTAINER = "/var/run/kubernetes.io/dra-device-attributes"
_POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"
_VERSIONS = ("v1beta1", "v1alpha1")


def file_for(home: Home, claim_uid: str, request: str) -> Path:
    return home.plugin_folder / f"metadata_{claim_uid}_{request}.json"


def files_of(home: Home, claim_uid: str) -> list[Path]:
    return sorted(home.plugin_folder.glob(file_for(home, claim_uid, "*").name))


def render(driver: str, claim: Any, request: str, grants: list[Grant]) -> bytes:
    devices = [{"driver": driver, "pool": one.pool, "name": one.device} for one in grants if one.request == request]
    content = {
        "kind": "DeviceMetadata",
        "metadata": {key: claim["metadata"][key] for key in ("name", "namespace", "uid")},
        "requests": [{"name": request, "devices": devices}],
    }
    versions = ({"apiVersion": f"metadata.resource.k8s.io/{version}"} | content for version in _VERSIONS)
    return "\n".join(map(json.dumps, versions)).encode()


def mount(home: Home, claim: Any, request: str) -> dict[str, Any]:
    metadata = claim["metadata"]
    in_pod = metadata.get("annotations", {}).get(_POD_CLAIM_NAME)
    folder = f"resourceclaimtemplates/{in_pod}" if in_pod else f"resourceclaims/{metadata['name']}"
    return {
        "hostPath": str(file_for(home, metadata["uid"], request)),
        "containerPath": f"{_IN_CONTAINER}/{folder}/{request}/{home.name}-metadata.json",
        "options": ["ro", "bind"],
    }
