"""Reads what a driver answered the kubelet, from the kubelet's DRA checkpoint."""

import json
from collections.abc import Collection
from typing import NamedTuple


class PreparedDevice(NamedTuple):
    """One device of a reply to NodePrepareResources."""

    pool: str
    name: str
    requests: tuple[str, ...]
    cdi_ids: tuple[str, ...]

    @property
    def resource_id(self) -> str:
        """What the kubelet calls it in a pod's allocatedResourcesStatus."""
        return self.cdi_ids[0] if self.cdi_ids else f"{self.pool}/{self.name}"


def prepared_devices(checkpoint: str, driver: str, claim_uids: Collection[str]) -> list[PreparedDevice]:
    """Some kubelets hold a device twice, once its claim was prepared again."""
    claims = json.loads(json.loads(checkpoint)["Data"]).get("ClaimInfoStateList") if checkpoint else None
    states = (claim["DriverState"].get(driver, {}) for claim in claims or [] if claim["ClaimUID"] in claim_uids)
    return [
        PreparedDevice(
            device["PoolName"],
            device["DeviceName"],
            tuple(device["RequestNames"] or ()),
            tuple(device["CDIDeviceIDs"] or ()),
        )
        for state in states
        for device in state.get("Devices") or []
    ]
