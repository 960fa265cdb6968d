"""Keeps the node's ResourceSlice equal to the script, and publishes it again when the kubelet wipes it."""

from typing import Any

from fake_driver.api import RESOURCE_API
from fake_driver.calls import CallLog
from fake_driver.hooks import Hooks
from fake_driver.script import INVENTORY_ANNOTATION, Device, Script

SLICES = f"{RESOURCE_API}/resourceslices"


class SlicePublisher:
    def __init__(self, hooks: Hooks, log: CallLog) -> None:
        self._hooks, self._api, self._node, self._log = hooks, hooks.api, hooks.node, log

    def reconcile(self, script: Script, *, routine: bool = False) -> None:
        query = f"fieldSelector=spec.driver%3D{script.name},spec.nodeName%3D{self._node}"
        # The routine look may be a little stale, which spares the API server a round trip to etcd.
        query += "&resourceVersion=0" if routine else ""
        listed = self._api.request("GET", f"{SLICES}?{query}")["items"]
        old = next((found for found in listed if found["metadata"]["name"] == self._name(script)), None)
        if old and old["metadata"].get("annotations", {}).get(INVENTORY_ANNOTATION) == script.inventory_digest():
            return
        if body := self._hooks.slice(self._slice(script, old), is_new=old is None):
            method, path = ("PUT", f"{SLICES}/{self._name(script)}") if old else ("POST", SLICES)
            self._log.note("PublishSlice", {"uid": self._api.request(method, path, body)["metadata"]["uid"]})

    def _name(self, script: Script) -> str:
        # A name of its own making turns a repeated POST into a conflict rather than a second slice.
        return f"{script.name}-{self._node}"[:253].rstrip(".-").lower()

    def _slice(self, script: Script, old: Any) -> dict[str, Any]:
        metadata = old["metadata"] if old else {"name": self._name(script)}
        old_devices = {device["name"]: device for device in (old["spec"].get("devices") or [] if old else [])}
        return {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceSlice",
            "metadata": metadata
            | {"labels": script.labels, "annotations": {INVENTORY_ANNOTATION: script.inventory_digest()}},
            "spec": {
                "driver": script.name,
                "nodeName": self._node,
                "pool": {
                    "name": self._node,
                    "generation": old["spec"]["pool"]["generation"] + 1 if old else 1,
                    "resourceSliceCount": 1,
                },
                "devices": [
                    _listing(device, old_devices.get(device.name, {})) for device in script.devices if device.published
                ],
            },
        }


def _listing(device: Device, old: dict[str, Any]) -> dict[str, Any]:
    listing: dict[str, Any] = {"name": device.name, "attributes": {"name": {"string": device.name}}} | device.fields
    if device.capacity:
        listing["allowMultipleAllocations"] = True
        listing["capacity"] = {name: {"value": amount} for name, amount in device.capacity.items()}
    if device.taints:
        # Tolerations count from timeAdded, so a taint that stays must keep it.
        kept = {(taint["key"], taint["effect"]): taint for taint in old.get("taints", [])}
        listing["taints"] = [
            kept.get((taint.key, taint.effect), {"key": taint.key, "effect": taint.effect}) for taint in device.taints
        ]
    return listing
