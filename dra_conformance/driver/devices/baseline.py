"""What a good prepare of this driver looks like. Discovery learns it from clean runs, and the oracle holds it to it."""

from dataclasses import dataclass
from typing import Literal

import msgspec

from dra_conformance.driver.devices import metadata
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container import ContainerView
from dra_conformance.driver.devices.container_edits import CORES, MOUNT, Edits, kinds_of, masked
from dra_conformance.driver.devices.kubelet_checkpoint import PreparedDevice

Place = Literal["CDI edits", "container"]
CDI_SPEC: Place = "CDI edits"
CONTAINER: Place = "container"


@dataclass(frozen=True)
class Delivery:
    """What the driver gave for one claim."""

    claim: ClaimRef
    reply: tuple[PreparedDevice, ...]
    # Without the names of the claim and its pod. A claim that was prepared on the socket has no container.
    edits: dict[Place, Edits]
    # Its devices' traits. Only devices that have the same are expected to be alike.
    device_type: frozenset[str] = frozenset()
    is_partition: bool = False
    cores: frozenset[int] = frozenset()

    @property
    def cdi_ids(self) -> list[str]:
        return list(dict.fromkeys(cdi_id for device in self.reply for cdi_id in device.cdi_ids))


class Baseline(msgspec.Struct):
    """As it stands at first, it expects nothing."""

    # A container without a claim.
    control: ContainerView | None = None
    control_passes_probe: bool = False
    lists_devices: bool = False
    has_cdi_ids: bool = False
    # The CDI edits mount device metadata for each request.
    has_metadata: bool = False
    device_type: frozenset[str] = frozenset()
    claim_size: str = ""
    kinds: dict[Place, frozenset[str]] = {}
    # Where two claims that were held at once had different edits: on different devices, and on one.
    tells_devices_apart: frozenset[Place] = frozenset()
    tells_shares_apart: frozenset[Place] = frozenset()
    cores_apart: bool = False
    # The keys of edits that all devices have, and of those that change from claim to claim. None until that was seen.
    common: frozenset[str] = frozenset()
    changing: frozenset[str] | None = None
    # The rules that the clean runs already broke. Each is reported once, by the check that is about it.
    broken_rules: frozenset[str] = frozenset()

    def learn_from_first(self, first: Delivery) -> None:
        self.lists_devices, self.has_cdi_ids = bool(first.reply), bool(first.cdi_ids)
        self.has_metadata = len(metadata_mounts(first.edits[CDI_SPEC])) >= len(first.claim.requests)
        self.device_type, self.claim_size = first.device_type, first.claim.size
        self.kinds = {place: kinds_of(edits) for place, edits in first.edits.items()}

    def learn_from_pair(self, first: Delivery, second: Delivery) -> None:
        """The two were held at once."""
        differing = frozenset(place for place in first.edits if first.edits[place] != second.edits[place])
        if first.claim.device_names == second.claim.device_names:
            self.tells_shares_apart = differing
        else:
            self.tells_devices_apart = differing
        self.common = frozenset(edit.key for place in first.edits for edit in first.edits[place] & second.edits[place])
        self.cores_apart = CORES in self.kinds.get(CONTAINER, ()) and first.cores.isdisjoint(second.cores)

    def learn_from_repeat(self, earlier: Delivery, again: Delivery, other: Delivery | None) -> None:
        """`again` is a new claim for the devices of `earlier`. `other` was on other devices."""
        changing: set[str] = set()
        for place, edits in again.edits.items():
            # What another device showed is no noise: the claim may have been given that device.
            new = edits - earlier.edits[place] - (other.edits[place] if other else frozenset())
            known = {edit.key for edit in earlier.edits[place]}
            # A number in the name may be the device's, so the same edit of another device would have another key.
            changing |= {edit.key if edit.key in known and not _has_digit(edit.name) else edit.kind for edit in new}
        self.changing = frozenset(changing)
        if other:
            self.tells_devices_apart = frozenset(
                place
                for place in self.tells_devices_apart
                if masked(earlier.edits[place], changing) != masked(other.edits[place], changing)
            )


def metadata_mounts(edits: Edits) -> Edits:
    return frozenset(edit for edit in edits if edit.kind == MOUNT and metadata.FOLDER in edit.name)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
