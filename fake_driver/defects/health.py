"""Defects in device health."""

from typing import ClassVar

import grpc

from fake_driver.defects.tools import crash
from fake_driver.hooks import DriverHooks
from node_common import ticks
from node_common.protos import registration_pb2
from node_common.script import HEALTH_VERSIONS, Health, health_service


class PartialHealth(DriverHooks):
    def health(self, states: dict[str, Health]) -> dict[str, Health]:
        return dict(list(states.items())[1:])


class HealthNotRefreshed(DriverHooks):
    health_refresh_seconds = float("inf")


class NeverHeals(DriverHooks):
    _ever_broken: frozenset[str] = frozenset()

    def health(self, states: dict[str, Health]) -> dict[str, Health]:
        self._ever_broken |= {name for name, state in states.items() if state == "Unhealthy"}
        return {name: "Unhealthy" if name in self._ever_broken else state for name, state in states.items()}


class HealthNotAdvertised(DriverHooks):
    def info(self, info: registration_pb2.PluginInfo) -> None:
        info.supported_versions[:] = [name for name in info.supported_versions if name.endswith(".DRAPlugin")]


class HealthNotServed(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"no_health": True}

    def info(self, info: registration_pb2.PluginInfo) -> None:
        info.supported_versions.extend(map(health_service, HEALTH_VERSIONS))


class CrashesOnHealthCall(DriverHooks):
    """It expects one watcher, the kubelet, and dies of a second. To die of the first would leave nothing to test."""

    _watcher: grpc.ServicerContext | None = None

    def on_health_call(self, context: grpc.ServicerContext) -> None:
        if self._watcher and self._watcher.is_active():
            crash()
        self._watcher = context


class RefreshesOneDevice(DriverHooks):
    def health_to_repeat(self, states: dict[str, Health], turn: int) -> dict[str, Health]:
        return dict(list(states.items())[:1])


class HealthUpdatedOnce(DriverHooks):
    """A second report soon follows the first, and then none."""

    def on_health_call(self, context: grpc.ServicerContext) -> None:
        self.serving.context = context

    def health_to_repeat(self, states: dict[str, Health], turn: int) -> dict[str, Health]:
        while turn and self.caller_is_waiting():
            ticks.wait()
        return states
