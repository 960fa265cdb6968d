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

    def with_another_uid(self) -> "ClaimRef":
        return ClaimRef(self.namespace, self.name)


def with_pools(devices: Iterable[DeviceId]) -> str:
    return shown(sorted(f"{pool}/{name}" for pool, name in devices))


def main_request(result: Object) -> str:
    """A subrequest's result says main/sub."""
    return str(result["request"].partition("/")[0])
