"""Claims for the driver's devices."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from dra_conformance.driver.calls.claim_status import ClaimStatus, present
from dra_conformance.driver.calls.scheduling import Scheduling
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.claim_specs import ClaimSize, as_prioritized_list, claim_spec, copy_name
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import refused
from dra_conformance.text import shown
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from dra_conformance.workloads import admission
from dra_conformance.workloads.claim import Claim, ClaimTemplate
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod import Pod

OTHER_DRIVER = "other.dra-conformance.test"
# A request for that driver's devices.
FOREIGN_REQUEST = "foreign"


class ClaimDenied(UsageError):
    """By an admission webhook or policy. A driver may refuse a claim there, before its plugin ever sees it."""


@contextmanager
def _optional(what: str) -> Iterator[None]:
    try:
        yield
    except ClaimDenied as denial:
        raise refused(what, denial) from None


class Claims:
    def __init__(
        self, client: NodeClient, workloads: Workloads, scheduling: Scheduling, discovered: Discovered
    ) -> None:
        self._client, self._workloads, self._api = client, workloads, client.api
        self._scheduling, self._discovered = scheduling, discovered
        self.namespace, self.is_narrowed = workloads.namespace, bool(client.profile.claim.selector)
        self.status = ClaimStatus(client)
        self._placeholders: dict[str, Pod] = {}
        self._added_configs: dict[str, tuple[Object, ...]] = {}
        self.before_first: Callable[[], None] = lambda: None
        # Of every claim that the check made, for finding what the driver left of them.
        self.uids: list[str] = []
        # Those that were seen allocated, by UID.
        self.allocated: dict[str, ClaimRef] = {}

    def new(
        self,
        *,
        devices: int = 1,
        configs: Sequence[Object] = (),
        size: ClaimSize | None = None,
        selector: str | None = None,
    ) -> Claim:
        """The smallest claim that the driver serves. `devices` repeats its requests."""
        spec = claim_spec(self._client.profile, size or self._discovered.smallest, devices, configs, selector)
        return self._create(spec, configs)

    def prioritized(self) -> Claim:
        """The smallest claim, as the second choice of a prioritized list."""
        with _optional("a prioritized list"):
            return self._create(as_prioritized_list(self._smallest_spec()), ())

    def template(self) -> ClaimTemplate:
        self.expect_claim()
        return self._workloads.claim_template(self._smallest_spec())

    def expect_claim(self) -> None:
        """Before any claim is made, also by Kubernetes."""
        if not self.uids:
            self.before_first()

    def request_names(self, copy: int = 0) -> list[str]:
        """Those of one of the copies in `new(devices=)`."""
        return [copy_name(request["name"], copy) for request in self._smallest_spec()["devices"]["requests"]]

    def unknown(self) -> ClaimRef:
        return ClaimRef(self._workloads.namespace, "no-such-claim")

    def of(self, pod: Pod) -> ClaimRef:
        """The pod's claim, once it is allocated."""
        self._scheduling.wait_until_bound(pod)
        return self._reference(pod.claims()[0])

    def all_of(self, pod: Pod) -> list[ClaimRef]:
        """As `of`, for a pod with several."""
        self._scheduling.wait_until_bound(pod)
        return list(map(self._reference, pod.claims()))

    def held(self, *, devices: int = 1, configs: Sequence[Object] = (), size: ClaimSize | None = None) -> ClaimRef:
        """A claim that the scheduler allocated and reserved for a real pod, and that the kubelet does not prepare."""
        return self.hold(self.new(devices=devices, configs=configs, size=size))

    def held_unless_denied(self, configs: Sequence[Object]) -> ClaimRef | None:
        """As `held`. None if an admission webhook or policy refuses the claim."""
        with suppress(ClaimDenied):
            return self.held(configs=configs)
        return None

    def hold(self, claim: Claim) -> ClaimRef:
        return self.of(self._hold(claim))

    def held_if_it_fits(
        self, *, devices: int = 1, size: ClaimSize | None = None, selector: str | None = None
    ) -> ClaimRef | None:
        """Allocated, though its pod may still wait for binding conditions. None if the scheduler refuses it."""
        return self.hold_if_it_fits(self.new(devices=devices, size=size, selector=selector))

    def hold_if_it_fits(self, claim: Claim) -> ClaimRef | None:
        if self._scheduling.fits(self._hold(claim), Deadline.SETTLE):
            return self._reference(claim)
        self.delete(ClaimRef(claim.namespace, claim.name))
        return None

    def successor(self, of: ClaimRef, configs: Sequence[Object] = ()) -> Claim:
        """A claim for the very same devices, for a later pod. Make it first, so that nobody else gets them between."""
        of = self.with_configs(of, configs)
        claim = self._create(of.spec, of.added_configs)
        claim.allocate(_with_new_shares(of.results), self._client.node.name, list(of.config) or None)
        return claim

    def with_admin_access(self, of: ClaimRef) -> Claim:
        """As `successor`, for a pod that only watches over the devices."""
        of = without_added_configs(of)
        requests = [one | {"exactly": one["exactly"] | {"adminAccess": True}} for one in of.spec["devices"]["requests"]]
        results = tuple(result | {"adminAccess": True} for result in of.results)
        with _optional("admin access"):
            return self.successor(
                replace(of, spec={"devices": of.spec["devices"] | {"requests": requests}}, results=results)
            )

    def twin(self, of: ClaimRef, *, with_foreign_devices: bool = False) -> ClaimRef:
        """A held claim for the very same devices, as the scheduler makes one after a forced deletion."""
        spec, results, config = of.spec, _with_new_shares(of.results), list(of.config)
        if with_foreign_devices:
            spec = _with_foreign_request(spec, 2)
            results += [_foreign_result(results[0]["pool"], name) for name in (results[0]["device"], "foreign-device")]
            opaque = {"driver": OTHER_DRIVER, "parameters": {"notFor": self._client.name}}
            config.append({"source": "FromClaim", "opaque": opaque})
        claim = self._create(spec, of.added_configs)
        pod = self._hold(claim, nodeName=self._client.node.name)
        claim.allocate(results, self._client.node.name, config or None, reserved_for=(pod.name, pod.uid))
        twin = self._reference(claim)
        # To the state oracle, only the driver's own part of it counts.
        self.allocated[twin.uid] = replace(twin, spec=of.spec, config=of.config)
        return twin

    def quick_twin(
        self, of: ClaimRef, configs: Sequence[Object] = (), requests: Sequence[str] = (), source: str = "FromClaim"
    ) -> ClaimRef:
        """As `twin`, at a fraction of the cost: it is reserved for the pod that holds `of`, and has no finalizer.

        `requests` has those that the configurations are for. FOREIGN_REQUEST is added to the claim if it is there.
        """
        pod, of = self._placeholders[of.name], self.with_configs(of, configs, requests, source)
        spec, results = of.spec, _with_new_shares(of.results)
        foreign = [_foreign_result(results[0]["pool"], "foreign-device")] * (FOREIGN_REQUEST in requests)
        claim = self._create(_with_foreign_request(spec, 1) if foreign else spec, of.added_configs)
        uid, node = self.uids[-1], self._client.node.name
        claim.allocate(results + foreign, node, list(of.config) or None, (pod.name, pod.uid), protected=False)
        self.allocated[uid] = replace(of, name=claim.name, uid=uid, results=tuple(results))
        return self.allocated[uid]

    def configured_twin(self, of: ClaimRef, configs: Sequence[Object]) -> ClaimRef:
        return self.twin(self.with_configs(of, configs))

    def wait_for_binding_conditions(self, claim: ClaimRef) -> None:
        """As the scheduler would, before it let the kubelet prepare the claim."""
        wanted = {name for result in claim.results for name in result.get("bindingConditions", [])}
        if wanted:
            wait_for(
                f"the binding conditions of {claim.name} to be true",
                Claim(self._api, claim.namespace, claim.name).device_conditions,
                lambda conditions: all(conditions.get(name) == "True" for name in wanted),
                Deadline.BINDING,
            )

    def delete(self, *held: ClaimRef) -> None:
        """Remove the claims and their pods from the API, which frees the devices."""
        for claim in held:
            if pod := self._placeholders.pop(claim.name, None):
                pod.delete(force=True)
            self._api.delete(kinds.CLAIM, claim.name, claim.namespace)
        for claim in held:
            Claim(self._api, claim.namespace, claim.name).wait_until_gone()

    def delete_held(self) -> None:
        self.delete(*(ClaimRef(self.namespace, name) for name in self._placeholders))

    def consumers(self, claim: ClaimRef) -> list[Object]:
        found = self._api.get(kinds.CLAIM, claim.name, claim.namespace) or {}
        return list(found.get("status", {}).get("reservedFor", []))

    def drop_placeholders(self) -> None:
        while self._placeholders:
            self._placeholders.popitem()[1].delete(force=True)

    def pod_spec(self, claim: Claim | ClaimTemplate | None) -> Object:
        spec = self._workloads.pod_spec(claims=[claim] if claim else [], node=self._client.node)
        spec["tolerations"] += self._client.profile.tolerations
        if (probe := self._client.profile.probe) and probe.image:
            spec["containers"][0]["image"] = probe.image
        return spec

    def _smallest_spec(self) -> Object:
        return claim_spec(self._client.profile, self._discovered.smallest)

    def with_configs(
        self, claim: ClaimRef, configs: Sequence[Object], requests: Sequence[str] = (), source: str = "FromClaim"
    ) -> ClaimRef:
        if not configs:
            return claim
        scope = {"requests": list(requests)} if requests else {}
        entries = [{"opaque": {"driver": self._client.name, "parameters": one}} | scope for one in configs]
        in_spec = entries if source == "FromClaim" else []
        devices = claim.spec["devices"] | {"config": [*claim.spec["devices"].get("config", []), *in_spec]}
        config = (*claim.config, *(entry | {"source": source} for entry in entries))
        return replace(claim, spec={"devices": devices}, config=config, added_configs=(*claim.added_configs, *configs))

    def _hold(self, claim: Claim, **fields: object) -> Pod:
        """The pod waits for a volume that never comes, and the kubelet prepares only after volumes."""
        spec: Object = (
            self.pod_spec(claim) | fields | {"volumes": [{"name": "never", "configMap": {"name": "never-made"}}]}
        )
        spec["containers"][0]["volumeMounts"] = [{"name": "never", "mountPath": "/never"}]
        pod = self._placeholders[claim.name] = self._workloads.pod_from(spec)
        return pod

    def _create(self, spec: Object, added_configs: Sequence[Object]) -> Claim:
        self.expect_claim()
        try:
            created = self._workloads.create(kinds.CLAIM, spec=spec)["metadata"]
        except ApiError as error:
            if admission.is_denial(error):
                raise ClaimDenied(f"The cluster refuses a claim shaped by the profile: {error}") from None
            if error.status in (400, 422):
                raise UsageError(f"The cluster refuses a claim shaped by the profile: {error}") from None
            raise
        self.uids.append(created["uid"])
        self._added_configs[created["uid"]] = tuple(added_configs)
        return Claim(self._api, created["namespace"], created["name"])

    def _reference(self, claim: Claim) -> ClaimRef:
        found, driver = present(self._api, claim), self._client.name
        uid, allocated = found["metadata"]["uid"], objects.allocation_results(found)
        results = tuple(result for result in allocated if result["driver"] == driver)
        assert results, f"The class gave {claim} no device of {driver}: {shown(allocated)}"
        config = tuple(found["status"]["allocation"]["devices"].get("config") or ())
        added = self._added_configs.get(uid, ())
        reference = ClaimRef(claim.namespace, claim.name, uid, results, found["spec"], config, added)
        self.allocated.setdefault(uid, reference)
        self.uids += [uid] * (uid not in self.uids)
        return reference


def is_plain(claim: ClaimRef) -> bool:
    """Whether every driver must serve it, and not only one that supports admin access or prioritized lists."""
    return not any(result.get("adminAccess") or "/" in result["request"] for result in claim.results)


def without_added_configs(claim: ClaimRef) -> ClaimRef:
    def is_kept(entry: Object) -> bool:
        return entry.get("opaque", {}).get("parameters") not in claim.added_configs

    devices = claim.spec["devices"] | {"config": list(filter(is_kept, claim.spec["devices"].get("config", [])))}
    return replace(claim, spec={"devices": devices}, config=tuple(filter(is_kept, claim.config)), added_configs=())


def _with_new_shares(results: Sequence[Object]) -> list[Object]:
    return [result | ({"shareID": str(uuid.uuid4())} if result.get("shareID") else {}) for result in results]


def _with_foreign_request(spec: Object, count: int) -> Object:
    request = {"name": FOREIGN_REQUEST, "exactly": {"deviceClassName": OTHER_DRIVER, "count": count}}
    return {"devices": spec["devices"] | {"requests": [*spec["devices"]["requests"], request]}}


def _foreign_result(pool: str, device: str) -> Object:
    return {"request": FOREIGN_REQUEST, "driver": OTHER_DRIVER, "pool": pool, "device": device}
