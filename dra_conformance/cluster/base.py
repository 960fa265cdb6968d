"""What every backend provides: a Backend starts clusters, and a Cluster with its Nodes is one in use."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import ClassVar

from dra_conformance.arguments import checks_arguments
from dra_conformance.catalogue import capabilities
from dra_conformance.catalogue.needs import Feature, Needs, Settings
from dra_conformance.cluster import versions
from dra_conformance.cluster.access import ClusterAccess
from dra_conformance.cluster.capacity import Room
from dra_conformance.cluster.control_plane import ControlPlane
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.node import Node
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.errors import HarnessError
from dra_conformance.kube.kinds import Object
from dra_conformance.options.table import ClusterOptions
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting.deadlines import timeout_scale


@checks_arguments
class Cluster(ClusterAccess, ABC):
    nodes: list[Node]

    def __init__(self, handle: Handle, needs: Needs) -> None:
        super().__init__(handle, needs)
        self.control_plane = ControlPlane(self)

    def bring_within_reach(self) -> None:
        """Start the API server and the nodes, if the check has stopped them, so that evidence can be gathered."""
        if self.diagnose():
            return
        self.control_plane.bring_within_reach()
        for node in self.nodes:
            node.bring_within_reach()

    def restore(self) -> None:
        """Bring back whatever the check has stopped or replaced."""
        self.control_plane.restore()
        for node in self.nodes:
            node.restore()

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

    def load_image(self, archive: Path) -> None:
        """Put the image in a `docker save` archive onto every node, since a controller may run on any."""
        raise HarnessError(f"The {self.handle.backend} backend cannot load {archive.name}: push it to a registry.")

    def serve_services(self) -> None:
        """Have Services work from now on, on a cluster that has no kube-proxy."""

    def audit_log(self, after_line: int = 0) -> list[str] | None:
        """Its lines, each an event in JSON. None if the cluster keeps none that can be read."""
        return None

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
    # How many it may have in all, where idle ones would starve the others of CPU.
    most_in_all: int | None = None
    # How many nodes the checks of a run may share one control plane with.
    most_nodes = 4
    # How long a cluster with unusual settings is kept unused.
    idle_seconds: ClassVar[float] = 10

    def __init__(self, options: ClusterOptions, run_id: str) -> None:
        self.options, self.run_id = options, run_id
        self.capabilities = capabilities.OF_BACKEND[self.name]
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
        if skip := self.capabilities.refusal(needs):
            raise skip
        if self.options.host_devices and needs.touches_driver and needs.nodes > 1:
            raise CannotApply(
                SkipKind.TOO_FEW_NODES, "with --host-devices, two nodes' drivers would share the hardware"
            )
        if self.options.host_devices and needs.new_cluster:
            raise CannotApply(
                SkipKind.CLUSTER_SETTING, "with --host-devices, a second cluster would share the hardware"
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
