"""Waits for the scheduler, and tells its verdict on the driver's devices from its silence."""

from contextlib import suppress

from dra_conformance.cluster import versions
from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.claim_specs import alternatives
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import HarnessError, MetKnownGap
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, harness_duty, wait_for
from dra_conformance.workloads.pod import Pod

_TOLERATIONS_GAP = "tolerations-not-allocated"
# How the API server refuses the status of a pod whose extended resource is a device with node allocatable mappings.
_MAPPING_REFUSED = '"<extended-resources>": no mapping found in pod reference'


class Scheduling:
    def __init__(self, client: NodeClient, inventory: Inventory) -> None:
        self._client, self._inventory = client, inventory

    def wait_until_bound(self, pod: Pod) -> None:
        """Fails if the scheduler finds no device for the pod's claim."""
        if not self._is_allocated(pod):
            # After a launch or a kubelet restart, the slices may be half a minute away.
            self._inventory.wait_until_published()
            if not self.fits(pod, Deadline.DRIVER_REACTION):
                self.skip_if_others_hold_devices(pod.namespace)
                raise WaitTimeout(
                    f"Waited {Deadline.DRIVER_REACTION} for the scheduler to allocate {pod.claims()[0]}.\n"
                    f"Last seen: {pod.describe(pod.object())}"
                )
        self._meet_tolerations_gap(pod)
        claims = [claim.object() or {} for claim in pod.claims()]
        if any(result.get("bindingConditions") for claim in claims for result in objects.allocation_results(claim)):
            self._wait_for_node(pod, "the binding conditions of its device to be true", Deadline.BINDING)
        else:
            with harness_duty():
                self._wait_for_node(pod, "the scheduler to bind it", Deadline.REACTION)

    def wait_until_bound_by_extended_resource(self, pod: Pod) -> None:
        def is_decided(seen: Object | None) -> bool:
            if not seen or seen["spec"].get("nodeName"):
                return True
            return _MAPPING_REFUSED in objects.condition(seen, "PodScheduled").get("message", "")

        try:
            with harness_duty():
                wait_for(
                    f"the scheduler to bind {pod}", pod.object, is_decided, Deadline.BINDING, describe=pod.describe
                )
        except HarnessError:
            self.skip_if_others_hold_devices(pod.namespace)
            raise
        if not pod.node_name():
            raise CannotApply(
                SkipKind.NOT_IN_VERSION,
                "this Kubernetes cannot give a device with node allocatable mappings as an extended resource: "
                "https://github.com/kubernetes/kubernetes/pull/141556",
            )

    def fits(self, pod: Pod, grace: Deadline) -> bool:
        """Whether its claim is allocated. A refusal gets `grace`, since the scheduler's view may be behind."""
        with harness_duty():
            wait_for(
                f"the scheduler to decide on {pod}",
                pod.object,
                lambda seen: not seen or objects.condition(seen, "PodScheduled") or self._is_allocated(pod),
                describe=pod.describe,
            )
        with suppress(WaitTimeout):
            wait_for(f"a device for {pod}", lambda: self._is_allocated(pod), deadline=grace)
        return self._is_allocated(pod)

    def skip_unless_slices_select_node(self, pod: Pod) -> None:
        """For a pod on a further node, which the driver's ResourceSlices need not cover."""
        if not self.fits(pod, Deadline.DRIVER_REACTION):
            raise CannotApply(SkipKind.TOO_FEW_NODES, f"the driver's slices do not select {self._client.node.name}")

    def others_hold_devices(self, own_namespace: str) -> bool:
        pools = {pool for pool, _ in self._inventory.known}
        return any(pool in pools for pool, _ in self.held_by_others(own_namespace))

    def held_by_others(self, own_namespace: str) -> set[DeviceId]:
        claims = self._client.api.each(kinds.CLAIM)
        theirs = (claim for claim in claims if claim["metadata"]["namespace"] != own_namespace)
        results = (result for claim in theirs for result in objects.allocation_results(claim))
        return {(result["pool"], result["device"]) for result in results if result["driver"] == self._client.name}

    def skip_if_others_hold_devices(self, own_namespace: str) -> None:
        if self.others_hold_devices(own_namespace):
            raise CannotApply(SkipKind.NO_ROOM, "no device is free: others' claims hold them")

    def _is_allocated(self, pod: Pod) -> bool:
        # A pod that is gone was evicted, so it had been bound.
        if (seen := pod.object()) is None or seen["spec"].get("nodeName"):
            return True
        return any(claim.devices() for claim in pod.claims()[:1])

    def _wait_for_node(self, pod: Pod, what: str, deadline: Deadline) -> None:
        seen = wait_for(
            f"{pod}: {what}",
            pod.object,
            lambda seen: not seen or seen["spec"].get("nodeName"),
            deadline,
            describe=pod.describe,
        )
        assert seen, f"{pod} was deleted as soon as it had its device.\n{pod.describe(seen)}"

    def _meet_tolerations_gap(self, pod: Pod) -> None:
        """Where the scheduler leaves tolerations out of the allocation, the pod is about to be evicted."""
        handle, gap = self._client.cluster.handle, versions.gaps()[_TOLERATIONS_GAP]
        if not gap.may_be_open_in(handle.kubernetes, handle.features):
            return
        claim = pod.claims()[0].object()
        if claim is None:
            raise HarnessError(f"The claim of {pod} is gone.")
        if not any(
            part.get("tolerations") for one in claim["spec"]["devices"]["requests"] for part in alternatives(one)
        ):
            return
        results, devices = objects.allocation_results(claim), self._inventory.devices()
        untolerated = [devices.get((one["pool"], one["device"]), {}) for one in results if not one.get("tolerations")]
        if any(map(_evicts, untolerated if results else devices.values())):
            raise MetKnownGap(gap.id, f"The device of {pod} has a NoExecute taint, which its claim tolerates.")


def _evicts(device: Object) -> bool:
    return any(taint["effect"] == "NoExecute" for taint in device.get("taints", []))
