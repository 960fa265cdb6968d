"""The driver's ResourceSlices."""

import secrets
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.slices import Slices, capacity_keys, devices_in
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.failures import Cause, failing_as
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for

_OUTDATED = "dra-conformance.test/outdated"


class Inventory:
    def __init__(self, client: NodeClient, log_tail: Callable[[], str]) -> None:
        self._client, self._log_tail = client, log_tail
        # Every device that was seen, also one that the driver has since withdrawn.
        self.known: dict[DeviceId, Object] = {}

    def slices(self) -> Slices:
        """Those that can serve the node."""
        published = self.slices_of_all_nodes()
        ours = Slices(found for found in published if found["spec"].get("nodeName") in (None, self._client.node.name))
        self.known |= devices_in(ours)
        return ours

    def devices(self) -> dict[DeviceId, Object]:
        return devices_in(self.slices())

    def name_in_report(self, device: DeviceId) -> str:
        """The same on each of the run's clusters, whose nodes have different names."""
        client, (pool, name) = self._client, device
        driver = client.name if client.name != client.first_driver else ""
        return "/".join(filter(None, [driver, pool.replace(client.node.name, "").strip("-./"), name]))

    def slices_of_all_nodes(self) -> Slices:
        return Slices(self._client.api.all(kinds.SLICE, fields=f"spec.driver={self._client.name}"))

    def has_mapped(self, devices: Collection[DeviceId]) -> bool:
        """Whether any of the devices is mapped to the node's allocatable resources."""
        return any(capacity_keys(self.known[device]) for device in devices)

    def multi_node_devices(self) -> set[DeviceId]:
        devices = devices_in([found for found in self.slices() if not found["spec"].get("nodeName")])
        return {name for name, device in devices.items() if not device.get("nodeName")}

    def wait_until_published(self, deadline: Deadline = Deadline.KUBELET_GRACE) -> set[DeviceId]:
        """Until it has devices. Its pools get a moment more to be complete, which INV-003 is there to demand."""
        with failing_as(Cause.SLICES_MISSING):
            slices = wait_for(
                f"{self._client.name} to publish devices for {self._client.node.name}",
                self.slices,
                devices_in,
                deadline,
                describe=lambda slices: f"{len(slices)} ResourceSlices, and no device. {self._log_tail()}",
            )
        if slices.wrong_slice_counts():
            with suppress(WaitTimeout):
                slices = wait_for(
                    "its pools to be complete",
                    self.slices,
                    lambda slices: slices and not slices.wrong_slice_counts(),
                    Deadline.DRIVER_REACTION,
                )
        return set(devices_in(slices))

    def wait_until_quiet(self) -> list[Object]:
        """Until the devices have stayed the same for a moment: a driver may publish its pools one by one."""
        self.wait_until_published()
        first_seen: dict[frozenset[DeviceId], float] = {}

        def is_quiet(slices: list[Object]) -> bool:
            since = first_seen.setdefault(frozenset(devices_in(slices)), time.monotonic())
            return bool(slices) and time.monotonic() - since > Deadline.SETTLE.seconds

        return wait_for("its devices to stop changing", self.slices, is_quiet, Deadline.DRIVER_START, describe=_count)

    def wait_for_devices(self, devices: Collection[DeviceId], deadline: Deadline) -> None:
        with failing_as(Cause.SLICES_MISSING):
            wait_for(
                "the devices to be published again",
                lambda: sorted(set(devices) - set(self.devices())),
                lambda missing: not missing,
                deadline,
                describe=lambda missing: f"{len(missing)} are missing: {', '.join(name for _, name in missing[:10])}",
            )

    def assert_rule_holds(self, what: str, rule: Callable[[Slices], list[str]]) -> None:
        """A driver writes its slices one at a time, so a rule may be broken for a moment, or hold for one."""
        self.wait_until_quiet()
        wait_for(what, lambda: rule(self.slices()), lambda problems: not problems, Deadline.DRIVER_REACTION)

    def wipe(self) -> None:
        """As the kubelet does when it starts, or has lost the driver."""
        self.delete(*self.slices().node_local())

    def delete(self, *slices: Object) -> None:
        for found in slices:
            self._client.api.delete(kinds.SLICE, found["metadata"]["name"])

    def forget_all_but(self, devices: Collection[DeviceId]) -> None:
        """For devices that only a fault made the driver publish."""
        self.known = {device: listing for device, listing in self.known.items() if device in devices}

    def prompt_publisher(self, pool: str) -> None:
        """Make and delete an empty slice of the pool. Whatever watches the driver's slices then looks at it anew."""
        client = self._client
        spec = {"driver": client.name, "nodeName": client.node.name}
        name = f"dra-conformance-{secrets.token_hex(4)}"
        body = kinds.SLICE.new(name, spec=spec | {"pool": {"name": pool, "generation": 0, "resourceSliceCount": 1}})
        body["metadata"]["labels"] = client.labels
        client.api.create(kinds.SLICE, body)
        client.api.delete(kinds.SLICE, name)

    def outdate(self) -> None:
        """Change a slice, as if the driver had last run on other hardware."""
        for found in self.slices().node_local():
            if devices := found["spec"].get("devices"):
                changed = [devices[0] | {"attributes": {_OUTDATED: {"bool": True}}}, *devices[1:]]
                self._client.api.patch(kinds.SLICE, found["metadata"]["name"], None, {"spec": {"devices": changed}})
                return

    def wait_for_update(self, deadline: Deadline) -> None:
        """After `outdate`. A driver need not notice, so `is_outdated` says what came of it."""
        with suppress(WaitTimeout):
            wait_for("the slice to be written", self.is_outdated, lambda old: not old, deadline)

    def is_outdated(self) -> bool:
        return any(_OUTDATED in (device.get("attributes") or {}) for device in self.devices().values())

    def versions(self) -> set[tuple[str, str]]:
        """They differ once a slice has been written."""
        return {(found["metadata"]["uid"], found["metadata"]["resourceVersion"]) for found in self.slices()}


def _count(slices: list[Object]) -> str:
    return f"{len(devices_in(slices))} devices in {len(slices)} ResourceSlices"
