"""What the NRI plugin does to a container that is being created: adds its devices, refuses it, or nothing."""

from contextlib import suppress

from fake_driver.hooks import DriverHooks, Holdings
from fake_driver.plugin.pod_claims import PodClaims
from fake_driver.plugin.shared_pool import free_cores
from fake_driver.state import cdi
from fake_driver.state.claim_owners import ClaimOwners
from node_common.api import NodeApi
from node_common.checkpoint import Grant, PreparedClaim, Refusal, read_checkpoint
from node_common.protos import nri_pb2


class Containers:
    def __init__(self, hooks: DriverHooks, api: NodeApi) -> None:
        """`api` is a connection of its own, so that no answer to the runtime waits behind a list of slices."""
        self._hooks, self._home = hooks, hooks.home
        self._pods, self._owners = PodClaims(api), ClaimOwners(hooks.home)
        self._prepared: dict[str, PreparedClaim] = {}

    def pod_starts(self, pod: nri_pb2.Pod) -> None:
        if self._hooks.reads_pods() and self._claims_beside(pod):
            self._pods.read_ahead(pod)

    def pod_stops(self, pod: nri_pb2.Pod) -> None:
        self._pods.forget(pod)
        self._owners.release(pod.uid)

    def create(self, pod: nri_pb2.Pod, container: nri_pb2.Container) -> nri_pb2.Adjustment | None:
        claims = self._claims_beside(pod)
        holdings = Holdings([], [], [grant for claim in self._prepared.values() for grant in claim.grants])
        for use in self._pods.of(pod) if claims and self._hooks.reads_pods() else []:
            if uid := claims.get(use.claim):
                holdings.pod.extend(self._prepared[uid].grants)
                if use.container == container.name:
                    holdings.container.extend(
                        grant for grant in self._grants(uid, pod) if use.request in (None, grant.request)
                    )
        # The runtime has applied CDI edits by now, so they tell of a claim without a call to the API server.
        if claims and not (holdings.container or cdi.shows_in(self._home.name, container.env)):
            self._require_shared_pool()
        added = self._hooks.through_nri(holdings)
        return _adjustment(self._home.name, added) if added else None

    def _claims_beside(self, pod: nri_pb2.Pod) -> dict[str, str]:
        """The UIDs of the prepared claims in the pod's namespace, by name."""
        # A damaged checkpoint must not stop every container of the node, so the last good one stands in.
        with suppress(Refusal):
            self._prepared = read_checkpoint(self._home)
        return {claim.name: uid for uid, claim in self._prepared.items() if claim.namespace == pod.namespace}

    def _grants(self, uid: str, pod: nri_pb2.Pod) -> list[Grant]:
        claim = self._prepared[uid]
        if self._hooks.shape.no_sharing and not self._owners.take(uid, claim, pod.uid):
            return self._hooks.for_second_pod(claim.name)
        return self._hooks.deliver(claim.grants)

    def _require_shared_pool(self) -> None:
        guards = self._hooks.shape.pin_cores and self._hooks.guards_empty_shared_pool
        if guards and not free_cores(self._home.script(), self._prepared):
            raise Refusal("claims hold every core, so none is left for a container without a claim")


def _adjustment(driver: str, grants: list[Grant]) -> nri_pb2.Adjustment:
    adjustment = nri_pb2.Adjustment()
    # The runtime takes a variable or a path that comes twice for a conflict between plugins.
    for key, value in {key: value for grant in grants for key, value in cdi.variables(driver, grant).items()}.items():
        adjustment.env.add(key=key, value=value)
    for path in dict.fromkeys(map(cdi.device_node, grants)):
        if cdi.can_make_device_nodes():
            # The numbers are those of /dev/null.
            adjustment.linux.devices.add(path=path, type="c", major=1, minor=3, file_mode=nri_pb2.FileMode(value=0o666))
        else:
            adjustment.mounts.add(destination=path, type="bind", source=cdi.NULL_DEVICE, options=["bind"])
    if cores := cdi.cpuset(grants):
        adjustment.linux.resources.cpu.cpus = cores
    return adjustment
