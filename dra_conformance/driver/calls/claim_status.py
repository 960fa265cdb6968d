"""Reads a claim's status.devices, and writes into it as another driver would."""

from dra_conformance.driver.devices import status_rules
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object


class ClaimStatus:
    def __init__(self, client: NodeClient) -> None:
        self._client, self._api = client, client.api

    def entries(self, claim: ClaimRef) -> list[Object]:
        """Those of every driver."""
        return list(self._present(claim)["status"].get("devices", []))

    def own_entries(self, claim: ClaimRef) -> list[Object]:
        """Those of the driver under test."""
        return [entry for entry in self.entries(claim) if entry["driver"] == self._client.name]

    def incomplete(self, claim: ClaimRef) -> list[str]:
        """The claim's devices that have no entry, or one that says that they are not Ready."""
        return status_rules.incomplete(claim, self.own_entries(claim))

    def set_foreign_entry(self, claim: ClaimRef) -> Object:
        """Write an entry as the other driver of a mixed claim would, and return it."""
        results = self._present(claim)["status"]["allocation"]["devices"]["results"]
        foreign = [result for result in results if result["driver"] != self._client.name][-1]
        entry = {key: foreign[key] for key in ("driver", "pool", "device")} | {"data": {"set": True}}
        applied = kinds.CLAIM.new(claim.name, claim.namespace, status={"devices": [entry]})
        path = f"{kinds.CLAIM.path(claim.namespace, claim.name)}/status"
        self._api.raw("PATCH", path, applied, {"fieldManager": entry["driver"]}, "application/apply-patch+yaml")
        return entry

    def _present(self, claim: ClaimRef) -> Object:
        found = self._api.get(kinds.CLAIM, claim.name, claim.namespace)
        if found is None:
            raise HarnessError(f"Claim {claim.name} is gone.")
        return found
