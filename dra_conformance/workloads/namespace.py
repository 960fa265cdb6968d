"""A check's namespace: makes its objects, and removes them all afterwards."""

import itertools
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from decimal import Decimal
from functools import cache, partial
from typing import Unpack

from dra_conformance.arguments import checks_arguments
from dra_conformance.audit.booking import NodeBooking, booking
from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.handle import CHECK_LABEL, RUN_LABEL
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.kube.manifest import Manifest, read
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import shown
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.observer import unobserved
from dra_conformance.waiting.waits import Signal, harness_duty, passing_of, wait_for
from dra_conformance.workloads.admission import once_webhooks_answer
from dra_conformance.workloads.applied import Applied
from dra_conformance.workloads.applier import Applier
from dra_conformance.workloads.claim import AllocatedDevice, Claim, ClaimTemplate, devices_of
from dra_conformance.workloads.controller import OWNER_LABEL, Controller
from dra_conformance.workloads.other_clients import DriverAccount, claim_names_dropped
from dra_conformance.workloads.pod import FINALIZER, Pod
from dra_conformance.workloads.specs import PodOptions, pod_spec

_REFUSALS = (400, 403, 422)


@checks_arguments
class Workloads:
    def __init__(self, cluster: Cluster, namespace: str, run_id: str) -> None:
        self.cluster, self.namespace = cluster, namespace
        self.labels = {RUN_LABEL: run_id}
        # The resources whose booking the check has asked about.
        self.booked: set[str] = set()
        self._api = cluster.api
        self._numbers = itertools.count(1)
        self._controllers: list[Controller] = []
        # The path and the UID of what the check has made outside its namespace.
        self._elsewhere: list[tuple[str, str]] = []
        self._watching = ExitStack()
        # Its own, and any further ones of its manifests.
        self.namespaces = [namespace]
        self.applier = Applier(cluster, namespace, self.labels, self._open_further_namespace)

    def open(self, *, admin_access: bool = False) -> None:
        self._open_namespace(self.namespace, {"resource.kubernetes.io/admin-access": "true"} if admin_access else {})
        self._watching.enter_context(self._api.telling_of_creations(self._note))

    def apply(
        self, manifest: Manifest, *, replace: Mapping[str, str] | None = None, keep_images: bool = False
    ) -> Applied:
        """Create the objects of YAML text, a file or dicts. They are removed after the check.

        replace      what stands for the names of the reporter's cluster, as in {"kind-worker": node.name}
        keep_images  otherwise, containers run the harness's busybox
        """
        return self.applier.apply(read(manifest, replace or {}), keep_images=keep_images)

    def refusal_of(self, manifest: Manifest, *, replace: Mapping[str, str] | None = None) -> str | None:
        """Apply it. Returns what the API server said, if it refused an object as invalid or forbidden."""
        try:
            self.apply(manifest, replace=replace)
        except ApiError as error:
            if error.status not in _REFUSALS:
                raise
            return str((error.body or {}).get("message") or error)
        return None

    def create(
        self, kind: Kind, name: str | None = None, labels: dict[str, str] | None = None, **body: object
    ) -> Object:
        """Any object, labelled as this run's and removed after the check. The API server refuses an unknown field."""
        name = name or self._new_name(kind)
        wanted = kind.new(name, self.namespace, self.labels | (labels or {}), **body)
        return once_webhooks_answer(lambda: self._api.create(kind, wanted))

    def device_class(self, driver: str, name: str | None = None, *, extended_resource: str | None = None) -> None:
        """For all devices of the driver."""
        selectors = [{"cel": {"expression": f'device.driver == "{driver}"'}}]
        offered = {"extendedResourceName": extended_resource} if extended_resource else {}
        self.create(kinds.DEVICE_CLASS, name, spec={"selectors": selectors, **offered})

    def claim(self, spec: Object, name: str | None = None) -> Claim:
        return Claim(self._api, self.namespace, self.create(kinds.CLAIM, name, spec=spec)["metadata"]["name"])

    def claim_template(self, spec: Object) -> ClaimTemplate:
        template = {"metadata": {"labels": self.labels}, "spec": spec}
        return ClaimTemplate(self.create(kinds.CLAIM_TEMPLATE, spec=template)["metadata"]["name"])

    def pod_spec(self, **options: Unpack[PodOptions]) -> Object:
        return pod_spec(self.cluster.handle.workload_image, self.cluster.nodes, options)

    def pod(self, **options: Unpack[PodOptions]) -> Pod:
        return self.pod_from(self.pod_spec(**options))

    def pod_from(self, spec: Object, name: str | None = None) -> Pod:
        return Pod(self.cluster, self.create(kinds.POD, name, spec=spec))

    def gated_pod(self, **options: Unpack[PodOptions]) -> Pod:
        """The scheduler leaves it alone until `lift_scheduling_gates`."""
        return self.pod_from(self.pod_spec(**options) | {"schedulingGates": [{"name": "dra-conformance.test/wait"}]})

    def running_pod(self, **options: Unpack[PodOptions]) -> Pod:
        pod = self.pod(**options)
        pod.wait_until_running()
        return pod

    def deployment(self, **options: Unpack[PodOptions]) -> Controller:
        return self._controller(kinds.DEPLOYMENT, self.pod_spec(**options))

    def daemon_set(self, **options: Unpack[PodOptions]) -> Controller:
        return self._controller(kinds.DAEMON_SET, self.pod_spec(**options))

    def job(self, *, retries: int = 100, **options: Unpack[PodOptions]) -> Controller:
        return self._controller(kinds.JOB, self.pod_spec(**options) | {"restartPolicy": "Never"}, backoffLimit=retries)

    def claim_names(self) -> list[str]:
        return [claim["metadata"]["name"] for claim in self._api.each(kinds.CLAIM, self.namespace)]

    def allocated_devices(self) -> list[AllocatedDevice]:
        """Of all its claims, at one instant."""
        return [device for claim in self._api.each(kinds.CLAIM, self.namespace) for device in devices_of(claim)]

    def driver_account(self) -> DriverAccount:
        return DriverAccount(self._api, self.namespace, self.create)

    def claim_names_dropped(self, pod: Pod) -> AbstractContextManager[None]:
        return claim_names_dropped(self._api, pod)

    def booking(self, resource: str) -> NodeBooking:
        """How much of the first node's CPU or memory is spoken for, by all pods and by this check's claims."""
        self.booked.add(resource)
        node = self.cluster.nodes[0]
        pods = self._api.each(kinds.POD, fields=f"spec.nodeName={node.name}")
        return booking(node.object(), pods, self._api.each(kinds.CLAIM, self.namespace), resource)

    def unrequested(self, resource: str, *, at_least: int) -> Decimal:
        """What no pod on the first node has requested. With less than `at_least`, the check cannot apply."""
        free = self.booking(resource).unrequested
        if free < at_least:
            raise CannotApply(
                SkipKind.NO_ROOM, f"the node has {free} of {resource} unrequested, and {at_least} is needed"
            )
        return free

    def require_room(self, *, pods: int) -> None:
        """On the first node. Without it, the check cannot apply."""
        node = self.cluster.nodes[0]
        present = sum(
            not objects.has_ended(pod) for pod in self._api.each(kinds.POD, fields=f"spec.nodeName={node.name}")
        )
        if (free := int(node.object()["status"]["allocatable"]["pods"]) - present) < pods:
            raise CannotApply(SkipKind.NO_ROOM, f"the node has room for {free} more pods, and {pods} are needed")

    def pod_gc_pass(self) -> Signal:
        """Fires once the pod garbage collector has gone through all pods that exist now.

        The last thing that it does in a pass is to fail unscheduled pods that are being deleted. This leaves it one.
        """
        marker = self.pod_from(self.pod_spec() | {"schedulerName": "nobody"})
        marker.keep_visible()
        marker.delete()
        return Signal("the pod garbage collector has made a pass", lambda: marker.phase() == "Failed", Deadline.POD_GC)

    def kubelet_pass(self) -> Signal:
        """Fires once the kubelet has listed all containers, which a pod's next sync waits for, and then started a pod.

        The start alone would not do: newer kubelets list a starting pod's containers out of turn.
        """
        listing, later_pod = passing_of(Deadline.SETTLE.seconds), cache(self.pod)
        return Signal(
            "the kubelet has started a later pod",
            lambda: listing.fired() and later_pod().is_running(),
            Deadline.POD_START,
        )

    def clear(self) -> None:
        """Delete the pods, the claims and all that was applied, and assert that they go."""
        # Until its ReplicaSet is collected, a Deployment replaces each pod that goes.
        none_is_replaced = not (self.applier.delete_owners() or self._controllers)
        while self._controllers:
            controller = self._controllers.pop()
            self._api.delete(controller.kind, controller.name, self.namespace)
        for namespace in self.namespaces:
            wait_for(
                "the check's pods to go",
                partial(self._delete_pods, namespace, set()),
                lambda pods: not pods,
                Deadline.POD_END,
                describe=lambda pods: "\n  ".join(map(objects.describe_pod, pods)),
                however_brief=none_is_replaced,
            )
            self._api.raw("DELETE", kinds.CLAIM.path(namespace))
            wait_for(
                "the check's claims to go",
                partial(self._claims_left, namespace),
                lambda claims: not claims,
                describe=lambda claims: shown({claim["metadata"]["name"]: claim.get("status") for claim in claims}),
                however_brief=True,
            )
        self.applier.remove()

    def abandon(self) -> None:
        """For a cluster that is about to be thrown away."""
        self.applier.heartbeats.stop()

    def close(self, *, delete_namespace: bool) -> None:
        """Deleting a namespace takes 5 s and a hundred API calls, so it is never waited for."""
        self._watching.close()
        with ExitStack() as steps:
            for namespace in self.namespaces if delete_namespace else ():
                steps.callback(self._api.delete, kinds.NAMESPACE, namespace)
            steps.callback(self._delete_elsewhere)
            with harness_duty():
                self.applier.remove()

    def made_elsewhere(self) -> list[Object]:
        """What is left of all that the check has made outside its namespace."""
        found: list[Object] = []
        for path, uid in self._elsewhere:
            with suppress(ApiError):
                found += [one for one in [self._api.request("GET", path)] if one["metadata"]["uid"] == uid]
        return found

    def _open_namespace(self, name: str, labels: dict[str, str]) -> None:
        labels = {"pod-security.kubernetes.io/enforce": "baseline"} | labels | self.labels | {CHECK_LABEL: "true"}
        self._api.create(kinds.NAMESPACE, kinds.NAMESPACE.new(name, labels=labels))
        with harness_duty():
            wait_for(
                "the namespace's default service account",
                lambda: self._api.get(kinds.SERVICE_ACCOUNT, "default", name),
                however_brief=True,
            )

    def _open_further_namespace(self, name: str, labels: dict[str, str]) -> None:
        self._open_namespace(name, labels)
        self.namespaces.append(name)

    def _note(self, path: str, created: Object) -> None:
        if created["metadata"].get("namespace") != self.namespace:
            self._elsewhere.append((path, created["metadata"]["uid"]))

    def _delete_elsewhere(self) -> None:
        while self._elsewhere:
            path, uid = self._elsewhere.pop()
            try:
                self._api.raw("DELETE", path, {"propagationPolicy": "Background", "preconditions": {"uid": uid}})
            except ApiError as error:
                if error.status not in (404, 409):
                    raise

    def _delete_pods(self, namespace: str, deleted: set[tuple[str, int | None]]) -> list[Object]:
        pods = self._api.all(kinds.POD, namespace)
        for pod in pods:
            metadata, grace = pod["metadata"], self.applier.grace_for(pod)
            is_going = "deletionTimestamp" in metadata and grace is None
            if not is_going and (metadata["uid"], grace) not in deleted:
                deleted.add((metadata["uid"], grace))
                with unobserved():
                    self._api.delete(kinds.POD, metadata["name"], namespace, gracePeriodSeconds=grace)
            self._lift_own_finalizers(kinds.POD, metadata)
        return pods

    def _claims_left(self, namespace: str) -> list[Object]:
        claims = self._api.all(kinds.CLAIM, namespace)
        for claim in claims:
            self._lift_own_finalizers(kinds.CLAIM, claim["metadata"])
        return claims

    @unobserved()
    def _lift_own_finalizers(self, kind: Kind, metadata: Object) -> None:
        """Any other that stays is a leak."""
        own, present = {FINALIZER, *self.applier.finalizers()}, metadata.get("finalizers", [])
        if (others := [name for name in present if name not in own]) != present:
            try:
                self._api.patch(kind, metadata["name"], metadata["namespace"], {"metadata": {"finalizers": others}})
            except ApiError as error:
                # Another finalizer went meanwhile, or the object did. The next look settles it.
                if error.status not in (404, 422):
                    raise

    def _controller(self, kind: Kind, pod: Object, **spec: object) -> Controller:
        name = self._new_name(kind)
        spec["template"] = {"metadata": {"labels": self.labels | {OWNER_LABEL: name}}, "spec": pod}
        if kind != kinds.JOB:
            spec["selector"] = {"matchLabels": {OWNER_LABEL: name}}
        self.create(kind, name, spec=spec)
        self._controllers.append(Controller(self.cluster, kind, self.namespace, name))
        return self._controllers[-1]

    def _new_name(self, kind: Kind) -> str:
        name = f"{kind.name.lower().removeprefix('resource')}-{next(self._numbers)}"
        return name if kind.namespaced else f"{self.namespace}-{name}"
