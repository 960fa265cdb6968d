"""Creates a demo's objects in its namespace, or says why this cluster cannot take them."""

from collections import Counter
from collections.abc import Collection

from dra_conformance.catalogue.needs import Feature
from dra_conformance.driver.demos import confining, forms
from dra_conformance.driver.demos.reading import Demo, serves
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import DriverFault
from dra_conformance.failures import Cause
from dra_conformance.kube import kinds, manifest
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.workloads import admission
from dra_conformance.workloads.namespace import Workloads

_REFUSALS = (400, 403, 409, 422)
_OF_CLASS = ("selectors", "config")


class NotServed(Exception):
    """The demo cannot be judged here, which says nothing about the driver."""


class DemoObjects:
    def __init__(self, client: NodeClient, workloads: Workloads, demo: Demo) -> None:
        self._client, self._api, self._workloads, self._demo = client, client.api, workloads, demo
        # Why some of its pods are left out.
        self.gaps: list[str] = []

    def all_but_pods(self, stand_in_image: str, usable_images: Collection[str]) -> list[Object]:
        """Returns the pods, which are yet to be created."""
        client, demo = self._client, self._demo
        class_names = {name: self._class_for(name) for name in demo.class_names}
        resources = {}
        for number, name in enumerate(demo.extended_resources):
            try:
                resources[name] = self._stand_in_for(name, number)
            except NotServed as reason:
                self.gaps.append(str(reason))
        workloads = [one for one in demo.workloads if forms.extended_resources(one) <= resources.keys()]
        for companion in demo.companions:
            metadata = {"name": forms.name_of(companion), "labels": companion["metadata"].get("labels", {})}
            self.create(self._kind_of(companion), companion | {"metadata": metadata})
        for claim in demo.claims:
            kind = kinds.CLAIM if claim["kind"] == kinds.CLAIM.name else kinds.CLAIM_TEMPLATE
            confined = confining.confined_claim(claim, client.profile, class_names)
            if dropped := list(manifest.dropped_fields(confined["spec"], self.create(kind, confined)["spec"])):
                raise NotServed(f"the API server drops {dropped[0]}, whose feature gate is off")
        setting = confining.PodSetting(
            driver=client.name,
            node=client.node.name,
            tolerations=[*client.node.tolerations, *client.profile.tolerations],
            stand_in_image=stand_in_image,
            usable_images=usable_images,
            config_maps=[forms.name_of(one) for one in demo.companions if one["kind"] == "ConfigMap"],
            extended_resources=resources,
        )
        pods, seen = [pod for one in workloads for pod in confining.confined_pods(one, setting)], Counter[str]()
        # A Job and a Deployment may have one name.
        for metadata in (pod["metadata"] for pod in pods):
            seen[name := metadata["name"]] += 1
            metadata["name"] += f"-again-{seen[name]}" * (seen[name] > 1)
        return pods

    def create(self, kind: Kind, body: Object) -> Object:
        labels = body["metadata"].get("labels", {}) | self._workloads.labels
        place = {"namespace": self._workloads.namespace} if kind.namespaced else {}
        wanted = body | {"metadata": body["metadata"] | place | {"labels": labels}}
        try:
            return admission.once_webhooks_answer(lambda: self._api.create(kind, wanted))
        except ApiError as error:
            said = (error.body or {}).get("message") or str(error)
            if admission.is_denial(error) and self._is_drivers_to_deny(body):
                what = f"The driver denies {kind.name} {forms.name_of(body)} at admission: {said}"
                raise DriverFault(what, Cause.PREPARE_FAILED) from None
            if error.status in _REFUSALS:
                raise NotServed(f"the API server refuses its {kind.name}: {said}") from None
            raise

    def _is_drivers_to_deny(self, body: Object) -> bool:
        """An existing cluster has others' policies too, but those do not read a driver's configuration."""
        if body["kind"] not in (kinds.CLAIM.name, kinds.CLAIM_TEMPLATE.name):
            return False
        entries = forms.claim_spec(body)["devices"].get("config", [])
        return any(entry["opaque"]["driver"] == self._client.name for entry in entries)

    def _class_for(self, name: str) -> str:
        present = self._api.get(kinds.DEVICE_CLASS, name) if name else None
        own = next((one for one in self._demo.classes if forms.name_of(one) == name), None)
        # A driver may go by the name, so the cluster's class is taken if it says the same.
        if own and not (present and all(own["spec"].get(part) == present["spec"].get(part) for part in _OF_CLASS)):
            return self._copy_of(own, f"class-{self._demo.classes.index(own)}")
        if not present:
            raise NotServed(f"there is no DeviceClass {name}")
        return name

    def _stand_in_for(self, resource: str, number: int) -> str:
        """An extended resource has no selectors, so the pod asks for that of a narrowed copy of its class."""
        if Feature.EXTENDED_RESOURCES not in self._client.cluster.handle.features:
            raise NotServed(f"it asks for {resource}, and the feature gate for extended resources is off")
        classes = [*self._demo.classes, *self._api.each(kinds.DEVICE_CLASS)]
        if not (serving := next((one for one in classes if serves(one, resource)), None)):
            raise NotServed(f"no DeviceClass serves the extended resource {resource}")
        stand_in = f"dra-conformance.test/{self._workloads.namespace}-{number}"
        self._copy_of(serving, f"resource-{number}", stand_in)
        return stand_in

    def _copy_of(self, device_class: Object, ending: str, extended_resource: str | None = None) -> str:
        name = f"{self._workloads.namespace}-{ending}"
        spec = confining.confined_class(device_class, self._client.profile, extended_resource)
        self.create(kinds.DEVICE_CLASS, kinds.DEVICE_CLASS.new(name, spec=spec))
        return name

    def _kind_of(self, companion: Object) -> Kind:
        kind = InstalledObjects(self._client).kind_of(companion)
        if kind is None:
            raise NotServed(f"the cluster does not serve its {companion['kind']}")
        # What a controller makes of a custom resource is beyond any selector.
        is_guarded = self._client.profile.claim.selector or not self._client.cluster.dedicated
        if not kind.namespaced or (forms.is_custom(companion) and is_guarded):
            raise NotServed(f"its {kind.name} could affect more than its own pods and devices")
        return kind
