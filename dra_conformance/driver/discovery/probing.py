"""Discovery's single looks at the driver. Each returns the features that it has decided."""

from contextlib import suppress
from pathlib import PurePosixPath

from dra_conformance.catalogue.driver_features import DriverFeature as Has
from dra_conformance.cluster import versions
from dra_conformance.driver.aftermath import Aftermath
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.health import Health
from dra_conformance.driver.calls.wire import Wire
from dra_conformance.driver.devices import claim_specs
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.devices.slices import capacity_keys, skipped_operations, standard_attributes
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.discovery import gates
from dra_conformance.driver.faults.tracer import TracerClient
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.oracles.delivery import DeliveryOracle
from dra_conformance.driver.oracles.state import CapacityNotServed, StateOracle
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import as_json
from dra_conformance.workloads.pod import Pod
from node_agent import protocol

STRAY_FIELD = {"draConformanceStrayField": True}


class Probes:
    def __init__(
        self,
        client: NodeClient,
        installation: Installation,
        inventory: Inventory,
        claims: Claims,
        delivery: DeliveryOracle,
        state: StateOracle,
        aftermath: Aftermath,
        discovered: Discovered,
        wire: Wire,
        health: Health,
        tracer: TracerClient,
    ) -> None:
        self._client, self._installation, self._inventory, self._claims = client, installation, inventory, claims
        self._wire, self._health, self._delivery, self._state = wire, health, delivery, state
        self._aftermath, self._found, self._tracer = aftermath, discovered, tracer

    def slice_features(self) -> dict[Has, bool]:
        slices, devices = self._inventory.slices(), self._inventory.known.values()
        return {
            Has.NODE_LOCAL_SLICES: bool(slices.node_local()),
            Has.CONSUMABLE_CAPACITY: any(device.get("allowMultipleAllocations") for device in devices),
            Has.PARTITIONS: any(device.get("consumesCounters") for device in devices),
            Has.BINDING_CONDITIONS: any(device.get("bindingConditions") for device in devices),
            Has.DEVICE_TAINTS: any(device.get("taints") for device in devices),
            Has.STANDARD_ATTRIBUTES: any(map(standard_attributes, devices)),
            Has.NODE_ALLOCATABLE: any(map(capacity_keys, devices)),
            Has.OWNED_SLICES: any(one["metadata"].get("ownerReferences") for one in slices.node_local()),
            Has.MULTI_NODE_POOLS: bool(self._inventory.multi_node_devices()),
            Has.SKIPS_NODE_OPERATIONS: any(skipped_operations(found["spec"]) for found in slices),
        }

    def hidden_by_cluster(self) -> dict[Has, tuple[SkipKind, str]]:
        """An API server that lacks a feature drops its fields from the slices, so the driver may yet have it."""
        handle = self._client.cluster.handle
        gated = gates.OF_SLICE_FIELDS.items()
        refusals = {has: versions.refusal([needed], handle.kubernetes, handle.features) for has, needed in gated}
        return {has: (refusal.kind, refusal.reason) for has, refusal in refusals.items() if refusal}

    def prepared_features(self, pod: Pod) -> dict[Has, bool]:
        """Once the kubelet has had the pod's claim prepared."""
        claim, reply, before = self._claims.of(pod), self._delivery.reply_for(pod), self._state.at_first
        specs = self._delivery.specs().texts
        files = self._client.call(protocol.GetNodeState(self._client.state_paths)).files
        written = [path for path, text in specs.items() if before and before.specs.get(path) != text]
        # On a cluster that people use, other drivers write specs too.
        written = [path for path in written if self._client.cluster.dedicated or claim.uid in path + specs[path]]
        self._found.cdi_folders = sorted({str(PurePosixPath(path).parent) for path in written})
        return {
            Has.CDI: any(device.cdi_ids for device in reply),
            Has.CDI_SPEC_PER_CLAIM: bool(written),
            Has.DEVICES_IN_REPLY: bool(reply),
            Has.EXCLUSIVE_DEVICES: claim.is_exclusive,
            Has.CLAIM_STATUS: bool(self._claims.status.own_entries(claim)),
            Has.STATE_FILES: any(size and not path.endswith((".lock", ".log")) for path, size in files.items()),
        } | ({Has.FAILING_PREPARE: True} if written else {})

    def health(self) -> dict[Has, bool]:
        return {Has.HEALTH: self._health.is_offered()}

    def largest_claim(self) -> dict[Has, bool]:
        """Times a prepare of all of a device, and sees whether a second claim for it is then refused."""
        found, size = self._found, None
        if "capacity" in found.smallest.fields:
            shared = next(claim for claim in self._claims.allocated.values() if claim.share_ids)
            size = claim_specs.whole_device(self._inventory.known[min(shared.device_names)])
        if claim := self._claims.held_if_it_fits(size=size):
            self._claims.wait_for_binding_conditions(claim)
            answer = self._wire.prepare(claim)
            assert not answer.timed_out, (
                f"NodePrepareResources for {(size or found.smallest).description} hangs.\n{answer}"
            )
            if claim.is_exclusive and not answer.errors:
                twin = self._claims.twin(claim)
                found.refuses_overlap = self._wire.prepare(twin).refuses(twin)
                self._aftermath.free(twin)
            self._aftermath.free(claim)
            found.prepare_seconds = answer.seconds
            if size and not answer.errors:
                found.whole_device = size
            elif size:
                found.notes.append(f"It refuses all of one device: {answer.error_for(claim)}")
                # Then it would refuse the last share too.
                found.fit = max(1, found.fit - (not found.more_fit and found.has(Has.CPU_PINNING)))
        return {}

    def footprint(self) -> dict[Has, bool]:
        """Traces a claim, so that the state oracle of every check knows where else to look."""
        traces = []

        def trace_a_claim() -> None:
            if claim := self._claims.held_if_it_fits():
                self._claims.wait_for_binding_conditions(claim)
                for call in (self._wire.prepare, self._wire.unprepare):
                    with self._tracer.attached():
                        call(claim)
                    traces.append(self._tracer.operations())
                self._claims.delete(claim)

        with suppress(CannotApply):
            if self._client.cluster.dedicated:
                trace_a_claim()
            if traces:
                with self._state.following(*traces) as is_worth_repeating:
                    if is_worth_repeating:
                        trace_a_claim()
                self._found.footprint = self._state.footprint
        self._claims.delete_held()
        return {}

    def all_that_fit(self) -> dict[Has, bool]:
        """Pods have tried two claims at once. If the driver serves fewer than fit, other checks keep to that many."""
        found = self._found
        if found.fit > 2:
            try:
                self._state.assert_serves_all_that_fit()
            except CapacityNotServed as failure:
                found.fit, found.more_fit = max(1, failure.served), False
                # A driver that pins cores may keep the last of them for the containers that have no claim.
                if not (found.has(Has.CPU_PINNING) and failure.is_last):
                    raise
            finally:
                self._aftermath.restore()
        return {}

    def refused_config(self) -> dict[Has, bool]:
        """Looks for a configuration that makes prepare fail."""
        config = (self._client.profile.configs.invalid or [STRAY_FIELD])[0]
        if (claim := self._claims.held_unless_denied([config])) is None:
            return {Has.FAILING_PREPARE: self._found.has(Has.CDI_SPEC_PER_CLAIM)}
        answer = self._wire.prepare(claim)
        assert not answer.timed_out, f"NodePrepareResources with the configuration {as_json(config)} hangs.\n{answer}"
        self._installation.assert_survived()
        self._aftermath.free(claim)
        self._found.refused_config = config if answer.refuses(claim) else None
        return {Has.FAILING_PREPARE: answer.refuses(claim) or self._found.has(Has.CDI_SPEC_PER_CLAIM)}
