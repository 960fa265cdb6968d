"""Creates the objects of a check's manifests, and removes them. It only creates, so it overwrites nothing."""

import hashlib
from collections.abc import Callable
from functools import partial

from dra_conformance.cluster.base import Cluster
from dra_conformance.kube import kinds, manifest, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.discovery import ServedKinds
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.kube.manifest import name_of
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import shown
from dra_conformance.waiting import journal
from dra_conformance.waiting.observer import unobserved
from dra_conformance.waiting.waits import harness_duty, wait_for
from dra_conformance.workloads import pasted, pod_templates
from dra_conformance.workloads.admission import once_webhooks_answer
from dra_conformance.workloads.applied import Applied, AppliedObject
from dra_conformance.workloads.heartbeats import Heartbeats
from dra_conformance.workloads.references import References
from dra_conformance.workloads.specs import GRACE_SECONDS, IDLE, POD_SETTINGS

_DEFAULT, _DEFINITION = "default", "CustomResourceDefinition"
_NOT_READY = "node.kubernetes.io/not-ready"
_LONGEST_NAMESPACE = 63
_STRATEGIC_MERGE = "application/strategic-merge-patch+json"


class Applier:
    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        labels: dict[str, str],
        open_namespace: Callable[[str, dict[str, str]], None],
    ) -> None:
        self._cluster, self._api, self._namespace = cluster, cluster.api, namespace
        self._labels, self._open_namespace = labels, open_namespace
        self._served, self.heartbeats = ServedKinds(cluster.api), Heartbeats(cluster.api)
        # What each namespace of the manifests is called here.
        self._namespaces: dict[str, str] = {}
        self.made: list[AppliedObject] = []
        # The Nodes that it made, which have no kubelet.
        self.nodes: set[str] = set()

    def apply(self, bodies: list[Object], *, keep_images: bool) -> Applied:
        nodes = self.nodes | {name_of(body) for body in bodies if body["kind"] == kinds.NODE.name}
        bodies = pasted.as_new(bodies, nodes)
        namespaces = [body for body in bodies if body["kind"] == kinds.NAMESPACE.name]
        bodies = sorted((body for body in bodies if body not in namespaces), key=_turn)
        self._refuse_mistakes(bodies, nodes)
        self._find_namespaces(namespaces, bodies)
        for body in bodies:
            self._fit(body, keep_images=keep_images)
        references, first = References(bodies), len(self.made)
        for body in bodies:
            self._create(body, references)
        return Applied(self._cluster, self.made[first:])

    def finalizers(self) -> set[str]:
        """Those that the check wrote."""
        return {name for one in self.made for name in one.finalizers}

    def grace_for(self, pod: Object) -> int | None:
        """At clean-up, where the pod's own would not do. Only a kubelet ends a deletion that has a grace period."""
        if pod["spec"].get("nodeName") in self.nodes:
            return 0
        return GRACE_SECONDS if self.made and pod["spec"]["terminationGracePeriodSeconds"] > GRACE_SECONDS else None

    def delete_owners(self) -> bool:
        """Whatever may replace a pod that goes. Returns whether there was any."""
        owners = [one for one in self.made if one.kind.namespaced and one.kind not in (kinds.POD, kinds.CLAIM)]
        for one in owners:
            one.delete_quietly()
            self._lift_finalizers(one)
        return bool(owners)

    def remove(self) -> None:
        """Newest first. All but the pods on real nodes are gone on return, since the next check may take a name."""
        self.heartbeats.remove()
        left = list(reversed(self.made))
        for one in left:
            if one.kind == kinds.POD:
                self._delete_pod(one)
            else:
                one.delete_quietly()

        def look() -> list[Object]:
            present = {one: found for one in left if (found := self._lift_finalizers(one)) and one.kind != kinds.POD}
            left[:] = present
            return list(present.values())

        if left:
            wait_for(
                "the objects of the manifests to go",
                look,
                lambda present: not present,
                describe=lambda present: "\n  ".join(map(objects.describe_deletion, present)),
            )
        self.made.clear()

    def _refuse_mistakes(self, bodies: list[Object], nodes: set[str]) -> None:
        """Before anything is made."""
        defined = {objects.field(one, ("spec", "names", "kind")) for one in bodies if one["kind"] == _DEFINITION}
        usable = sorted(nodes | {node.name for node in self._cluster.nodes})
        for body in bodies:
            is_cluster_wide = body["kind"] not in defined and not self._kind_of(body).namespaced
            if is_cluster_wide and not self._cluster.needs.cluster_wide:
                raise ValueError(
                    f"{_title(body)} is in no namespace, so the check must declare Needs(cluster_wide=True)."
                )
            if is_cluster_wide and not self._cluster.dedicated and self._reaches_others(body):
                reason = f"on an existing cluster, {_title(body)} could affect other people's pods"
                raise CannotApply(SkipKind.CLUSTER_SETTING, reason)
            node = objects.field(pod_templates.any_template_of(body), ("spec", "nodeName"))
            if node and node not in usable:
                raise _not_a_node(f"{_title(body)} is bound to", node, usable)
        _refuse_devices_out_of_reach(bodies, usable)

    def _reaches_others(self, body: Object) -> bool:
        """A Node would attract their pods, a PriorityClass preempt them, and a rule for every driver evict them."""
        spec = body.get("spec") or {}
        if body["kind"] == kinds.DEVICE_CLASS.name:
            resource = spec.get("extendedResourceName")
            others = self._of_others(kinds.DEVICE_CLASS) if resource else []
            return any(one["spec"].get("extendedResourceName") == resource for one in others)
        if body["kind"] not in (kinds.SLICE.name, "DeviceTaintRule"):
            return True
        driver = (spec.get("deviceSelector") or spec).get("driver")
        return not driver or bool(self._of_others(kinds.SLICE, f"spec.driver={driver}"))

    def _of_others(self, kind: Kind, fields: str = "") -> list[Object]:
        found = self._api.each(kind, fields=fields)
        return [one for one in found if not self._labels.items() <= one["metadata"].get("labels", {}).items()]

    def _kind_of(self, body: Object) -> Kind:
        if kind := self._served.find_in_group(body["apiVersion"], body["kind"]):
            return kind
        raise ValueError(
            f"The cluster serves no {body['kind']} of {body['apiVersion']}. "
            "If a feature brings it, name that in Needs(features=...)."
        )

    def _find_namespaces(self, written: list[Object], bodies: list[Object]) -> None:
        """The first, or `default`, is the check's own. So nothing goes into a namespace that is somebody else's."""
        labels = {name_of(body): body["metadata"].get("labels") or {} for body in written}
        kinds_of = ((body, self._served.find_in_group(body["apiVersion"], body["kind"])) for body in bodies)
        used = [_namespace_of(body) for body, kind in kinds_of if kind is None or kind.namespaced]
        own = (_DEFAULT, self._namespace)
        for name in sorted(dict.fromkeys([*used, *labels]), key=lambda name: name not in own):
            asked = {key: value for key, value in labels.get(name, {}).items() if key != "kubernetes.io/metadata.name"}
            if name not in self._namespaces and name in (*own, *self._namespaces.values()):
                self._namespaces[name] = self._namespace if name == _DEFAULT else name
            if not self._namespaces:
                self._namespaces[name] = self._namespace
            if name not in self._namespaces:
                self._namespaces[name] = _shortened(f"{self._namespace}-{name}")
                self._open_namespace(self._namespaces[name], asked)
            elif asked:
                changes = {"metadata": {"labels": asked | self._labels}}
                self._api.patch(kinds.NAMESPACE, self._namespaces[name], None, changes)

    def _fit(self, body: Object, *, keep_images: bool) -> None:
        pod_templates.add_metadata(body, "labels", self._labels)
        body["metadata"]["namespace"] = self._namespaces.get(_namespace_of(body))
        for subject in body.get("subjects") or []:
            if subject.get("namespace") in self._namespaces:
                subject["namespace"] = self._namespaces[subject["namespace"]]
        if body["kind"] == kinds.NODE.name:
            status = body["status"] = body.get("status") or {}
            if not objects.condition(body, "Ready"):
                status["conditions"] = [*(status.get("conditions") or []), {"type": "Ready", "status": "True"}]
        if not (template := pod_templates.any_template_of(body)):
            return
        has_account = template["spec"].get("serviceAccountName", _DEFAULT) != _DEFAULT
        spec = template["spec"] = POD_SETTINGS | {"automountServiceAccountToken": has_account} | template["spec"]
        for container in [] if keep_images else pod_templates.containers_of(spec):
            ends = container in (spec.get("initContainers") or []) and container.get("restartPolicy") != "Always"
            _run_in_busybox(container, self._cluster.handle.workload_image, "true" if ends else IDLE)
        # Other checks may have the other nodes, and other people do on an existing cluster.
        has_spare_nodes = len(self._cluster.handle.nodes) > len(self._cluster.nodes)
        if self._cluster.needs.keeps_to_its_nodes or has_spare_nodes or not self._cluster.dedicated:
            pod_templates.keep_to_node(spec, *(node.name for node in self._cluster.nodes), *sorted(self.nodes))
        tolerations = [toleration for node in self._cluster.nodes for toleration in node.tolerations]
        spec["tolerations"] = [*(spec.get("tolerations") or []), *tolerations]

    def _create(self, body: Object, references: References) -> None:
        kind, metadata = self._kind_of(body), body["metadata"]
        body["apiVersion"] = kind.api_version
        references.withhold(body)
        if not kind.namespaced:
            del metadata["namespace"]
            # With an owner, the garbage collector also removes it after a killed run.
            if owner := self._cluster.owner_of_run():
                metadata["ownerReferences"] = [*(metadata.get("ownerReferences") or []), owner]
        has_late_status = kind != kinds.NODE and self._served.has_status(kind)
        status = body.pop("status", None) if has_late_status else None
        journal.note("faults", f"Apply {_title(body)}")
        try:
            created, warnings = once_webhooks_answer(lambda: self._api.create_with_warnings(kind, body))
        except ApiError as error:
            if error.status == 409:
                raise ValueError(f"{_title(body)} exists already, and is left as it is. Rename it.") from None
            raise
        made = AppliedObject(self._cluster, kind, created, name_of(body), warnings)
        for holder in (body, pod_templates.any_template_of(body)):
            made.finalizers.update(objects.field(holder, ("metadata", "finalizers")) or [])
        self.made.append(made)
        _refuse_dropped_fields(made, body.get("spec"), created.get("spec"))
        # On a real node, a pod's status is the kubelet's.
        if status and (kind != kinds.POD or created["spec"].get("nodeName") in self.nodes):
            stored = self._api.patch(kind, made.name, made.namespace, {"status": status}, "status", strict=True)
            _refuse_dropped_fields(made, status, stored.get("status"))
        for path, changes in references.resolve(body, made):
            self._api.raw("PATCH", path, changes, content_type=_STRATEGIC_MERGE)
        if kind == kinds.NODE:
            self._bring_up(made)
        elif kind.name == _DEFINITION:
            spec = created["spec"]
            served = partial(self._served.find_in_group, f"{spec['group']}/v1", spec["names"]["kind"])
            with harness_duty():
                wait_for(f"the API server to serve {spec['names']['kind']}", served)

    def _bring_up(self, node: AppliedObject) -> None:
        self.nodes.add(node.name)
        self.heartbeats.add(node.created)
        if objects.condition(node.created, "Ready")["status"] == "True":
            # Each new Node has the taint until the node controller has seen it.
            with harness_duty():
                wait_for(
                    f"{node} to lose the taint {_NOT_READY}",
                    lambda: [taint["key"] for taint in node.field("spec", "taints") or []],
                    lambda keys: _NOT_READY not in keys,
                    however_brief=True,
                )

    def _delete_pod(self, pod: AppliedObject) -> None:
        if found := pod.object():
            self._api.delete(pod.kind, pod.name, pod.namespace, gracePeriodSeconds=self.grace_for(found))

    @unobserved()
    def _lift_finalizers(self, one: AppliedObject) -> Object | None:
        """Returns the object, if it was still there."""
        if found := one.object():
            present = found["metadata"].get("finalizers", [])
            # A definition's own finalizer removes its custom resources.
            kept = [name for name in present if one.kind.name == _DEFINITION and name not in one.finalizers]
            if kept != present:
                try:
                    changes = {"metadata": {"uid": one.uid, "finalizers": kept}}
                    self._api.patch(one.kind, one.name, one.namespace, changes)
                except ApiError as error:
                    # It went meanwhile. The next look settles it.
                    if error.status not in (404, 409, 422):
                        raise
        return found


def _turn(body: Object) -> int:
    """The scheduler gets a pod last, when all that the manifest says of the cluster is there."""
    if template := pod_templates.any_template_of(body):
        return 3 if template["spec"].get("nodeName") else 4
    return {_DEFINITION: 0, kinds.NODE.name: 1}.get(body["kind"], 2)


def _title(body: Object) -> str:
    return f"{body['kind']} {name_of(body)}"


def _namespace_of(body: Object) -> str:
    return str(body["metadata"].get("namespace") or _DEFAULT)


def _shortened(namespace: str) -> str:
    digest = hashlib.sha256(namespace.encode()).hexdigest()[:6]
    return namespace if len(namespace) <= _LONGEST_NAMESPACE else f"{namespace[: _LONGEST_NAMESPACE - 6]}{digest}"


def _run_in_busybox(container: Object, image: str, script: str) -> None:
    """A command that busybox lacks fails for all to see. What the image itself would run gives way to the script."""
    container |= {"image": image, "imagePullPolicy": "IfNotPresent"}
    if command := container.get("command"):
        program = str(command[0]).rpartition("/")[2]
        container["command"] = ["sh" if program == "bash" else program, *command[1:]]
    else:
        container |= {"command": ["sh", "-c", script], "args": []}


def _refuse_devices_out_of_reach(bodies: list[Object], usable: list[str]) -> None:
    """The manifest's pods would be unschedulable with or without the bug, and its gap would never close."""
    slices = [body for body in bodies if body["kind"] == kinds.SLICE.name]
    nodes = [objects.field(body, ("spec", "nodeName")) for body in slices]
    if nodes and all(node and node not in usable for node in nodes) and any(map(pod_templates.any_template_of, bodies)):
        raise _not_a_node(f"{_title(slices[0])} is for", nodes[0], usable)


def _not_a_node(what: str, node: str, usable: list[str]) -> ValueError:
    return ValueError(
        f"{what} {node}, and the check's nodes are {shown(usable)}. "
        f"Add the Node to the manifest, or pass replace={{{node!r}: node.name}}."
    )


def _refuse_dropped_fields(made: AppliedObject, sent: object, stored: object) -> None:
    """A check that went on without the field would judge something else than it says."""
    is_of_dra = made.kind.api_version.startswith(("resource.k8s.io/", "scheduling.k8s.io/"))
    if is_of_dra and (dropped := next(manifest.dropped_fields(sent, stored), None)):
        raise ValueError(
            f"The API server drops {dropped} from {made}, as its feature gate is off. "
            "Name the feature in Needs(features=...)."
        )
