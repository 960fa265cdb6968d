"""What a launch needs in the cluster besides its own objects: images, certificates, and the objects of `before`."""

import json

from dra_conformance import redaction
from dra_conformance.driver.launch import certificates, images, manifests, webhooks
from dra_conformance.driver.launch.binary_images import BinaryImages
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.launch.pods import output_of
from dra_conformance.driver.launch.set_up import SetUp
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import FAKE_IMAGE_VARIABLE, Launch
from dra_conformance.errors import UsageError
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads.pod_templates import CONTROLLERS


class Supplies:
    def __init__(self, client: NodeClient, launch: Launch, installed: InstalledObjects) -> None:
        self._client, self._launch, self._objects = client, launch, installed
        self._binary_images = BinaryImages(client, launch)
        self._fake_image: str | None = None
        self.set_up = SetUp(client, installed)

    def provide_first(self) -> None:
        client, launch = self._client, self._launch
        images.load(client, launch)
        if launch.in_pods or launch.before:
            client.cluster.serve_services()
        if launch.before:
            self._objects.apply(self.provide_for(manifests.from_files(client.loaded, launch.before)), launch.namespace)
            self.wait_for_webhooks()

    def provide_for(self, bodies: list[Object]) -> list[Object]:
        """Returns the objects to create."""
        bodies = json.loads(self.with_fake_image(json.dumps(bodies).encode()))
        if certificates.are_asked_for(bodies) and not self._has_cert_manager(bodies):
            bodies = certificates.issued(bodies, self._launch.namespace)
        redaction.register(*bodies)
        self._binary_images.provide(bodies)
        return bodies

    def with_fake_image(self, text: bytes) -> bytes:
        if FAKE_IMAGE_VARIABLE.encode() not in text:
            return text
        self._fake_image = self._fake_image or images.provide_fake_driver(self._client)
        return text.replace(FAKE_IMAGE_VARIABLE.encode(), self._fake_image.encode())

    def wait_for_webhooks(self) -> None:
        api = self._client.api

        def servers(configurations: list[Object]) -> list[Object]:
            every = self._objects.present(*CONTROLLERS)
            return [one for one in every if webhooks.is_served_by(api, configurations, one)]

        def lacking() -> list[str]:
            configurations = self._objects.present(*webhooks.CONFIGURATIONS)
            found = webhooks.not_ready(api, configurations)
            if configurations:
                found += [f"{one['metadata']['name']} is rolling out" for one in servers(configurations) if _rolls(one)]
                self.set_up.watch(servers(configurations) if found else [])
            return found

        try:
            wait_for(
                "the launch's webhooks", lacking, lambda found: not found, Deadline.DRIVER_START, describe="; ".join
            )
        except WaitTimeout as timeout:
            pods = [
                pod
                for one in servers(self._objects.present(*webhooks.CONFIGURATIONS))
                for pod in self.set_up.pods_of(one)
            ]
            raise UsageError(f"{timeout}\n{output_of(api, pods, lines=15)}") from None

    def _has_cert_manager(self, bodies: list[Object]) -> bool:
        is_among_them = any(body["metadata"].get("name") == f"certificates.{certificates.API_GROUP}" for body in bodies)
        return is_among_them or bool(
            self._objects.kind_of({"apiVersion": f"{certificates.API_GROUP}/v1", "kind": "Certificate"})
        )


def _rolls(workload: Object) -> bool:
    """Whether a pod of the version before may still be called, with the certificate of that version."""
    status = workload.get("status", {})
    is_seen = status.get("observedGeneration") == workload["metadata"]["generation"]
    return not is_seen or status.get("replicas") != status.get("updatedReplicas")
