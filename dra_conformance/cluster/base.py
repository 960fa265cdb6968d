"""What every backend provides: a Backend starts clusters, and a Cluster with its Nodes is one in use."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import ClassVar

from dra_conformance.cluster import versions
from dra_conformance.cluster.agent import AgentClient
from dra_conformance.cluster.capacity import Room
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.needs import Feature, Needs, Settings
from dra_conformance.cluster.options import ClusterOptions
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.errors import HarnessError
from dra_conformance.kube import journal, kinds
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, harness_duty, timeout_scale, wait_for
from dra_conformance.skips import CannotApply, SkipKind


def node_is_ready(node: Object | None) -> bool:
    """Ready, and past the taints that a starting node carries."""
    if node is None:
        return False
    conditions = {condition["type"]: condition["status"] for condition in node["status"].get("conditions", [])}
    taints = {taint["key"] for taint in node["spec"].get("taints", [])}
    starting = {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}
    return conditions.get("Ready") == "True" and not taints & starting


class Node(ABC):
    agent: AgentClient

    def __init__(self, cluster: "Cluster", name: str) -> None:
        self.cluster, self.name = cluster, name
        self.kubelet_stopped = False
        self.reboots = 0
        # What a pod needs to be let onto this node.
        self.tolerations: list[Object] = []

    def stop_kubelet(self) -> None:
        """Containers and drivers keep running."""
        self._require("restarts_kubelet")
        self.kubelet_stopped = True
        journal.note("faults", f"Stop the kubelet of {self.name}")
        self._stop_kubelet()

    def start_kubelet(self) -> None:
        self._start_kubelet()
        self.kubelet_stopped = False
        self._wait_until_back()

    def restart_kubelet(self) -> None:
        self.stop_kubelet()
        self.start_kubelet()

    def reboot(self) -> None:
        """Containers die, /run is lost and /var/lib stays. Drivers stay down until they are started."""
        self._require("reboots")
        journal.note("faults", f"Reboot {self.name}")
        self._reboot()
        self.reboots += 1
        self.kubelet_stopped = False
        self._wait_until_back()

    def object(self) -> Object:
        found = self.cluster.api.get(kinds.NODE, self.name)
        if found is None:
            raise HarnessError(f"Node {self.name} is gone.")
        return found

    def architecture(self) -> str:
        return str(self.object()["status"]["nodeInfo"]["architecture"])

    def close(self) -> None:  # noqa: B027
        """Let go of connections to the node."""

    def _require(self, need: str) -> None:
        if not getattr(self.cluster.needs, need):
            raise HarnessError(f"A check that does this to a node must declare Needs({need}=True).")

    def _wait_until_back(self) -> None:
        def back() -> bool:
            try:
                self.cluster.api.raw("GET", f"{kinds.NODE.path(name=self.name)}/proxy/healthz")
            except ApiError:
                return False
            return node_is_ready(self.object())

        with harness_duty():
            wait_for(f"the kubelet of {self.name} to be back", back, deadline=Deadline.NODE_START)

    @abstractmethod
    def _stop_kubelet(self) -> None: ...

    @abstractmethod
    def _start_kubelet(self) -> None: ...

    @abstractmethod
    def _reboot(self) -> None: ...


class Cluster(ABC):
    nodes: list[Node]

    def __init__(self, handle: Handle, needs: Needs) -> None:
        self.handle, self.needs = handle, needs
        self.folder = ClusterFolder(Path(handle.folder))
        self.api = Api(Path(handle.kubeconfig), handle.context, self.diagnose)

    @property
    def retries_by_itself(self) -> bool:
        """False where the kubelet's pace could not be set, so that waits must force retries by touching the pod."""
        return True

    @property
    def dedicated(self) -> bool:
        """Whether it runs no one else's workloads."""
        return True

    @property
    def agent_has_kubeconfig(self) -> bool:
        """Whether a program that the agent starts finds a kubeconfig on the node."""
        return False

    @property
    def has_agent_image(self) -> bool:
        """Whether the workload image is the agent's image, with Python and the fake driver in it."""
        return True

    @property
    def slowness(self) -> float:
        """The time-out scale, for a check that must set a time limit in Kubernetes itself."""
        return max(1.0, timeout_scale())

    def taint_rule_apis(self) -> list[str]:
        """Each API version that serves DeviceTaintRule."""
        served = versions.apis_for(self.handle.kubernetes, self.handle.gates)
        return [api for api in versions.requirements(self.handle.kubernetes)[Feature.TAINT_RULES].apis if api in served]

    def names(self, feature: Feature) -> Mapping[str, str]:
        """How this version spells the parts of a feature that were renamed."""
        return versions.requirements(self.handle.kubernetes)[feature].names

    def diagnose(self) -> str:
        """Why the cluster is down, if the backend knows that it is."""
        return self.folder.failure()

    def confirm_alive(self) -> None:
        if failure := self.diagnose():
            raise HarnessError(f"The cluster died: {failure}")
        self.api.raw("GET", "/version")

    def load_image(self, archive: Path) -> None:
        """Put the image in a `docker save` archive onto every node, since a controller may run on any."""
        raise HarnessError(f"The {self.handle.backend} backend cannot load {archive.name}: push it to a registry.")

    def serve_services(self) -> None:  # noqa: B027
        """Have Services work from now on, on a cluster that has no kube-proxy."""

    def owner_of_run(self) -> Object | None:
        """An owner reference for what must go with the run, even a killed one. None if the cluster is the run's own."""
        return None

    def close(self) -> None:
        for node in self.nodes:
            node.close()
        self.api.close()

    @abstractmethod
    def logs(self) -> dict[str, str]:
        """The recent log of each component that can be read."""


class Backend(ABC):
    name: ClassVar[str]
    # How many clusters of the same settings a run may have at once.
    most_clusters = 4
    # How long a cluster with unusual settings is kept unused.
    idle_seconds: ClassVar[float] = 10
    starts_clusters: ClassVar[bool] = True

    def __init__(self, options: ClusterOptions, run_id: str) -> None:
        self.options, self.run_id = options, run_id
        # The version and the features of its clusters, once `prepare` knows them.
        self.offer: tuple[str, Collection[Feature]] | None = None

    @abstractmethod
    def obstacles(self) -> list[str]:
        """Why this machine cannot run the backend, each with what to do. Fetches and changes nothing."""

    def notes(self) -> list[str]:
        """What `doctor` adds about a backend that has no obstacles."""
        return []

    def room(self) -> Room | None:
        """What the machine has free for clusters, if they take any of it and that can be told."""
        return None

    @abstractmethod
    def prepare(self) -> None:
        """Fetch or build whatever `start` needs."""

    def settings_for(self, needs: Needs) -> Settings:
        """The settings of a cluster that meets `needs`. Raises CannotApply if there can be none."""
        if self.options.host_devices and needs.touches_driver and needs.nodes > 1:
            raise CannotApply(
                SkipKind.TOO_FEW_NODES, "with --host-devices, two nodes' drivers would share the hardware"
            )
        # A setting may rest on a feature, and a cluster that lacks the feature would not start with it.
        # The pool then refuses the check by a usual cluster, which gives the report its version.
        if self.offer and versions.refusal(needs.features, *self.offer):
            return Settings()
        return needs.settings

    @abstractmethod
    def start(self, folder: ClusterFolder, settings: Settings) -> Handle:
        """Start a cluster whose janitor takes it down once the folder is no longer wanted."""

    @classmethod
    @abstractmethod
    def sweep(cls, folder: ClusterFolder) -> None:
        """Remove what a cluster left when its janitor was killed, and the folder."""

    @classmethod
    @abstractmethod
    def attach(cls, handle: Handle, needs: Needs) -> Cluster: ...
