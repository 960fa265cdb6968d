"""Defects in ResourceSlices."""

import copy
from contextlib import suppress
from typing import Any, ClassVar

from msgspec.structs import replace

from fake_driver.defects.tools import count_start
from fake_driver.hooks import Claims, DriverHooks, Prepare, Unprepare
from fake_driver.publish.slices import SLICES
from fake_driver.shape import mapping_to_cpu
from node_common.api import NodeApiError
from node_common.checkpoint import read_checkpoint
from node_common.protos import dra_pb2
from node_common.script import Device, Script, Taint

Slice = dict[str, Any]


def also_publish(hooks: DriverHooks, body: Slice, **changes: object) -> None:
    second = copy.deepcopy(body)
    second["metadata"] = {"generateName": "second-", "labels": body["metadata"]["labels"]}
    second["spec"] |= changes
    with suppress(NodeApiError):
        hooks.api.request("POST", SLICES, second)


class NoDevices(DriverHooks):
    def script(self, script: Script) -> None:
        script.devices = []


class DeviceListedTwice(DriverHooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        body["spec"]["pool"]["resourceSliceCount"] += 1
        if is_new:
            also_publish(self, body)
        return body


class WrongSliceCount(DriverHooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        body["spec"]["pool"]["resourceSliceCount"] += 1
        return body


class StaleGeneration(DriverHooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        if is_new:
            also_publish(self, body, devices=[{"name": "old"}], pool=body["spec"]["pool"] | {"generation": 0})
        return body


class OverlongAttribute(DriverHooks):
    """One device has a value that gets its whole slice refused."""

    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        device = {"name": "long", "attributes": {"model": {"string": "x" * 67}}}
        also_publish(self, body, devices=[device], pool=body["spec"]["pool"] | {"name": "other"})
        return body


class ArbitraryPoolName(DriverHooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        body["spec"]["pool"]["name"] = "default"
        return body


class PrivateAttributeName(DriverHooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        for device in body["spec"].get("devices", []):
            device["attributes"]["pcieRoot"] = {"string": "pci0000:00"}
        return body


class LosesDevices(DriverHooks):
    """A device that was used never returns to the slice."""

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        script = self.home.script()
        script.devices[0].published = False
        self.home.write_script(script)
        return honest(claims)


class AlwaysTainted(DriverHooks):
    def script(self, script: Script) -> None:
        for device in script.devices:
            device.taints = [Taint("dra-conformance.test/initialising", "NoSchedule")]


class PublishesOnce(DriverHooks):
    _published: frozenset[str] = frozenset()

    def on_start(self) -> None:
        """Slices that it finds need no writing, and must not earn it one later."""
        with suppress(NodeApiError):
            found = self.api.request("GET", f"{SLICES}?fieldSelector=spec.driver%3D{self.home.name}")["items"]
            self._published = frozenset(one["metadata"]["name"] for one in found)

    def slice(self, body: Slice, *, is_new: bool) -> Slice | None:
        if is_new and body["metadata"]["name"] in self._published:
            return None
        self._published |= {body["metadata"]["name"]}
        return body


class GainsDevices(DriverHooks):
    """A device that comes back is published as a new one, and the old entry stays."""

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        reply, script = honest(claims), self.home.script()
        if claims:
            found = Device(f"dev-{len(script.devices)}", capacity=script.devices[0].capacity)
            self.home.write_script(replace(script, devices=[*script.devices, found]))
        return reply


class ShufflesDevices(DriverHooks):
    """As if it ranged over a Go map, except that no two starts in a row agree."""

    def script(self, script: Script) -> None:
        first = count_start(self.home) % len(script.devices)
        script.devices = script.devices[first:] + script.devices[:first]


class HidesDevicesInUse(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        self._list_free_devices()
        return reply

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        reply = honest(claims)
        self._list_free_devices()
        return reply

    def _list_free_devices(self) -> None:
        used = {grant.device for record in read_checkpoint(self.home).values() for grant in record.grants}
        script = self.home.script()
        devices = [replace(device, published=device.name not in used) for device in script.devices]
        self.home.write_script(replace(script, devices=devices))


class ShortBusId(DriverHooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        for device in body["spec"].get("devices", []):
            device["attributes"] = device["attributes"] | {"resource.kubernetes.io/pciBusID": {"string": "00:01.0"}}
        return body


class OneUuidForAll(DriverHooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        for device in body["spec"].get("devices", []):
            device["attributes"] = device["attributes"] | {
                "uuid": {"string": "GPU-6f1c0a52-93be-4d07-a1c8-5e2b7d40f913"}
            }
        return body


class OneBusIdForAll(DriverHooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        for device in body["spec"].get("devices", []):
            address = {"resource.kubernetes.io/pciBusID": {"string": "0000:3b:00.0"}}
            device["attributes"] = device["attributes"] | address
        return body


class UuidsInOtherOrder(DriverHooks):
    """It pairs two lists of its devices that are not in the same order."""

    needs: ClassVar[dict[str, object]] = {"identifiers": True}
    attribute = "uuid"

    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        devices = body["spec"].get("devices", [])
        values = [device["attributes"][self.attribute] for device in reversed(devices)]
        for device, value in zip(devices, values, strict=True):
            device["attributes"] = device["attributes"] | {self.attribute: value}
        return body


class IndexesInOtherOrder(UuidsInOtherOrder):
    attribute = "index"


class SliceOwnedByPod(DriverHooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        body["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Pod", "name": "driver", "uid": "any"}]
        return body


class RenewsTaints(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"tainted_spare": True}

    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        for device in body["spec"].get("devices", []):
            for taint in device.get("taints", []):
                taint.pop("timeAdded", None)
        return body


class DropsTaintsOnUpdate(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"tainted_spare": True}

    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        for device in () if is_new else body["spec"].get("devices", []):
            device.pop("taints", None)
        return body


class MapsHalfItsCores(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"pin_cores": True}

    def script(self, script: Script) -> None:
        for device in script.devices:
            device.fields |= mapping_to_cpu(device, "500m")
