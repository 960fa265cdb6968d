"""Defects in what the driver tells of a claim: status.devices, Events, and device metadata."""

from contextlib import suppress
from typing import Any, ClassVar

from fake_driver import device_status
from fake_driver.grants import own_results
from fake_driver.hooks import Claims, DriverHooks, Unprepare
from node_common.api import RESOURCE_API, NodeApiError
from node_common.protos import dra_pb2

STATUS: dict[str, object] = {"claim_status": True}
BY_UPDATE: dict[str, object] = STATUS | {"status_by_update": True}
METADATA: dict[str, object] = {"metadata": True}


class StatusOfOtherDevice(DriverHooks):
    """The API server refuses it, which the driver only logs."""

    needs: ClassVar[dict[str, object]] = STATUS

    def write_status(self, claim: Any) -> None:
        results = [result | {"device": "other"} for result in own_results(self.home.name, claim)]
        with suppress(NodeApiError):
            super().write_status(_with_results(claim, results))


class WrongHardwareAddress(DriverHooks):
    needs: ClassVar[dict[str, object]] = STATUS

    def write_status(self, claim: Any) -> None:
        network = {"networkData": {"interfaceName": "lo", "hardwareAddress": "02:00:00:00:00:01"}}
        device_status.set_true(self.api, self.home.name, claim, device_status.READY, network)


class StatusOfFirstDevice(DriverHooks):
    needs: ClassVar[dict[str, object]] = STATUS

    def write_status(self, claim: Any) -> None:
        super().write_status(_with_results(claim, own_results(self.home.name, claim)[:1]))


def _with_results(claim: Any, results: list[dict[str, Any]]) -> Any:
    return claim | {"status": claim["status"] | {"allocation": {"devices": {"results": results}}}}


class RetriesWithOldEntries(DriverHooks):
    """After a conflict it reads the claim again, and puts the whole list from before into it."""

    needs: ClassVar[dict[str, object]] = BY_UPDATE

    def write_status(self, claim: Any) -> None:
        entries = device_status.of_others(self.home.name, claim) + device_status.in_use(self.home.name, claim)
        while not device_status.put(self.api, claim, entries):
            claim = device_status.read_again(self.api, claim)


class WithdrawsWithOldEntries(DriverHooks):
    needs: ClassVar[dict[str, object]] = BY_UPDATE

    def withdraw_status(self, claim: Any) -> None:
        entries = device_status.of_others(self.home.name, claim)
        while not device_status.put(self.api, claim, entries):
            claim = device_status.read_again(self.api, claim)


class GivesUpOnConflict(DriverHooks):
    needs: ClassVar[dict[str, object]] = BY_UPDATE

    def write_status(self, claim: Any) -> None:
        own = device_status.in_use(self.home.name, claim)
        device_status.put(self.api, claim, device_status.of_others(self.home.name, claim) + own)


class KeepsStatus(DriverHooks):
    """It counts on the deallocation to remove its entries."""

    needs: ClassVar[dict[str, object]] = STATUS

    def withdraw_status(self, claim: Any) -> None:
        pass


class AppendsStatus(KeepsStatus):
    def write_status(self, claim: Any) -> None:
        entries = claim["status"].get("devices", []) + device_status.in_use(self.home.name, claim)
        with suppress(NodeApiError):
            device_status.put(self.api, claim, entries)


class WritesStatusOnce(KeepsStatus):
    needs: ClassVar[dict[str, object]] = BY_UPDATE

    def write_status(self, claim: Any) -> None:
        if not device_status.true_since(self.home.name, claim, device_status.READY):
            super().write_status(claim)


class InvalidEvent(DriverHooks):
    """It tells of each unprepare in an Event that is in another namespace than the claim, and ignores the error."""

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        for claim in claims:
            about = {"kind": "ResourceClaim", "namespace": claim.namespace, "name": claim.name}
            event = {"metadata": {"generateName": "unprepared-"}, "involvedObject": about, "reason": "Unprepared"}
            with suppress(NodeApiError):
                self.api.request("POST", "/api/v1/namespaces/default/events", event)
        return honest(claims)


class BindsOnlyNewClaims(DriverHooks):
    """It acts on the event of an allocation, and so misses those that came while it was down."""

    needs: ClassVar[dict[str, object]] = {"binding_delay": 1}

    def on_start(self) -> None:
        claims = self.api.request("GET", f"{RESOURCE_API}/resourceclaims")["items"]
        self._older = {claim["metadata"]["uid"] for claim in claims}

    def binds(self, claim_uid: str) -> bool:
        return claim_uid not in self._older


class WritableMetadata(DriverHooks):
    needs: ClassVar[dict[str, object]] = METADATA

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        for device in spec["devices"]:
            device["containerEdits"]["mounts"][0]["options"] = ["bind"]


class MetadataByClaimName(DriverHooks):
    """A pod cannot know the name of a claim that is made from its template."""

    needs: ClassVar[dict[str, object]] = METADATA

    def read_claim(self, claim: Any) -> None:
        claim["metadata"].pop("annotations", None)
