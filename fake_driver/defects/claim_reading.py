"""Defects that show only with a claim that is not plain: several requests, subrequests, admin access."""

from typing import Any

from fake_driver.defects.tools import devices_in, fetch
from fake_driver.grants import EXTENDED_RESOURCE_CLAIM, own_results
from fake_driver.hooks import Claims, DriverHooks, Prepare, Unprepare
from node_common.checkpoint import read_checkpoint
from node_common.protos import dra_pb2


class NoRequestNames(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for device in devices_in(reply):
            del device.request_names[:]
        return reply


class FirstDeviceForAllRequests(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for result in reply.claims.values():
            for device in result.devices[1:]:
                device.cdi_device_ids.extend(result.devices[0].cdi_device_ids)
        return reply


class RepliesWithSubrequest(DriverHooks):
    """The kubelet knows a request only by its main name."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for claim in claims:
            results = own_results(self.home.name, fetch(self, claim) or {})
            for device, result in zip(reply.claims[claim.uid].devices, results, strict=False):
                device.request_names[:] = [result["request"]]
        return reply


class SkipsExtendedResources(DriverHooks):
    """It serves only the claims that a pod names in spec.resourceClaims."""

    def read_claim(self, claim: Any) -> None:
        if EXTENDED_RESOURCE_CLAIM in claim["metadata"].get("annotations", {}):
            claim["status"]["allocation"]["devices"]["results"] = []


class ConfiguresEveryRequest(DriverHooks):
    def config_applies(self, config: dict[str, Any], request: str) -> bool:
        return True


class IgnoresRequestConfig(DriverHooks):
    def config_applies(self, config: dict[str, Any], request: str) -> bool:
        return not config.get("requests")


class IgnoresClassConfig(DriverHooks):
    def config_applies(self, config: dict[str, Any], request: str) -> bool:
        return config.get("source") != "FromClass" and super().config_applies(config, request)


class ConfigMissesSubrequest(DriverHooks):
    def config_applies(self, config: dict[str, Any], request: str) -> bool:
        return request in (config.get("requests") or [request])


class AdminAccessIsExclusive(DriverHooks):
    def read_claim(self, claim: Any) -> None:
        for result in own_results(self.home.name, claim):
            result.pop("adminAccess", None)


class AdminAccessTearsDown(DriverHooks):
    """The end of any claim undoes the set-up of its devices, also if it had only admin access to them."""

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        prepared = read_checkpoint(self.home)
        ending = [grant for claim in claims if claim.uid in prepared for grant in prepared[claim.uid].grants]
        devices = {grant.device for grant in ending if not (grant.exclusive or grant.slots or grant.cores)}
        for uid, record in prepared.items():
            if devices & {grant.device for grant in record.grants}:
                self.remove(self.home.cdi_file(uid))
        return honest(claims)


class AdminAccessResetsSettings(DriverHooks):
    """The end of any claim puts its devices' settings back to the default."""

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        prepared = read_checkpoint(self.home)
        for grant in (grant for claim in claims if claim.uid in prepared for grant in prepared[claim.uid].grants):
            for file in self.home.plugin_folder.glob(f"settings_*_{grant.device}"):
                file.write_text(f"{grant.device} mode=default\n")
        return honest(claims)
