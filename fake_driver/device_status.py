"""The driver's own entries in a claim's status.devices, written by server-side apply."""

import time
from typing import Any

from fake_driver.grants import own_results
from node_common.api import NodeApi, claim_path

READY = "Ready"
_KEYS = ("driver", "pool", "device", "shareID")


def set_true(api: NodeApi, driver: str, claim: Any, condition: str, fields: dict[str, Any] | None = None) -> None:
    """`fields` go into each entry beside the condition."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    entry = {
        "type": condition,
        "status": "True",
        "reason": "Done",
        "message": "",
        "lastTransitionTime": true_since(driver, claim, condition) or now,
    }
    keys = dict.fromkeys(tuple(result.get(key) for key in _KEYS) for result in own_results(driver, claim))
    devices = [{key: value for key, value in zip(_KEYS, values, strict=True) if value} for values in keys]
    entries = [device | {"conditions": [entry]} | (fields or {}) for device in devices]
    _apply(api, driver, claim, condition, {"devices": entries})


def true_since(driver: str, claim: Any, condition: str) -> str | None:
    own = (device for device in claim["status"].get("devices") or [] if device["driver"] == driver)
    for entry in (entry for device in own for entry in device.get("conditions") or []):
        if (entry["type"], entry["status"]) == (condition, "True"):
            return str(entry["lastTransitionTime"])
    return None


def withdraw(api: NodeApi, driver: str, namespace: str, name: str, uid: str) -> None:
    claim = api.find(claim_path(namespace, name))
    if claim and claim["metadata"]["uid"] == uid and true_since(driver, claim, READY):
        _apply(api, driver, claim, READY, {})


def _apply(api: NodeApi, driver: str, claim: Any, condition: str, status: dict[str, Any]) -> None:
    metadata = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    body = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": metadata, "status": status}
    # A field manager for each condition, since an apply removes what its manager leaves out.
    manager = f"{driver}-{condition.rpartition('/')[2].lower()}"
    path = claim_path(metadata["namespace"], metadata["name"])
    api.request("PATCH", f"{path}/status?fieldManager={manager}&force=true", body)
