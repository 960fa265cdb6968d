"""Settles in on a cluster that somebody else runs."""

import sys
import time
from contextlib import closing
from pathlib import Path

from dra_conformance.catalogue import capabilities
from dra_conformance.catalogue.needs import Needs, Settings
from dra_conformance.cluster import agent_image, versions
from dra_conformance.cluster.agent_pod import AgentPods
from dra_conformance.cluster.base import Backend, Cluster
from dra_conformance.cluster.existing import discovery, janitor, nodes, permissions, runs
from dra_conformance.cluster.existing.cluster import ExistingCluster
from dra_conformance.cluster.existing.smoke import SmokeTest
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kubeconfig import load
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import one_line, printable, tail


def connect(kubeconfig: Path, context: str | None, *, to_change: bool = False) -> Api:
    """A client that the cluster has been seen to accept."""
    if to_change:
        print(one_line(f"Cluster: {load(kubeconfig, context)}"), file=sys.stderr, flush=True)
    api = Api(kubeconfig, context, attended=True)
    try:
        api.raw("GET", "/api")
    except ApiError as error:
        api.close()
        if error.status in (401, 403):
            raise HarnessError(f"The cluster does not accept the credentials in {kubeconfig}.") from None
        raise HarnessError(f"The server in {kubeconfig} gave {error.status} for /api. Is it Kubernetes?") from None
    return api


def refusal(needs: Needs, *, node_count: int, stock_sync: bool, may_disrupt: bool) -> CannotApply | None:
    """What no option can change comes first, so that a skip never suggests an option that would not help."""
    if skip := capabilities.OF_BACKEND[ExistingBackend.name].refusal(needs):
        return skip
    if needs.stock_sync and not stock_sync:
        return CannotApply(SkipKind.CLUSTER_SETTING, "the kubelet is not known to have the stock syncFrequency")
    if needs.nodes > node_count:
        return CannotApply(SkipKind.TOO_FEW_NODES, f"it needs {needs.nodes} nodes, and the run has {node_count}")
    if needs.disruptive and not may_disrupt:
        act = "books the node full" if needs.fills_node else "disturbs the driver under test"
        act = "restarts the kubelet" if needs.restarts_kubelet else act
        act = "makes objects that affect the whole cluster" if needs.cluster_wide else act
        return CannotApply(SkipKind.DISRUPTIVE, f"it {act}, which needs --allow-disruptive")
    return None


class ExistingBackend(Backend):
    name = "existing"
    most_clusters = 1

    def obstacles(self) -> list[str]:
        return [] if self.options.kubeconfig else ["It needs --kubeconfig FILE."]

    def prepare(self) -> None:
        assert self.options.kubeconfig is not None
        self._kubeconfig = self.options.kubeconfig.absolute()
        # A mistake in the options is reported before anything about the cluster.
        agent_image.name(self.options.image_registry)
        with closing(connect(self._kubeconfig, self.options.context, to_change=True)) as api:
            api.require_unattended()
            self._version: str = api.request("GET", "/version")["gitVersion"]
            permissions.require(api, versions.requirements(self._version))
            self._nodes = nodes.choose(api.all(kinds.NODE), self.options.nodes)
            self._image = agent_image.name(self.options.image_registry, nodes.architecture(self._nodes[0]))
            self._node_info = {node["metadata"]["name"]: node["status"]["nodeInfo"] for node in self._nodes}
            self._run = runs.RunNamespace(self.run_id, list(self._node_info), self.options.allow_disruptive)
            runs.refuse_clash(api, self._run)
            kubelets = (info["kubeletVersion"] for info in self._node_info.values())
            self._oldest_kubelet = min(kubelets, key=versions.release_of)
            self._found = discovery.discover(api, self._version, self._oldest_kubelet, self._run.nodes)
            greedy = [
                found["metadata"]["name"]
                for found in api.each(kinds.DEVICE_CLASS)
                if not found["spec"].get("selectors")
            ]
        self._announce(greedy)

    def settings_for(self, needs: Needs) -> Settings:
        count, found = len(self._run.nodes), self._found
        if unknown := [feature for feature in needs.features if feature in found.unknown]:
            raise CannotApply(SkipKind.MISSING_FEATURE, f"the gates of {', '.join(unknown)} cannot be read")
        if skip := versions.refusal(needs.features, self._version, found.features):
            raise skip
        if skip := refusal(needs, node_count=count, stock_sync=found.stock_sync, may_disrupt=self._run.disruptive):
            raise skip
        return Settings(nodes=count, stock_sync=found.stock_sync)

    def start(self, folder: ClusterFolder, settings: Settings) -> Handle:
        began, options = time.monotonic(), self.options
        # Before anything is made, so that nothing is ever without a janitor.
        janitor.launch(
            folder, janitor.Charge(self.run_id, str(self._kubeconfig), options.context, options.timeout_scale)
        )
        with closing(Api(self._kubeconfig, options.context)) as api:
            agents = AgentPods(api, self.run_id)
            agents.deploy(
                self._run.nodes,
                self._image,
                self._version,
                annotations=self._run.annotations(),
                kubelet_root=options.kubelet_root,
            )
            runs.create_lease(api, self.run_id)
            # Again, now that the others can see this run: two may have started at once.
            runs.refuse_clash(api, self._run)
            agents.wait_until_running(self._run.nodes)
            SmokeTest(api, self.run_id, self._image, options.kubelet_root).run(self._nodes)
        return Handle(
            backend=self.name,
            folder=str(folder.path),
            kubeconfig=str(self._kubeconfig),
            context=options.context,
            settings=settings,
            nodes=list(self._run.nodes),
            kubernetes=self._version,
            gates=self._found.gates,
            components={
                "kubelet": self._on_nodes("kubeletVersion"),
                "runtime": self._on_nodes("containerRuntimeVersion"),
            },
            features=self._found.features,
            # It has a shell, and is on the nodes by now: there is no second image to mirror or to fail to pull.
            workload_image=self._image,
            kubelet_root=options.kubelet_root,
            start_seconds=time.monotonic() - began,
            details={"run": self.run_id, "oldest_kubelet": self._oldest_kubelet},
        )

    @classmethod
    def sweep(cls, folder: ClusterFolder) -> None:
        """Any later command may get here, so it only tells: a cluster is touched only when it is named."""
        if charge := janitor.read_charge(folder):
            why = tail(folder.janitor_log, 3) or "Its janitor was killed."
            advice = f"Run {charge.run_id} may have left objects on its cluster. {why}\n  {charge.clean_command()}"
            print(printable(advice), file=sys.stderr)
        folder.remove()

    @classmethod
    def attach(cls, handle: Handle, needs: Needs) -> Cluster:
        return ExistingCluster(handle, needs)

    def _on_nodes(self, fact: str) -> str:
        return ", ".join(sorted({info[fact] for info in self._node_info.values()}))

    def _announce(self, greedy_classes: list[str]) -> None:
        hint = "" if self.options.nodes else " (--node chooses others)"
        lines = [f"Run {self.run_id} uses {', '.join(self._run.nodes)}{hint}."]
        if (kubelets := self._on_nodes("kubeletVersion")) != self._version:
            lines.append(f"Known gaps are looked up for the API server's {self._version}; the kubelet is {kubelets}.")
        if greedy_classes:
            lines.append(
                f"Claims of {', '.join(greedy_classes)} could be given a fake device: the class has no selector."
            )
        if self._found.unknown:
            lines.append(
                f"Cannot tell whether the cluster has {', '.join(self._found.unknown)}: that takes the role "
                f"dra-conformance-discovery in {permissions.ROLES_FILE}."
            )
        print(printable("\n".join(lines)), file=sys.stderr)
