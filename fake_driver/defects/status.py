"""Defects in what the driver tells of a claim: status.devices, and device metadata."""

from contextlib import suppress
from typing import Any, ClassVar

from fake_driver import device_status
from fake_driver.grants import own_results
from fake_driver.hooks import DriverHooks
from node_common.api import RESOURCE_API, NodeApiError

STATUS: dict[str, object] = {"claim_status": True}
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
