"""Defects that show in what a container gets."""

from typing import Any

from msgspec.structs import replace

from fake_driver.defects.tools import add_hook
from fake_driver.grants import Held
from fake_driver.hooks import Choose, Claims, DriverHooks, Prepare
from node_common.checkpoint import Grant
from node_common.protos import dra_pb2

Spec = dict[str, Any]


class FailingHook(DriverHooks):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        add_hook(spec, "echo cannot load the library >&2; exit 1", "createRuntime")


class DeviceNodeVanishes(DriverHooks):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        add_hook(spec, "rm /dev/fake-*")


class NoDeviceNodes(DriverHooks):
    """The spec is honoured in full, and is not enough. Only a probe can tell."""

    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        for device in spec["devices"]:
            del device["containerEdits"]["deviceNodes"]


class FirstContainerOnly(DriverHooks):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        folder = str(self.home.folder)
        marker = f"{folder}/used-{claim['metadata']['uid']}"
        add_hook(spec, f"if [ -e {marker} ]; then rm /dev/fake-*; fi; touch {marker}")
        spec["containerEdits"]["mounts"] = [{"hostPath": folder, "containerPath": folder, "options": ["rbind"]}]


class IgnoresInitContainers(NoDeviceNodes):
    def cdi_spec(self, spec: Spec, claim: Any) -> None:
        for user in claim["status"].get("reservedFor", [])[:1]:
            pod = self.api.find(f"/api/v1/namespaces/{claim['metadata']['namespace']}/pods/{user['name']}")
            if pod and not any(one.get("resources", {}).get("claims") for one in pod["spec"]["containers"]):
                super().cdi_spec(spec, claim)


class FirstDeviceOnly(DriverHooks):
    def deliver(self, grants: list[Grant]) -> list[Grant]:
        return grants[:1]

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for device in (device for result in reply.claims.values() for device in result.devices[1:]):
            del device.cdi_device_ids[:]
        return reply


class SameDeviceForAll(DriverHooks):
    def deliver(self, grants: list[Grant]) -> list[Grant]:
        return [replace(grant, device="dev-0") for grant in grants]


class RepeatHasOtherEdits(DriverHooks):
    """A repeated prepare picks a device anew, and rewrites the spec under the same CDI ids."""

    def on_start(self) -> None:
        self._fresh: set[str] = set()

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        grants = choose(held)
        self._fresh.update(grant.cdi_name for grant in grants)
        return grants

    def deliver(self, grants: list[Grant]) -> list[Grant]:
        names = [device.name for device in self.home.script().devices]
        following = dict(zip(names, [*names[1:], names[0] if names[1:] else "dev-1"], strict=True))
        shown = [one if one.cdi_name in self._fresh else replace(one, device=following[one.device]) for one in grants]
        self._fresh.difference_update(grant.cdi_name for grant in grants)
        return shown
