"""What follows every check of the driver under test: its clean-up, which ends in the state oracle."""

from contextlib import suppress
from typing import NamedTuple

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.wire import Wire
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.faults.disruptions import Disruptions
from dra_conformance.driver.launch import accounts
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.oracles import state_rules
from dra_conformance.driver.oracles.state import StateOracle
from dra_conformance.verdict.observation import RefusedWrite
from dra_conformance.verdict.rights import AllowedRequest
from dra_conformance.waiting.waits import WaitTimeout


class Leak(NamedTuple):
    text: str
    # Files that are left trouble no later check. A device that is held or missing does.
    spoils_node: bool


class Aftermath:
    def __init__(
        self,
        installation: Installation,
        claims: Claims,
        wire: Wire,
        state: StateOracle,
        disruptions: Disruptions,
        discovered: Discovered,
    ) -> None:
        self._installation, self._claims, self._wire, self._state = installation, claims, wire, state
        self._disruptions, self._discovered = disruptions, discovered

    def restore(self) -> None:
        """Put the driver back as the check found it, and unprepare what was prepared behind the kubelet's back."""
        self._disruptions.restore()
        for claim in self._wire.outstanding_claims():
            if self._wire.unprepare(claim).errors:
                # What it then still holds is for the oracle to find.
                with suppress(WaitTimeout):
                    self._wire.unprepare_with_retries(claim)
        self._claims.drop_placeholders()

    def free(self, claim: ClaimRef) -> None:
        self._wire.unprepare(claim)
        self._claims.delete(claim)

    def allowed_requests(self) -> list[AllowedRequest]:
        """Once the check has ended, and before `refused_writes`."""
        if not self._discovered.has(DriverFeature.RUNS_IN_POD):
            return []
        return sorted(accounts.allowed_requests(self._installation.refused_writes.trail.of_check()))

    def refused_writes(self) -> list[RefusedWrite]:
        """Once the check has ended, however it did."""
        if self._disruptions.spoilt:
            self._installation.refused_writes.excuse()
        return self._installation.refused_writes.take()

    def find_leak(self) -> Leak | None:
        """Once the check's pods and claims are gone. A crash meanwhile fails the check."""
        self._installation.assert_survived()
        if self._disruptions.spoilt:
            return None
        if found := self._state.differences(hopeless=self._discovered.unrestored):
            harmless = set(found) <= {state_rules.SPECS, state_rules.FILES, state_rules.MOUNTS}
            return Leak(f"The node is not as it was:{state_rules.in_words(found)}", spoils_node=not harmless)
        try:
            self._state.assert_used_devices_free()
        except AssertionError as error:
            self._installation.assert_survived()
            return Leak(str(error), spoils_node=True)
        return None
