"""For --no-sharing: the one pod that may use each claim. It is kept in a file, to outlive the driver."""

from contextlib import suppress

import msgspec

from node_common.checkpoint import PreparedClaim
from node_common.home import Home, write_atomically


class ClaimOwners:
    def __init__(self, home: Home) -> None:
        self._file = home.folder / "owners.json"
        self._owners: dict[str, str] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._owners = msgspec.json.decode(self._file.read_bytes(), type=dict[str, str])

    def take(self, claim_uid: str, claim: PreparedClaim, pod_uid: str) -> bool:
        """Whether the claim is this pod's, which it is if the pod is the first to ask."""
        # A claim that was prepared anew starts afresh, even if the driver missed the end of its owner.
        key = " ".join([claim_uid, *claim.pods])
        if key not in self._owners:
            self._save(self._owners | {key: pod_uid})
        return self._owners[key] == pod_uid

    def release(self, pod_uid: str) -> None:
        if pod_uid in self._owners.values():
            self._save({key: owner for key, owner in self._owners.items() if owner != pod_uid})

    def _save(self, owners: dict[str, str]) -> None:
        write_atomically(self._file, msgspec.json.encode(owners))
        self._owners = owners
