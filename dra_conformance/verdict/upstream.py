"""Faults of the Go helper and of the kubelet that look like a driver's. `upstream_faults.py` tells them."""

from typing import Literal, NamedTuple

HELPER_MODULE = "k8s.io/dynamic-resource-allocation"
_HELPER_SOURCE = (
    "https://github.com/kubernetes/dynamic-resource-allocation/blob/3d036712930cdac0b0d46c4c21316a78147c551f"
)


class UpstreamFault(NamedTuple):
    id: str
    blame: Literal["helper", "kubernetes"]
    summary: str
    link: str
    # The release that fixes it, or the vendor's way round it.
    remedy: str
    # It shows only if the timing suits it.
    race: bool = False


UPDATED_SLICE_LOST = UpstreamFault(
    "helper-loses-updated-slice",
    "helper",
    "does not recreate a ResourceSlice that is deleted soon after the helper updated it",
    "https://github.com/kubernetes/kubernetes/pull/140063",
    f"Update {HELPER_MODULE} to v0.37.0 or later.",
    race=True,
)
METADATA_ERROR_DROPPED = UpstreamFault(
    "helper-drops-metadata-error",
    "helper",
    "only logs a failed write of the device metadata, so the container starts without that file",
    f"{_HELPER_SOURCE}/kubeletplugin/draplugin.go#L1097-L1101",
    "No release is known to fix it. If your workloads need the file, write and mount it in PrepareResourceClaims "
    "in place of EnableDeviceMetadata, and return the error.",
)
ABANDONED_CALL_GOES_ON = UpstreamFault(
    "helper-runs-abandoned-call",
    "helper",
    "takes its file lock and then calls the driver even if the kubelet has given the call up, so a prepare can "
    "land after the unprepare that followed it",
    f"{_HELPER_SOURCE}/kubeletplugin/draplugin.go#L1033-L1052",
    "No release is known to fix it. Return ctx.Err() at the start of PrepareResourceClaims if it is not nil.",
)
REGISTRATION_STATUS_RACES = UpstreamFault(
    "helper-races-on-registration-status",
    "helper",
    "reads the status in RegistrationStatus with no lock, while the kubelet's call writes it",
    "https://github.com/kubernetes/dynamic-resource-allocation/blob/v0.36.2/kubeletplugin/draplugin.go#L953-L960",
    "No release is known to fix it. Only a driver that calls RegistrationStatus meets it.",
    race=True,
)
SAME_RESOURCE_ID = UpstreamFault(
    "kubelet-repeats-resource-id",
    "kubernetes",
    "takes each device's first CDI id as its resourceID without merging equal ones, and the API server then refuses "
    "the pod's status",
    "https://github.com/kubernetes/api/blob/v0.34.3/core/v1/types.go#L3400-L3406",
    "List each device's own CDI id first in the reply.",
)

FAULTS = {
    fault.id: fault
    for fault in (
        UPDATED_SLICE_LOST,
        METADATA_ERROR_DROPPED,
        ABANDONED_CALL_GOES_ON,
        REGISTRATION_STATUS_RACES,
        SAME_RESOURCE_ID,
    )
}
