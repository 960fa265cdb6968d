"""Claims for the driver's devices, shaped by its profile."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, WaitTimeout, wait_for
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.under_test.launch.site import Site
from dra_conformance.under_test.wire import ClaimRef
from dra_conformance.workloads.claim import Claim
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod import Pod

OTHER_DRIVER = "other.dra-conformance.test"


class Claims:
    def __init__(self, site: Site, workloads: Workloads) -> None:
        self._site, self._workloads, self._api = site, workloads, site.api
        self._placeholders: dict[str, Pod] = {}
        # Of every claim that the check made, for finding what the driver left of them.
        self.uids: list[str] = []

    def new(self, *, devices: int = 1, configs: Sequence[Object] = ()) -> Claim:
        """`devices` repeats the profile's requests."""
        return self._create(self._spec(devices, configs))

    def unknown(self) -> ClaimRef:
        return ClaimRef(self._workloads.namespace, "no-such-claim")

    def slices(self) -> list[Object]:
        """The driver's slices that can serve the node."""
        published = self._api.all(kinds.SLICE, fields=f"spec.driver={self._site.name}")
        return [found for found in published if found["spec"].get("nodeName") in (None, self._site.node.name)]

    def wait_until_allocated(self, claim: Claim, pod: Pod) -> None:
        if pod.node_name():
            return
        # After a launch or a kubelet restart, the slices may be half a minute away.
        wait_for(f"{self._site.name} to publish a slice", self.slices, deadline=Deadline.KUBELET_GRACE)
        with self.unless_others_hold_devices():
            wait_for(
                f"the scheduler to allocate {claim}",
                pod.object,
                lambda seen: seen and seen["spec"].get("nodeName"),
                Deadline.DRIVER_REACTION,
                describe=pod.describe,
            )

    @contextmanager
    def unless_others_hold_devices(self) -> Iterator[None]:
        """A wait for a device that runs out is no fault of the driver's where other people's claims hold some."""
        try:
            yield
        except WaitTimeout:
            if self._others_hold_devices():
                raise CannotApply(SkipKind.NO_ROOM, "no device is free: others' claims hold them") from None
            raise

    def wait_for_spare_device(self, claim: Claim, pod: Pod) -> None:
        """As `wait_until_allocated`, for a device that the driver need not have."""
        devices = [device for found in self.slices() for device in found["spec"].get("devices") or []]
        if len(devices) > 1 or any(device.get("allowMultipleAllocations") for device in devices):
            try:
                self.wait_until_allocated(claim, pod)
            except WaitTimeout:
                pass
            else:
                return
        pod.delete(force=True)
        raise CannotApply(SkipKind.NOT_OFFERED, "the driver has no second device for these claims")

    def held(self, *, spare: bool = False, devices: int = 1, configs: Sequence[Object] = ()) -> ClaimRef:
        """A claim that the scheduler allocated and reserved for a real pod, and that the kubelet does not prepare.

        The pod waits for a volume that never comes, and the kubelet prepares only after volumes.
        """
        claim = self.new(devices=devices, configs=configs)
        spec: Object = self.pod_spec(claim) | {"volumes": [{"name": "never", "configMap": {"name": "never-made"}}]}
        spec["containers"][0]["volumeMounts"] = [{"name": "never", "mountPath": "/never"}]
        pod = self._placeholders[claim.name] = self._workloads.pod_from(spec)
        (self.wait_for_spare_device if spare else self.wait_until_allocated)(claim, pod)
        return self._reference(claim)

    def twin(self, of: ClaimRef, *, with_foreign_devices: bool = False) -> ClaimRef:
        """Another claim for the very same devices, as after a forced deletion. Its pod is never scheduled."""
        original = self._present(of.name)
        spec, allocated = original["spec"], original["status"]["allocation"]["devices"]
        if with_foreign_devices:
            own = allocated["results"][0]
            spec["devices"]["requests"].append(
                {"name": "foreign", "exactly": {"deviceClassName": OTHER_DRIVER, "count": 2}}
            )
            for name in (own["device"], "foreign-device"):
                allocated["results"].append(
                    {"request": "foreign", "driver": OTHER_DRIVER, "pool": own["pool"], "device": name}
                )
            opaque = {"driver": OTHER_DRIVER, "parameters": {"notFor": self._site.name}}
            allocated.setdefault("config", []).append({"source": "FromClaim", "opaque": opaque})
        claim = self._create(spec)
        pod = self._workloads.pod_from(self.pod_spec(claim) | {"schedulerName": "nobody"})
        self._placeholders[claim.name] = pod
        claim.allocate(
            allocated["results"], self._site.node.name, allocated.get("config"), reserved_for=(pod.name, pod.uid)
        )
        return self._reference(claim)

    def set_foreign_status(self, claim: ClaimRef) -> str:
        """Write an entry into `status.devices` as the other driver of a mixed claim would. Returns its name."""
        entry = {
            "driver": OTHER_DRIVER,
            "pool": claim.results[0]["pool"],
            "device": "foreign-device",
            "data": {"set": True},
        }
        self._api.patch(kinds.CLAIM, claim.name, claim.namespace, {"status": {"devices": [entry]}}, "status")
        return OTHER_DRIVER

    def drivers_in_status(self, claim: ClaimRef) -> list[str]:
        return [entry["driver"] for entry in self._present(claim.name)["status"].get("devices", [])]

    def delete(self, held: ClaimRef) -> None:
        """Remove the claim and its pod from the API, which frees the device."""
        self._placeholders.pop(held.name).delete(force=True)
        self._api.delete(kinds.CLAIM, held.name, held.namespace)
        Claim(self._api, held.namespace, held.name).wait_until_gone()

    def drop_placeholders(self) -> None:
        while self._placeholders:
            self._placeholders.popitem()[1].delete(force=True)

    def pod_spec(self, claim: Claim | None) -> Object:
        spec = self._workloads.pod_spec(claims=[claim] if claim else [], node=self._site.node)
        spec["tolerations"] += self._site.profile.tolerations
        if (probe := self._site.profile.probe) and probe.image:
            spec["containers"][0]["image"] = probe.image
        return spec

    def _spec(self, devices: int, configs: Sequence[Object]) -> Object:
        shape = self._site.profile.claim
        spec = copy.deepcopy(shape.template) or {"devices": {"requests": [{"name": "device", "exactly": {}}]}}
        requests = spec["devices"]["requests"]
        for exactly in (request["exactly"] for request in requests):
            exactly.setdefault("deviceClassName", self._site.profile.device_class)
            if shape.selector:
                exactly.setdefault("selectors", []).append({"cel": {"expression": shape.selector}})
            if shape.tolerations:
                exactly.setdefault("tolerations", []).extend(shape.tolerations)
        requests += [request | {"name": f"{request['name']}-{n}"} for n in range(1, devices) for request in requests]
        for parameters in configs:
            spec["devices"].setdefault("config", []).append(
                {"opaque": {"driver": self._site.name, "parameters": parameters}}
            )
        return spec

    def _create(self, spec: Object) -> Claim:
        try:
            created = self._workloads.create(kinds.CLAIM, spec=spec)["metadata"]
        except ApiError as error:
            if error.status in (400, 422):
                raise UsageError(f"The cluster refuses a claim shaped by the profile: {error}") from None
            raise
        self.uids.append(created["uid"])
        return Claim(self._api, created["namespace"], created["name"])

    def _present(self, name: str) -> Object:
        found = self._api.get(kinds.CLAIM, name, self._workloads.namespace)
        assert found is not None, f"Claim {name} is gone."
        return found

    def _reference(self, claim: Claim) -> ClaimRef:
        found = self._present(claim.name)
        results = [result for result in objects.allocation_results(found) if result["driver"] == self._site.name]
        assert results, f"The class gave {claim} no device of {self._site.name}: {objects.allocation_results(found)}"
        return ClaimRef(claim.namespace, claim.name, found["metadata"]["uid"], tuple(results))

    def _others_hold_devices(self) -> bool:
        pools = {found["spec"]["pool"]["name"] for found in self.slices()}
        theirs = (
            claim
            for claim in self._api.each(kinds.CLAIM)
            if claim["metadata"]["namespace"] != self._workloads.namespace
        )
        results = (result for claim in theirs for result in objects.allocation_results(claim))
        return any(result["driver"] == self._site.name and result["pool"] in pools for result in results)
