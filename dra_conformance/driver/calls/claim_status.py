"""Reads a claim's status.devices, and writes into it as another driver would."""

import json
from dataclasses import replace

from dra_conformance.driver.devices import status_rules
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import Api
from dra_conformance.kube.kinds import Object
from dra_conformance.text import as_json
from dra_conformance.workloads.claim import Claim
from dra_conformance.workloads.pod import Pod


class ClaimStatus:
    def __init__(self, client: NodeClient) -> None:
        self._client, self._api = client, client.api

    def entries(self, claim: ClaimRef) -> list[Object]:
        """Those of every driver."""
        return list(present(self._api, claim)["status"].get("devices", []))

    def own_entries(self, claim: ClaimRef) -> list[Object]:
        """Those of the driver under test."""
        return [entry for entry in self.entries(claim) if entry["driver"] == self._client.name]

    def incomplete(self, claim: ClaimRef) -> list[str]:
        """The claim's devices that have no entry, or one that says that they are not Ready."""
        return status_rules.incomplete(claim, self.own_entries(claim))

    def lacking(self, claim: ClaimRef, earlier: list[Object]) -> list[str]:
        """What the entries had for an earlier pod, and do not have now."""
        return status_rules.lacking(self.own_entries(claim), earlier)

    def left_from(self, pod: Pod, then: ClaimRef, now: ClaimRef) -> list[str]:
        """Where the entries still name a pod that has gone, or a device that the claim had for it."""
        gone = [pod.name, pod.uid, *(name for _, name in then.device_names - now.device_names)]
        return status_rules.naming(self.own_entries(now), gone)

    def signs_of_use(self, claim: ClaimRef, unused: list[Object]) -> list[str]:
        """Where the entries say that a device is set up. `unused` has those of a claim that was never prepared."""
        return status_rules.signs_of_use(self.own_entries(claim), unused)

    def with_device_of(self, other_driver: str, device: str, claim: ClaimRef) -> ClaimRef:
        """As if the claim had that device too, to make a successor of."""
        request = {"name": "other", "exactly": {"deviceClassName": other_driver}}
        result = {"request": "other", "driver": other_driver, "pool": self._client.node.name, "device": device}
        devices = claim.spec["devices"] | {"requests": [*claim.spec["devices"]["requests"], request]}
        return replace(claim, spec={"devices": devices}, results=(*claim.results, result))

    def other_writer(self, mixed: Claim | ClaimRef) -> "OtherWriter":
        """Of a claim that has devices of another driver too."""
        return OtherWriter(self._api, ClaimRef(mixed.namespace, mixed.name), self._client.name)


class OtherWriter:
    """Keeps an entry in status.devices, as the other driver of a claim would."""

    def __init__(self, api: Api, claim: ClaimRef, driver_under_test: str) -> None:
        self._api, self._claim, self.writes = api, claim, 0
        results = objects.allocation_results(present(api, claim))
        result = [one for one in results if one["driver"] != driver_under_test][-1]
        self._key = {name: result[name] for name in ("driver", "pool", "device")}
        self._revision: str | None = None
        self._damage: str | None = None

    def write(self) -> None:
        """Each time with other data."""
        claim, self.writes = self._claim, self.writes + 1
        applied = kinds.CLAIM.new(claim.name, claim.namespace, status={"devices": [self._entry()]})
        path, query = f"{kinds.CLAIM.path(claim.namespace, claim.name)}/status", {"fieldManager": self._key["driver"]}
        written = self._api.raw("PATCH", path, applied, query | {"force": True}, "application/apply-patch+yaml")
        self._revision = json.loads(written)["metadata"]["resourceVersion"]

    def get_in_first(self) -> None:
        """Before a write of the driver's. Not before its retry, or a driver that retries could never succeed."""
        if present(self._api, self._claim)["metadata"]["resourceVersion"] != self._revision:
            self._damage = self.damage()
            self.write()

    def damage(self) -> str | None:
        """What has become of the entry, if it was ever not as written."""
        entries = present(self._api, self._claim)["status"].get("devices", [])
        found = next((entry for entry in entries if self._key.items() <= entry.items()), None)
        if self._damage or not self.writes or (found and found.get("data") == self._entry()["data"]):
            return self._damage
        return f"it has the data {as_json(found.get('data'))}, and not the latest" if found else "it is gone"

    def _entry(self) -> Object:
        return self._key | {"data": {"write": self.writes}}


def present(api: Api, claim: Claim | ClaimRef) -> Object:
    """The claim's object, which must still be there."""
    found = api.get(kinds.CLAIM, claim.name, claim.namespace)
    if found is None:
        raise HarnessError(f"Claim {claim.name} is gone.")
    return found
