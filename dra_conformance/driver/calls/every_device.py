"""Has the scheduler allocate each of the driver's devices, so that none is used which the profile rules out."""

from collections.abc import Iterator, Sequence

from dra_conformance.catalogue.coverage import Coverage, Input, Tally
from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.devices import sample, traits
from dra_conformance.driver.devices.claim_ref import ClaimRef, DeviceId
from dra_conformance.driver.devices.claim_specs import MOST_DEVICES, joined
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.devices.selectors import look_alike, selector_for
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.failures import set_up
from dra_conformance.kube.kinds import Object

_NOT_ALLOCATED = "the scheduler gives it to no claim of the profile"
_NOT_IN_SAMPLE = "there are more than are tested"


class EveryDevice:
    def __init__(
        self, client: NodeClient, claims: Claims, inventory: Inventory, discovered: Discovered, coverage: Coverage
    ) -> None:
        self._client, self._claims, self._inventory = client, claims, inventory
        self._found, self._coverage = discovered, coverage

    def batches(self, most: int) -> Iterator[list[ClaimRef]]:
        """Held claims of the smallest size for up to `most` devices. A batch has as many as can be allocated at once.

        Delete the claims of a batch before taking the next.
        """
        with set_up():
            self._inventory.wait_until_published()
        devices = self._inventory.devices()
        own = {name: device for name, device in devices.items() if self._found.is_own(device)}
        left, tally = sample.sample(traits.grouped(own, traits.fitting_detail(own)).values(), most), self._tally()
        for device in own.keys() - set(left):
            tally.not_tested(self._inventory.name_in_report(device), _NOT_IN_SAMPLE)
        served: list[ClaimRef] = []
        # The profile may rule out those of the sample, and allow others.
        wanted = most if len(own) > most else 0
        while left and (batch := self._next_batch(left, served, min(most, self._most_at_once()), wanted)):
            served += batch
            yield batch
        if not served:
            # This says why there is none.
            with set_up():
                claim = self._claims.held()
            yield [claim]
        for device in left:
            tally.not_tested(self._inventory.name_in_report(device), _NOT_ALLOCATED)

    def together(self, batch: Sequence[ClaimRef]) -> list[ClaimRef]:
        """For twins or successors: as few claims as can hold the devices of these."""
        most = MOST_DEVICES // max(max(len(claim.results), len(claim.config)) for claim in batch) or 1
        return [joined(batch[start : start + most]) for start in range(0, len(batch), most)]

    def used(self) -> list[Object]:
        """Those that the check's claims were allocated, as their slices list them."""
        names = {device for claim in self._claims.allocated.values() for device in claim.device_names}
        return [device for name, device in self._inventory.known.items() if name in names]

    def count(self, claims: Sequence[ClaimRef]) -> None:
        """For the statement: their devices are tested."""
        tally = self._tally()
        for device in (device for claim in claims for device in claim.device_names):
            tally.tested(self._inventory.name_in_report(device))

    def _next_batch(self, left: list[DeviceId], served: list[ClaimRef], most: int, wanted: int) -> list[ClaimRef]:
        """It takes their devices out of `left`. Until `wanted` claims are made in all, any other device will do too."""
        batch: list[ClaimRef] = []
        # The batch before may have changed attributes.
        self._inventory.devices()
        was_refused = False
        while left and len(batch) < most:
            earlier = [*served, *batch]
            claim = None if was_refused else self._written(earlier, left) or self._scheduled(left)
            if was_refused := claim is None:
                claim = self._claims.held_if_it_fits() if len(earlier) < wanted else None
            if claim is None:
                break
            if claim.device_names.isdisjoint(left) and any(claim.device_names <= one.device_names for one in earlier):
                self._claims.delete(claim)
                break
            left[:] = [device for device in left if device not in claim.device_names]
            batch.append(claim)
        return batch

    def _scheduled(self, left: list[DeviceId]) -> ClaimRef | None:
        found = self._found
        # Devices that the driver serves only together are left to the scheduler.
        if found.claim_devices > 1:
            return self._claims.held_if_it_fits()
        selector = selector_for(self._client.name, left, self._inventory.known, found.changing_attributes)
        return self._claims.held_if_it_fits(selector=selector)

    def _written(self, allocated: list[ClaimRef], left: list[DeviceId]) -> ClaimRef | None:
        """For a device that no selector can tell from one that was allocated, and that the profile thus allows too."""
        if not self._client.cluster.dedicated:
            return None
        known = self._inventory.known
        for claim in (claim for claim in allocated if len(claim.results) == 1):
            like = known[min(claim.device_names)]
            for pool, name in left:
                device = known[pool, name]
                is_plain = not device.get("consumesCounters") and device.get("taints") == like.get("taints")
                if is_plain and pool == claim.results[0]["pool"] and look_alike(device, like):
                    return self._claims.twin(claim.moved_to((pool, name)))
        return None

    def _most_at_once(self) -> int:
        found, total = self._found, len(self._inventory.known)
        if not (found.more_fit and self._client.cluster.dedicated):
            return max(1, found.fit)
        # A driver that pins cores may keep the last of them for the containers that have no claim.
        return total - (found.has(DriverFeature.CPU_PINNING) and found.has(DriverFeature.EXCLUSIVE_DEVICES))

    def _tally(self) -> Tally:
        return self._coverage.of(
            Input.DEVICES, map(self._inventory.name_in_report, sample.in_order(self._inventory.known))
        )
