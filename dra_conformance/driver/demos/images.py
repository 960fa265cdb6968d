"""Finds out which of the demos' own images can be used, and what a container of each has without a claim."""

from collections.abc import Iterable

from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.demos.confining import NO_GPUS
from dra_conformance.driver.devices.container import ContainerView
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import HarnessError
from dra_conformance.kube import objects, pulls
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod import Pod

_HOPELESS = (*objects.IMAGE_FAILURES, "CreateContainerError", "CreateContainerConfigError", "ImageInspectError")


class Images:
    def __init__(self, client: NodeClient, workloads: Workloads, claims: Claims, pods: Pods) -> None:
        self._client, self._workloads, self._claims, self._pods = client, workloads, claims, pods
        self.stand_in: str = claims.pod_spec(None)["containers"][0]["image"]
        self._controls: dict[str, ContainerView | None] = {}

    def usable(self, images: Iterable[str]) -> dict[str, ContainerView]:
        """Each that the node can have and that has a shell, with the view of a container without a claim."""
        wanted = list(dict.fromkeys(filter(self._may_be_had, images)))
        for image in wanted:
            if image not in self._controls:
                self._controls[image] = self._control(image)
        return {image: control for image in wanted if (control := self._controls[image])}

    def _may_be_had(self, image: str) -> bool:
        cluster, launch = self._client.cluster, self._client.profile.launch
        brings_images = launch is not None and bool(launch.images or launch.binaries)
        is_known = image in (self.stand_in, cluster.handle.workload_image)
        # A cluster that the run made has only what the run loaded, unless a kind node came with it.
        return bool(image) and (is_known or brings_images or not cluster.dedicated)

    def _control(self, image: str) -> ContainerView | None:
        spec: Object = self._claims.pod_spec(None) | {"restartPolicy": "Never"}
        policy = "Never" if self._client.cluster.dedicated else "IfNotPresent"
        spec["containers"][0] |= {"image": image.strip(), "imagePullPolicy": policy, "env": NO_GPUS}
        pod = self._workloads.pod_from(spec)
        try:
            outcome = wait_for(
                f"the image {image} to run or to fail", lambda: self._outcome(pod), bool, Deadline.POD_START
            )
            return self._pods.view(pod) if outcome == "runs" else None
        except (WaitTimeout, HarnessError):
            return None
        finally:
            pod.delete()
            pod.wait_until_gone()

    def _outcome(self, pod: Pod) -> str | None:
        seen = pod.object() or {}
        statuses = seen.get("status", {}).get("containerStatuses", [])
        if objects.has_ended(seen) or any(
            one["state"].get("waiting", {}).get("reason") in _HOPELESS for one in statuses
        ):
            return "fails"
        if seen:
            pulls.wait_while_pulling(self._client.api, seen)
        return "runs" if pod.is_running() else None
