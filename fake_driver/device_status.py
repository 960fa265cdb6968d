"""The driver's own entries in a claim's status.devices, written by server-side apply or by an update."""

import threading
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from fake_driver.grants import own_results
from node_common.api import NodeApi, NodeApiError, claim_path

READY = "Ready"
_KEYS = ("driver", "pool", "device", "shareID")
_TRIES = 5
_LATE_SECONDS = 2

Entries = list[dict[str, Any]]


def set_true(api: NodeApi, driver: str, claim: Any, condition: str, fields: dict[str, Any] | None = None) -> None:
    """`fields` go into each entry beside the condition."""
    conditions = [_condition(condition, "True", true_since(driver, claim, condition))]
    _apply(
        api, driver, claim, condition, {"devices": _entries(driver, claim, {"conditions": conditions} | (fields or {}))}
    )


def true_since(driver: str, claim: Any, condition: str) -> str | None:
    own = (device for device in claim["status"].get("devices") or [] if device["driver"] == driver)
    for entry in (entry for device in own for entry in device.get("conditions") or []):
        if (entry["type"], entry["status"]) == (condition, "True"):
            return str(entry["lastTransitionTime"])
    return None


def withdraw(api: NodeApi, driver: str, claim: Any) -> None:
    if true_since(driver, claim, READY):
        _apply(api, driver, claim, READY, {})


def set_true_later(api: NodeApi, driver: str, claim: Any, condition: str) -> None:
    """The API server refuses it if the claim has been deallocated by then, which no driver can rule out."""

    def write() -> None:
        with suppress(NodeApiError):
            set_true(api, driver, claim, condition)

    threading.Timer(_LATE_SECONDS, write).start()


def in_use(driver: str, claim: Any) -> Entries:
    pods = [user["name"] for user in claim["status"].get("reservedFor", [])]
    conditions = [_condition(READY, "True", true_since(driver, claim, READY))]
    return _entries(driver, claim, {"conditions": conditions, "data": {"pods": pods}})


def not_in_use(driver: str, claim: Any) -> Entries:
    return _entries(driver, claim, {"conditions": [_condition(READY, "False")], "data": {"pods": []}})


def update(api: NodeApi, driver: str, claim: Any, own: Entries) -> None:
    """After a conflict, the claim is read again."""
    for _ in range(_TRIES):
        if put(api, claim, of_others(driver, claim) + own):
            return
        claim = read_again(api, claim)
    raise NodeApiError("the claim keeps changing", HTTPStatus.CONFLICT)


def of_others(driver: str, claim: Any) -> Entries:
    return [entry for entry in claim["status"].get("devices") or [] if entry["driver"] != driver]


def put(api: NodeApi, claim: Any, entries: Entries) -> bool:
    """False if the claim has changed since it was read."""
    try:
        api.request("PUT", f"{_path(claim)}/status", claim | {"status": claim["status"] | {"devices": entries}})
    except NodeApiError as error:
        if error.status != HTTPStatus.CONFLICT:
            raise
        return False
    return True


def read_again(api: NodeApi, claim: Any) -> Any:
    return api.request("GET", _path(claim))


def _condition(name: str, status: str, since: str | None = None) -> dict[str, str]:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return {"type": name, "status": status, "reason": "Done", "message": "", "lastTransitionTime": since or now}


def _entries(driver: str, claim: Any, fields: dict[str, Any]) -> Entries:
    keys = dict.fromkeys(tuple(result.get(key) for key in _KEYS) for result in own_results(driver, claim))
    return [{key: value for key, value in zip(_KEYS, values, strict=True) if value} | fields for values in keys]


def _path(claim: Any) -> str:
    return claim_path(claim["metadata"]["namespace"], claim["metadata"]["name"])


def _apply(api: NodeApi, driver: str, claim: Any, condition: str, status: dict[str, Any]) -> None:
    metadata = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    body = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": metadata, "status": status}
    # A field manager for each condition, since an apply removes what its manager leaves out.
    manager = f"{driver}-{condition.rpartition('/')[2].lower()}"
    api.request("PATCH", f"{_path(claim)}/status?fieldManager={manager}&force=true", body)
