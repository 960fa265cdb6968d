"""A claim as a call names it, with what was allocated to it."""

import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown

# A pool and a name in it.
DeviceId = tuple[str, str]


@dataclass(frozen=True)
class ClaimRef:
    """A claim as a call on the driver's socket names it. `results` has what it was allocated of the driver."""

    namespace: str
    name: str
    uid: str = field(default_factory=lambda: str(uuid.uuid4()))
    # The allocation's results for the driver under test.
    results: tuple[Object, ...] = field(default=(), compare=False, repr=False)
    spec: Object = field(default_factory=dict, compare=False, repr=False)
    # The allocation's configuration, from the class and from the claim.
    config: tuple[Object, ...] = field(default=(), compare=False, repr=False)
    # The opaque parameters that the check added to the profile's claim.
    added_configs: tuple[Object, ...] = field(default=(), compare=False, repr=False)

    @property
    def device_names(self) -> set[DeviceId]:
        """The pool and the name of each allocated device."""
        return {(result["pool"], result["device"]) for result in self.results}

    @property
    def share_ids(self) -> list[str]:
        return [result["shareID"] for result in self.results if result.get("shareID")]

    @property
    def is_exclusive(self) -> bool:
        return not any(result.get("shareID") or result.get("adminAccess") for result in self.results)

    @property
    def size(self) -> str:
        """The same for two claims that hold as much."""
        return repr(sorted(sorted(result.get("consumedCapacity", {}).items()) for result in self.results))

    @property
    def devices_in_words(self) -> str:
        return ", ".join(sorted(name for _, name in self.device_names))

    @property
    def requests(self) -> list[str]:
        """The main names of those that have devices of the driver."""
        return list(dict.fromkeys(map(main_request, self.results)))

    def of_requests(self, requests: Collection[str]) -> "ClaimRef":
        return replace(self, results=tuple(result for result in self.results if main_request(result) in requests))

    def for_device(self, device: DeviceId, listing: Object) -> "ClaimRef":
        """As if it had been allocated all of that device, to make a twin or a successor of."""
        result = {key: value for key, value in self.results[0].items() if key not in ("shareID", "consumedCapacity")}
        if listing.get("allowMultipleAllocations"):
            amounts = {name: capacity["value"] for name, capacity in (listing.get("capacity") or {}).items()}
            result |= {"shareID": str(uuid.uuid4()), "consumedCapacity": amounts}
        return replace(self, results=(result | {"pool": device[0], "device": device[1]},))

    def moved_to(self, device: DeviceId) -> "ClaimRef":
        """As if its one result were for that device."""
        return replace(self, results=(self.results[0] | {"pool": device[0], "device": device[1]},))

    def with_another_uid(self) -> "ClaimRef":
        """A claim of the same name that the API server does not have."""
        return ClaimRef(self.namespace, self.name)


def with_pools(devices: Iterable[DeviceId]) -> str:
    """Devices for a message, each as pool/name."""
    return shown(sorted(f"{pool}/{name}" for pool, name in devices))


def main_request(result: Object) -> str:
    """A subrequest's result says main/sub."""
    return str(result["request"].partition("/")[0])
