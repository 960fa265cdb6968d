"""Blame by control: before a failure is put on the driver, the cluster must be seen to work without it."""

import re
from contextlib import suppress

from dra_conformance.cluster import versions
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.oracles.delivery import DeliveryOracle
from dra_conformance.driver.oracles.state import StateOracle
from dra_conformance.errors import HarnessError
from dra_conformance.kube.kinds import Object

# As the Go helper logs it.
_DROPPED = re.compile(r"dropped by the apiserver, probably because these features are disabled: ([\w ]+)")


class ClusterControl:
    def __init__(
        self,
        client: NodeClient,
        installation: Installation,
        inventory: Inventory,
        pods: Pods,
        delivery: DeliveryOracle,
        state: StateOracle,
    ) -> None:
        self._client, self._installation, self._inventory, self._pods = client, installation, inventory, pods
        self._delivery, self._state = delivery, state

    def excuse(self) -> str | None:
        """None if a pod without a claim is bound and starts, a command runs in it, and no field is dropped."""
        with suppress(HarnessError):
            if exited := self._installation.stand_ins.excuse():
                return exited
        if self._client.node.kubelet_stopped:
            return None
        try:
            pod = self._pods.without_claim()
            # A refusal comes from the driver, by way of a runtime that works.
            self._pods.refusal_of(pod)
            self._pods.release(pod)
        except (AssertionError, HarnessError) as error:
            return f"The cluster does not run a pod without a claim either. {error}"
        with suppress(HarnessError):
            if unmet := self._installation.unmet_set_up():
                return f"A part of the driver has never been run. {unmet}"
            # With --stock, what is dropped here is dropped for the driver's users too.
            is_stock = self._client.cluster.needs.stock_sync
            return self._spec_too_new() or (None if is_stock else self.dropped_fields())
        return None

    def _spec_too_new(self) -> str | None:
        """To write a newer version of CDI than this runtime loads is no fault of the driver."""
        runtime = self._client.node.object()["status"]["nodeInfo"]["containerRuntimeVersion"]
        newest, before = versions.newest_cdi_version(runtime), self._state.at_first
        specs = self._delivery.specs()
        # On a cluster that people use, other drivers write specs too.
        is_alone = self._client.cluster.dedicated
        own = [path for path, text in specs.texts.items() if is_alone or self._client.name in text]
        own += [path for path, text in specs.texts.items() if before and before.specs.get(path) != text]
        for path in own:
            if newest and (version := specs.published_version(path)) and version > newest:
                return (
                    f"{path} has cdiVersion {version}, and {runtime.replace('://', ' ')} loads only up to {newest}. "
                    "Judge this driver on a newer runtime: docs/clusters.md#environment-variables says how."
                )
        return None

    def dropped_fields(self) -> str | None:
        """What the API server silently drops from the driver's slices, because a gate that this version has is off."""
        handle = self._client.cluster.handle
        needs = versions.requirements(handle.kubernetes)
        off = {gate for feature in needs.keys() - handle.features.keys() for gate in needs[feature].gates}
        if not (off := off - {gate for gate, on in handle.gates.items() if on}):
            return None
        logged = {gate for found in _DROPPED.findall(self._installation.output()) for gate in found.split()} & off
        fields = {name for found in self._inventory.slices() for name in fields_written_and_dropped(found)}
        if not (logged or fields):
            return None
        return (
            f"The API server drops {', '.join(sorted(fields)) or 'fields'} from the driver's ResourceSlices, "
            f"and has these feature gates off: {', '.join(sorted(logged or off))}."
        )


def fields_written_and_dropped(found: Object) -> set[str]:
    """The API server notes who wrote a field before it drops it."""
    specs = (entry.get("fieldsV1", {}).get("f:spec", {}) for entry in found["metadata"].get("managedFields", []))
    written = {name.removeprefix("f:") for spec in specs for name in spec}
    return written - {".", "devices"} - set(found["spec"])
