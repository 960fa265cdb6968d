"""Tells a fault of the Go helper or the kubelet from a vendor's own with the same symptom. Each needs its evidence."""

import re
from contextlib import suppress

from packaging.version import Version

from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import HarnessError
from dra_conformance.failures import Cause
from dra_conformance.verdict import upstream
from dra_conformance.verdict.observation import Symptom, Upstream
from dra_conformance.verdict.upstream import UpstreamFault
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout
from node_agent import protocol

_SLICE_FAULT_FIXED_IN = Version("0.37.0rc0")
# The helper's own words, and its own file.
_METADATA_ERROR = "Failed to write device metadata"
_LOCK_FILE = "serialize.lock"


class UpstreamFaults:
    def __init__(self, client: NodeClient, installation: Installation, inventory: Inventory, claims: Claims) -> None:
        self._client, self._installation, self._inventory, self._claims = client, installation, inventory, claims

    def behind(self, symptom: Symptom, *, stalled_at: str | None = None) -> Upstream | None:
        """While the node is as the failure left it. `stalled_at` is the file at which a fault stalled the driver."""
        if symptom.is_recommendation:
            # It asks the vendor to take the way round.
            return None
        if symptom.cause == Cause.SAME_RESOURCE_ID:
            # The container runs, and only the status that the kubelet made of a valid reply is refused.
            return Upstream(upstream.SAME_RESOURCE_ID.id, self._client.cluster.handle.kubernetes)
        may_be_helpers = stalled_at == _LOCK_FILE or symptom.cause in (Cause.SLICES_MISSING, Cause.METADATA_MISSING)
        with suppress(AssertionError, HarnessError):
            version = self.helper_version() if may_be_helpers else None
            if version and (fault := self._of_helper(symptom, version, stalled_at)):
                return Upstream(fault.id, version)
        return None

    def helper_version(self) -> str | None:
        """From the build info of the program that runs."""
        return self._client.call(protocol.GoModuleVersion(self._installation.registration.pid, upstream.HELPER_MODULE))

    def _of_helper(self, symptom: Symptom, version: str, stalled_at: str | None) -> UpstreamFault | None:
        if symptom.cause == Cause.SLICES_MISSING:
            return upstream.UPDATED_SLICE_LOST if _has_slice_fault(version) and self._returns_when_prompted() else None
        if symptom.cause == Cause.METADATA_MISSING:
            return upstream.METADATA_ERROR_DROPPED if self._logged_metadata_error(symptom) else None
        # No code of the driver's has run before that lock is taken.
        is_late_work = symptom.cause is not None and symptom.cause in Cause.LEFT_BEHIND | Cause.STILL_HELD
        return upstream.ABANDONED_CALL_GOES_ON if stalled_at == _LOCK_FILE and is_late_work else None

    def _returns_when_prompted(self) -> bool:
        """The helper's last look at the pool met its cached copy. That has expired now, so one more look mends it.

        A driver that does not watch its slices, or that has withdrawn the devices itself, stays without them.
        """
        inventory = self._inventory
        missing = inventory.known.keys() - inventory.devices().keys()
        if not (missing and self._client.cluster.needs.touches_driver):
            return False
        for pool in {pool for pool, _ in missing}:
            inventory.prompt_publisher(pool)
        try:
            inventory.wait_for_devices(missing, Deadline.DRIVER_START)
        except WaitTimeout:
            return False
        return True

    def _logged_metadata_error(self, symptom: Symptom) -> bool:
        lines = [line for line in self._installation.output().splitlines() if _METADATA_ERROR in line]
        claims = [claim for uid, claim in self._claims.allocated.items() if uid in symptom.claims or not symptom.claims]
        return any(re.search(rf"{claim.namespace}\W+{claim.name}\b", line) for claim in claims for line in lines)


def _has_slice_fault(version: str) -> bool:
    """A pseudo-version counts as the release that it names."""
    release = re.match(r"v\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?", version)
    return release is not None and Version(release[0]) < _SLICE_FAULT_FIXED_IN
