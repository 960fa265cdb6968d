"""A driver that runs as pods: installed already, or by the run from manifests or a chart."""

import json
from contextlib import suppress

from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, harness_duty, wait_for
from dra_conformance.under_test.launch import images, manifests, routing
from dra_conformance.under_test.launch.base import Launcher
from dra_conformance.under_test.launch.objects import InstalledObjects
from dra_conformance.under_test.node_client import NodeClient
from dra_conformance.under_test.profile.model import FAKE_IMAGE_VARIABLE, Launch
from dra_conformance.workloads.specs import affinity_to
from node_agent import protocol
from node_agent.protocol import Registration

_DRIVER_POD_LABEL = "dra-conformance.test/driver-of-run"
_WORKLOADS = ("DaemonSet", "Deployment", "StatefulSet", "Job")
_LOG_LINES = 1000


class InstalledLauncher(Launcher):
    """Someone else installed it, and whatever runs it also restarts it."""

    registration_deadline = Deadline.CLUSTER_START
    _deleted_pod: str | None = None

    def install(self) -> None:
        if not self.client.registration() and not self.client.api.all(
            kinds.SLICE, fields=f"spec.driver={self.client.name}"
        ):
            raise UsageError(
                f"No driver named {self.client.name} is installed on {self.client.node.name}. "
                "Choose its cluster and node, or give a profile with `launch`."
            )

    def uninstall(self, *, for_good: bool) -> None:
        pass

    def stop(self, running: Registration, *, kill: bool) -> None:
        if kill or not self._owned_pod(running):
            self.client.call(protocol.SignalDriver(running.socket, kill))

    def revive(self, last: Registration | None) -> None:
        # A new pod starts at once, where a restarted container would sit out a growing back-off.
        if pod := self._owned_pod(last):
            self.client.api.delete(kinds.POD, pod["metadata"]["name"], pod["metadata"]["namespace"])
            self._deleted_pod = pod["metadata"]["uid"]

    def is_leaving(self, found: Registration) -> bool:
        # The kubelet may restart the killed container before it learns that the pod is deleted.
        return found.pod is not None and found.pod == self._deleted_pod

    def exit_report(self) -> str | None:
        return None

    def last_exit(self) -> str | None:
        containers = (container for pod in self._pods() for container in container_statuses(pod))
        states = (one[key].get("terminated") for one in containers for key in ("state", "lastState") if key in one)
        ends = [state for state in states if state and state["exitCode"] and state.get("finishedAt")]
        last = max(ends, key=lambda state: state["finishedAt"], default=None)
        return last and f"exited with {last['exitCode']}"

    def output(self) -> str:
        parts = []
        for pod in self._pods():
            parts.append(f"==> {objects.describe_pod(pod)}")
            path = f"{kinds.POD.path(pod['metadata']['namespace'], pod['metadata']['name'])}/log"
            for container in container_statuses(pod):
                for previous in (True, False) if container.get("restartCount") else (False,):
                    with suppress(ApiError):
                        query = {"container": container["name"], "previous": previous, "tailLines": _LOG_LINES}
                        parts.append(self.client.api.raw("GET", path, query=query).decode(errors="replace"))
        return "\n".join(parts)

    def _pods(self) -> list[Object]:
        running = self.client.registration()
        return [pod for pod in self._pods_on_node() if running and pod["metadata"]["uid"] == running.pod]

    def _pods_on_node(self) -> list[Object]:
        return self.client.api.all(kinds.POD, fields=f"spec.nodeName={self.client.node.name}")

    def _owned_pod(self, running: Registration | None) -> Object | None:
        """The process's pod, if a controller would replace it."""
        pods = (pod for pod in self._pods_on_node() if running and pod["metadata"]["uid"] == running.pod)
        return next((pod for pod in pods if pod["metadata"].get("ownerReferences")), None)


class ManifestLauncher(InstalledLauncher):
    def __init__(self, client: NodeClient, launch: Launch, installed: InstalledObjects) -> None:
        super().__init__(client)
        self._launch, self._objects = launch, installed

    def install(self) -> None:
        client, launch = self.client, self._launch
        if launch.helm:
            groups = client.api.request("GET", "/apis")["groups"]
            apis = [version["groupVersion"] for group in groups for version in group["versions"]]
            bodies = manifests.from_chart(
                client.loaded, launch.helm, launch.namespace, client.cluster.handle.kubernetes, apis
            )
        else:
            bodies = manifests.from_files(client.loaded, launch.manifests or [])
        if FAKE_IMAGE_VARIABLE in (text := json.dumps(bodies)):
            bodies = json.loads(text.replace(FAKE_IMAGE_VARIABLE, images.provide_fake_driver(client)))
        for body in bodies:
            if body["kind"] in _WORKLOADS or body["kind"] == "Pod":
                self._mark(body if body["kind"] == "Pod" else body.get("spec", {}).get("template", {}), body["kind"])
        self._objects.apply(bodies, launch.namespace)

    def uninstall(self, *, for_good: bool) -> None:
        self._objects.remove(lambda kind: kind.name in (*_WORKLOADS, "Pod"))
        with harness_duty():
            wait_for(
                "the driver's pods to go", lambda: len(self._pods()), lambda count: not count, Deadline.CLUSTER_START
            )

    def exit_report(self) -> str | None:
        for pod in self._pods():
            for container in container_statuses(pod):
                waiting = container["state"].get("waiting", {})
                if waiting.get("reason") in objects.IMAGE_FAILURES:
                    raise UsageError(f"The node cannot get the image {container['image']}. Name it in launch.images.")
                if waiting.get("reason") == "CrashLoopBackOff" and container["restartCount"] > 1:
                    return f"keeps exiting, in container {container['name']}"
        return None

    def _pods(self) -> list[Object]:
        return self.client.api.all(kinds.POD, labels=f"{_DRIVER_POD_LABEL}={self.client.run_id}")

    def _mark(self, pod: Object, owner_kind: str) -> None:
        metadata = pod["metadata"] = pod.get("metadata") or {}
        metadata["labels"] = (
            (metadata.get("labels") or {}) | self.client.labels | {_DRIVER_POD_LABEL: self.client.run_id}
        )
        if owner_kind == "DaemonSet" and "spec" in pod:
            _keep_to_node(pod["spec"], self.client.node.name)
        # Not its controllers, whose requests would be taken for the node plugin's.
        if owner_kind in ("DaemonSet", "Pod") and "spec" in pod and self.api_route:
            routing.route_through(self.api_route, pod)


def _keep_to_node(spec: Object, node: str) -> None:
    """Narrow the pod's own affinity, so that the driver stays off the nodes that were not chosen."""
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    ours = affinity_to([node])["nodeAffinity"][required]["nodeSelectorTerms"][0]
    affinity = spec["affinity"] = spec.get("affinity") or {}
    terms = affinity.setdefault("nodeAffinity", {}).setdefault(required, {}).setdefault("nodeSelectorTerms", [{}])
    for term in terms:
        term["matchFields"] = [*term.get("matchFields", []), *ours["matchFields"]]


def container_statuses(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
