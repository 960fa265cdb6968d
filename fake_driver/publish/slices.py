"""Keeps the node's ResourceSlices equal to the script, and publishes them again when the kubelet wipes them."""

import re
from functools import cached_property
from typing import Any

from fake_driver.hooks import DriverHooks
from node_common.api import RESOURCE_API
from node_common.calls import CallLog
from node_common.script import INVENTORY_ANNOTATION, Device, Script

SLICES = f"{RESOURCE_API}/resourceslices"
# The API server's limits for one slice. That for tainted devices holds from 1.35.
_MOST_DEVICES, _MOST_TAINTED_DEVICES, _MOST_COUNTER_SETS = 128, 64, 8
_DEVICES_IN_EACH_OF_MANY = 25
_ONE = {"value": "1"}

Object = dict[str, Any]


class SlicePublisher:
    def __init__(self, hooks: DriverHooks, log: CallLog) -> None:
        self._hooks, self._api, self._node, self._log = hooks, hooks.api, hooks.node, log
        # A name of its own making turns a repeated POST into a conflict rather than a second slice.
        place = hooks.pool if hooks.shape.all_nodes else self._node
        self._first_name = f"{hooks.home.name}-{place}"[:253].rstrip(".-").lower()
        self._prefix = self._first_name[:240].rstrip(".-") + ".part-"
        self._listing = f"{SLICES}?fieldSelector=spec.driver%3D{hooks.home.name}"
        self._listing += "" if hooks.shape.all_nodes else f",spec.nodeName%3D{self._node}"
        self._published: dict[str, str] = {}

    def reconcile(self, script: Script, *, routine: bool = False) -> None:
        """A routine look is one for an inventory that has not changed."""
        # It may be a little stale, which spares the API server a round trip to etcd.
        listing = self._listing + ("&resourceVersion=0" if routine else "")
        many = len(self._published) > 1
        if routine and many and _digests(self._own(self._api.list_metadata(listing))) == self._published:
            return
        self._published = {}
        old = self._own(self._api.request("GET", listing)["items"])
        digest, contents = script.inventory_digest(), self._contents(script, old)
        wanted = dict.fromkeys(contents, digest)
        is_outdated = not routine and any(
            _attributes(old[name]["spec"]) != _attributes(contents[name]) for name in old.keys() & contents.keys()
        )
        if is_outdated or _digests(old) != wanted:
            self._publish(script, contents, old, digest)
        self._published = wanted

    def _own(self, listed: list[Object]) -> dict[str, Object]:
        own = re.compile(f"{re.escape(self._first_name)}|{re.escape(self._prefix)}[0-9]+")
        return {found["metadata"]["name"]: found for found in listed if own.fullmatch(found["metadata"]["name"])}

    def _publish(self, script: Script, contents: dict[str, Object], old: dict[str, Object], digest: str) -> None:
        generations = {found["spec"]["pool"]["generation"] for found in old.values()}
        # Slices that are merely missing join the generation of the others.
        only_missing = len(generations) == 1 and set(_digests(old).values()) == {digest} and len(old) < len(contents)
        generation = max(generations, default=0) + (0 if only_missing else 1)
        for name, content in contents.items():
            if only_missing and name in old:
                continue
            pool = {"name": self._hooks.pool, "generation": generation, "resourceSliceCount": len(contents)}
            metadata = old[name]["metadata"] if name in old else {"name": name, **self._owner()}
            wanted = {
                "apiVersion": "resource.k8s.io/v1",
                "kind": "ResourceSlice",
                "metadata": metadata | {"labels": script.labels, "annotations": {INVENTORY_ANNOTATION: digest}},
                "spec": {"driver": script.name, "pool": pool} | self._reach() | content,
            }
            if body := self._hooks.slice(wanted, is_new=name not in old):
                method, path = ("PUT", f"{SLICES}/{name}") if name in old else ("POST", SLICES)
                self._log.note("PublishSlice", {"uid": self._api.request(method, path, body)["metadata"]["uid"]})
        for name in old.keys() - contents.keys():
            self._api.request("DELETE", f"{SLICES}/{name}")

    def _owner(self) -> Object:
        if not self._hooks.shape.owned_slices:
            return {}
        uid = self._api.request("GET", f"/api/v1/nodes/{self._node}")["metadata"]["uid"]
        return {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": self._node, "uid": uid}]}

    def _reach(self) -> Object:
        shape = self._hooks.shape
        nodes: Object = {"allNodes": True} if shape.all_nodes else {"nodeName": self._node}
        return nodes | ({"skipNodeOperations": ["*"]} if shape.no_plugin else {})

    def _contents(self, script: Script, old: dict[str, Object]) -> dict[str, Object]:
        """The devices and counters of each slice, by its name."""
        before = {device["name"]: device for found in old.values() for device in found["spec"].get("devices") or []}
        contents: list[Object] = []
        for group in self._groups([device for device in script.devices if device.published]):
            devices = {"devices": [_listing(device, before.get(device.name, {})) for device in group]}
            if counter_sets := _counter_sets(group):
                counters = {"sharedCounters": counter_sets}
                contents += [devices, counters] if self._counters_stand_alone else [devices | counters]
            else:
                contents.append(devices)
        return {f"{self._prefix}{n}" if n else self._first_name: content for n, content in enumerate(contents)}

    def _groups(self, devices: list[Device]) -> list[list[Device]]:
        if any(device.counter_set for device in devices):
            places = {name: n for n, name in enumerate(dict.fromkeys(device.counter_set for device in devices))}
            groups: dict[int, list[Device]] = {}
            for device in devices:
                groups.setdefault(places[device.counter_set] // _MOST_COUNTER_SETS, []).append(device)
            return list(groups.values())
        if len(devices) <= (_MOST_TAINTED_DEVICES if self._hooks.shape.has_taints else _MOST_DEVICES):
            return [devices]
        size = _DEVICES_IN_EACH_OF_MANY
        return [devices[start : start + size] for start in range(0, len(devices), size)]

    @cached_property
    def _counters_stand_alone(self) -> bool:
        """From 1.35 a slice holds devices or counters. Before, a device's counters had to be in its own slice."""
        version = self._api.request("GET", "/version")["gitVersion"]
        return tuple(map(int, re.findall("[0-9]+", version)[:2])) >= (1, 35)


def _attributes(spec: Object) -> list[list[str]]:
    return [sorted(device.get("attributes") or {}) for device in spec.get("devices") or []]


def _digests(slices: dict[str, Object]) -> dict[str, str | None]:
    return {name: found["metadata"].get("annotations", {}).get(INVENTORY_ANNOTATION) for name, found in slices.items()}


def _counter_sets(devices: list[Device]) -> list[Object]:
    sets: dict[str, Object] = {}
    for device in devices:
        if device.counter_set:
            sets.setdefault(device.counter_set, {}).update(dict.fromkeys(device.counters, _ONE))
    return [{"name": name, "counters": counters} for name, counters in sets.items()]


def _listing(device: Device, old: Object) -> Object:
    listing: Object = {"name": device.name, "attributes": {"name": {"string": device.name}}} | device.fields
    if device.capacity:
        listing["allowMultipleAllocations"] = True
        listing["capacity"] = {name: {"value": amount} for name, amount in device.capacity.items()}
    if device.counter_set:
        counters = dict.fromkeys(device.counters, _ONE)
        listing["consumesCounters"] = [{"counterSet": device.counter_set, "counters": counters}]
    if device.taints:
        # Tolerations count from timeAdded, so a taint that stays must keep it.
        kept = {(taint["key"], taint["effect"]): taint for taint in old.get("taints", [])}
        listing["taints"] = [
            kept.get((taint.key, taint.effect), {"key": taint.key, "effect": taint.effect}) for taint in device.taints
        ]
    return listing
