"""Another instance of a driver that runs in a pod: a copy of that pod, on the same node or on another."""

import copy
import secrets

from dra_conformance.driver.launch.ending import Ending, SeenInPod
from dra_conformance.driver.launch.pods import InstalledLauncher
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from dra_conformance.workloads.pod_templates import container_statuses


class PodCopyLauncher(InstalledLauncher):
    def __init__(self, client: NodeClient, original: Object) -> None:
        super().__init__(client)
        self._original, self._namespace = original, original["metadata"]["namespace"]
        self._name = f"{original['metadata']['name'][:200]}-{secrets.token_hex(2)}"

    def install(self) -> None:
        # Without the original's labels, by which its DaemonSet would take the copy for one too many.
        spec = copy.deepcopy(self._original["spec"]) | {"nodeName": self.client.node.name, "affinity": None}
        spec["tolerations"] = spec.get("tolerations", []) + self.client.node.tolerations
        pod = kinds.POD.new(self._name, self._namespace, self.client.labels, spec=spec)
        pod["metadata"]["annotations"] = self._original["metadata"].get("annotations", {})
        self.client.api.create(kinds.POD, pod)

    def uninstall(self, *, for_good: bool) -> None:
        self.client.api.delete(kinds.POD, self._name, self._namespace)
        wait_for(f"pod {self._name} to go", self._pods, lambda pods: not pods, Deadline.CLUSTER_START)

    def exit_report(self) -> Ending | None:
        for pod in self._pods():
            if pod.get("status", {}).get("reason") == "NodeAffinity":
                raise CannotApply(SkipKind.TOO_FEW_NODES, f"the driver's pod does not select {self.client.node.name}")
            if objects.has_ended(pod):
                return SeenInPod(f"ended ({objects.describe_pod(pod)})")
            if any(container.get("restartCount") for container in container_statuses(pod)):
                return SeenInPod("exited")
        return None

    def _pods(self) -> list[Object]:
        return list(filter(None, [self.client.api.get(kinds.POD, self._name, self._namespace)]))
