"""A driver that runs as pods, which Kubernetes restarts."""

from contextlib import suppress

from dra_conformance.driver.launch.base import Launcher
from dra_conformance.driver.launch.ending import Ending, Exited
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.workloads.pod_templates import container_statuses
from node_agent import protocol
from node_agent.protocol import Registration

_LOG_LINES = 1000


class InstalledLauncher(Launcher):
    """Someone else installed it, and whatever runs it also restarts it."""

    registration_deadline = Deadline.CLUSTER_START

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

    def is_leaving(self, found: Registration) -> bool:
        return found.pod is not None and found.pod in self.client.pods_being_deleted()

    def exit_report(self) -> Ending | None:
        return None

    def last_exit(self, ended: Registration) -> Ending | None:
        """That of its own container. A status also keeps earlier ends, such as the 255 of a reboot."""
        containers = (container for pod in self._pods_on_node() for container in container_statuses(pod))
        states = (one[key].get("terminated") for one in containers for key in ("state", "lastState") if key in one)
        own = (state for state in states if state and state.get("containerID", "").endswith(f"//{ended.container}"))
        return next((Exited(state["exitCode"]) for state in own), None)

    def output(self) -> str:
        return output_of(self.client.api, self._pods())

    def _pods(self) -> list[Object]:
        running = self.client.registration()
        return [pod for pod in self._pods_on_node() if running and pod["metadata"]["uid"] == running.pod]

    def _pods_on_node(self) -> list[Object]:
        return self.client.api.all(kinds.POD, fields=f"spec.nodeName={self.client.node.name}")

    def _owned_pod(self, running: Registration | None) -> Object | None:
        """The process's pod, if a controller would replace it."""
        pods = (pod for pod in self._pods_on_node() if running and pod["metadata"]["uid"] == running.pod)
        return next((pod for pod in pods if pod["metadata"].get("ownerReferences")), None)


def output_of(api: Api, pods: list[Object], lines: int = _LOG_LINES) -> str:
    parts = []
    for pod in pods:
        parts.append(f"==> {objects.describe_pod(pod)}")
        path = f"{kinds.POD.path(pod['metadata']['namespace'], pod['metadata']['name'])}/log"
        for container in container_statuses(pod):
            for previous in (True, False) if container.get("restartCount") else (False,):
                with suppress(ApiError):
                    query = {"container": container["name"], "previous": previous, "tailLines": lines}
                    parts.append(api.raw("GET", path, query=query).decode(errors="replace"))
    return "\n".join(parts)
