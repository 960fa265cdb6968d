"""Defects in the devices and CDI ids that a successful prepare lists."""

from typing import Any

from msgspec.structs import replace

from fake_driver.defects.tools import devices_in
from fake_driver.grants import Held
from fake_driver.hooks import Choose, Claims, DriverHooks, Prepare
from fake_driver.state import cdi
from node_common.checkpoint import Grant, read_checkpoint
from node_common.protos import dra_pb2


class NoPoolName(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for device in devices_in(reply):
            device.pool_name = ""
        return reply


class DanglingCdiId(DriverHooks):
    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        spec["kind"] += "s"


class ReusesCdiNames(DriverHooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        return [replace(grant, cdi_name=f"any-{grant.device}") for grant in choose(held)]


class RepeatHasNoCdiIds(DriverHooks):
    """The checkpoint, from which it answers a repeated call, does not hold them."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        remembered = read_checkpoint(self.home)
        reply = honest(claims)
        for uid in remembered.keys() & reply.claims.keys():
            for device in reply.claims[uid].devices:
                del device.cdi_device_ids[:]
        return reply


class OmitsDeviceFromReply(DriverHooks):
    """The container gets every device, all under the name of the first."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for result in reply.claims.values():
            for other in result.devices[1:]:
                result.devices[0].cdi_device_ids.extend(other.cdi_device_ids)
            del result.devices[1:]
        return reply


class CommonCdiIdFirst(DriverHooks):
    """The kubelet names a device in pod status by its first CDI id, so two devices of a claim get one name."""

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        common = {"name": f"{claim['metadata']['uid']}-common", "containerEdits": {"env": ["FAKE_COMMON=1"]}}
        spec["devices"].append(common)

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for uid, result in reply.claims.items():
            for device in result.devices:
                device.cdi_device_ids.insert(0, cdi.device_id(self.home.name, f"{uid}-common"))
        return reply


class UnderstatesCdiVersion(DriverHooks):
    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        spec |= {"cdiVersion": "0.5.0", "annotations": {"claim": claim["metadata"]["name"]}}
