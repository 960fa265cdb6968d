"""A claim that outlives its pod, and serves the next."""

from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.discovered import Discovered
from dra_conformance.errors import HarnessError
from dra_conformance.failures import Cause, failing_as
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for
from dra_conformance.workloads.claim import Claim
from dra_conformance.workloads.pod import Pod


class ClaimReuse:
    def __init__(self, claims: Claims, pods: Pods, node: str, discovered: Discovered) -> None:
        self._claims, self._pods, self._node, self._discovered = claims, pods, node, discovered

    def end_keeping_allocation(self, pod: Pod) -> Claim:
        """Its claim is unprepared and stays allocated, as when the next pod has reserved it in time."""
        claim = pod.claims()[0]
        with claim.kept_allocated():
            pod.delete()
            with failing_as(Cause.UNPREPARE_FAILED):
                pod.wait_until_gone(Deadline.UNPREPARE)
            with harness_duty():
                wait_for(f"{claim} to be reserved for no pod", claim.reserved_for, lambda pods: not pods)
        if not claim.devices():
            raise HarnessError(f"Kubernetes deallocated {claim}, though it had no finalizer.")
        return claim

    def next_pod_on_same_allocation(self, pod: Pod) -> Pod:
        """End the pod, and make another with its claim."""
        return self._pods.on_freed_devices(self.end_keeping_allocation(pod))

    def next_pod_on_new_allocation(self, pod: Pod) -> Pod:
        """The claim is deallocated in between. If a second claim fits beside it, it then gets that one's devices."""
        claim = pod.claims()[0]
        other = self._claims.held_if_it_fits() if self._discovered.fit > 1 else None
        self._pods.release(pod)
        if other is None:
            return self._pods.new(claim)
        claim.allocate(list(other.results), self._node, list(other.config) or None)
        self._claims.delete(other)
        return self._pods.on_freed_devices(claim)
