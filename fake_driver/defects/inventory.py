"""Defects in registration, slices and health."""

import copy
from contextlib import suppress
from typing import Any

from fake_driver.api import ApiError
from fake_driver.hooks import Claims, Hooks, Unprepare
from fake_driver.protos import dra_pb2, registration_pb2
from fake_driver.script import Health, Script, Taint
from fake_driver.slices import SLICES

Slice = dict[str, Any]


def _also_publish(hooks: Hooks, body: Slice, **changes: object) -> None:
    second = copy.deepcopy(body)
    second["metadata"] = {"generateName": "second-", "labels": body["metadata"]["labels"]}
    second["spec"] |= changes
    with suppress(ApiError):
        hooks.api.request("POST", SLICES, second)


class WrongPluginType(Hooks):
    def info(self, info: registration_pb2.PluginInfo) -> None:
        info.type = "ResourcePlugin"


class OnlyV1beta1(Hooks):
    def script(self, script: Script) -> None:
        script.api_versions = ["v1beta1"]


class NoDevices(Hooks):
    def script(self, script: Script) -> None:
        script.devices = []


class DeviceListedTwice(Hooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        body["spec"]["pool"]["resourceSliceCount"] = 2
        if is_new:
            _also_publish(self, body)
        return body


class WrongSliceCount(Hooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        body["spec"]["pool"]["resourceSliceCount"] = 2
        return body


class StaleGeneration(Hooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        if is_new:
            _also_publish(self, body, devices=[{"name": "old"}], pool=body["spec"]["pool"] | {"generation": 0})
        return body


class OverlongAttribute(Hooks):
    """One device has a value that gets its whole slice refused."""

    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        device = {"name": "long", "attributes": {"model": {"string": "x" * 67}}}
        _also_publish(self, body, devices=[device], pool=body["spec"]["pool"] | {"name": "other"})
        return body


class ArbitraryPoolName(Hooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        body["spec"]["pool"]["name"] = "default"
        return body


class PrivateAttributeName(Hooks):
    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        for device in body["spec"]["devices"]:
            device["attributes"]["pcieRoot"] = {"string": "pci0000:00"}
        return body


class LosesDevices(Hooks):
    """A device that was used never returns to the slice."""

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        script = self.home.script()
        script.devices[0].published = False
        self.home.write_script(script)
        return honest(claims)


class AlwaysTainted(Hooks):
    def script(self, script: Script) -> None:
        for device in script.devices:
            device.taints = [Taint("dra-conformance.test/initialising", "NoSchedule")]


class PublishesOnce(Hooks):
    _published = False

    def slice(self, body: Slice, *, is_new: bool) -> Slice | None:
        first, self._published = not self._published, True
        return body if first else None


class PartialHealth(Hooks):
    def health(self, states: dict[str, Health]) -> dict[str, Health]:
        return dict(list(states.items())[1:])


class HealthNotRefreshed(Hooks):
    health_refresh_seconds = float("inf")


class HealthNotAdvertised(Hooks):
    def info(self, info: registration_pb2.PluginInfo) -> None:
        del info.supported_versions[-len(self.home.script().health_versions) :]


class NeverHeals(Hooks):
    _ever_broken: frozenset[str] = frozenset()

    def health(self, states: dict[str, Health]) -> dict[str, Health]:
        self._ever_broken |= {name for name, state in states.items() if state == "Unhealthy"}
        return {name: "Unhealthy" if name in self._ever_broken else state for name, state in states.items()}
