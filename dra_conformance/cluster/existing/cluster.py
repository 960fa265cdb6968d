"""An existing cluster, as a check uses it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dra_conformance.catalogue.needs import Feature, Needs
from dra_conformance.cluster import versions
from dra_conformance.cluster.agent import AgentClient
from dra_conformance.cluster.agent_pod import CONTAINER, AgentPods
from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.existing import discovery
from dra_conformance.cluster.existing.nodes import tolerations_for
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.node import Node, node_is_ready
from dra_conformance.errors import ClusterDown, HarnessError
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for

_SYSTEMCTL = ["nsenter", "-t", "1", "-m", "--", "systemctl"]


class ExistingNode(Node):
    def __init__(self, cluster: Cluster, name: str, agents: AgentPods) -> None:
        super().__init__(cluster, name)
        self._agents, self._transport = agents, agents.transport(name)
        self.agent = AgentClient(name, self._call_agent, cluster.diagnose)
        if not node_is_ready(found := self.object()):
            raise ClusterDown(f"Node {name} is no longer Ready.")
        self.tolerations = tolerations_for(found)

    def kubelet_process(self) -> int | None:
        """None unless the node's systemd runs the kubelet as kubelet.service."""
        code, output = self._systemctl("show", "--property=MainPID", "--value", "kubelet.service")
        return int(output) or None if code == 0 and output.strip().isdecimal() else None

    def restart_kubelet(self) -> None:
        self.cluster.require("restarts_kubelet")
        before, refusal = self.kubelet_process(), ""
        self.close()
        # The answer passes through the kubelet that is ending, and may be lost.
        with suppress(HarnessError):
            code, output = self._systemctl("restart", "--no-block", "kubelet.service")
            refusal = output if code else ""
        if refusal:
            raise HarnessError(f"Cannot restart the kubelet of {self.name}: {refusal.strip()}")

        def back() -> bool:
            with suppress(HarnessError):
                return self.kubelet_process() not in (None, before) and node_is_ready(self.object())
            return False

        with harness_duty():
            wait_for(f"the kubelet of {self.name} to be back", back, deadline=Deadline.NODE_START)

    def stop_kubelet(self) -> None:
        self._stop_kubelet()

    def close(self) -> None:
        self._transport.close()

    def _call_agent(self, method: str, arguments: dict[str, object], seconds: float) -> Any:
        if self.cluster.diagnose():
            self.cluster.confirm_alive()
        return self._transport(method, arguments, seconds)

    def _stop_kubelet(self) -> None:
        raise CannotApply(*self.cluster.capabilities.refuses["stops_kubelet"])

    def _start_kubelet(self) -> None:
        self._stop_kubelet()

    def _reboot(self) -> None:
        raise CannotApply(*self.cluster.capabilities.refuses["reboots"])

    def _systemctl(self, *arguments: str) -> tuple[int, str]:
        pod = self._agents.pod_name(self.name)
        return self.cluster.api.exec(self._agents.namespace, pod, CONTAINER, [*_SYSTEMCTL, *arguments])


class ExistingCluster(Cluster):
    def __init__(self, handle: Handle, needs: Needs) -> None:
        super().__init__(handle, needs)
        self._agents = AgentPods(self.api, handle.details["run"])
        self.nodes = []
        try:
            if self.diagnose():
                self.confirm_alive()
            nodes = [ExistingNode(self, name, self._agents) for name in handle.nodes[: needs.nodes]]
            self.nodes.extend(nodes)
            for node in nodes:
                if needs.restarts_kubelet and not node.kubelet_process():
                    raise CannotApply(SkipKind.NO_NODE_CONTROL, f"systemd does not run the kubelet of {node.name}")
        except BaseException:
            self.close()
            raise

    def names(self, feature: Feature) -> Mapping[str, str]:
        if feature == Feature.DEVICE_HEALTH:
            return versions.requirements(self.handle.details["oldest_kubelet"])[feature].names
        return super().names(feature)

    def taint_rule_apis(self) -> list[str]:
        return discovery.taint_rule_apis(self.api)

    def owner_of_run(self) -> Object | None:
        found = self.api.get(kinds.NAMESPACE, self._agents.namespace)
        return found and {key: found[key] for key in ("apiVersion", "kind")} | {
            key: found["metadata"][key] for key in ("name", "uid")
        }

    def logs(self) -> dict[str, str]:
        """Only the agents' own: the logs of the kubelet and the control plane tell of other people's workloads."""
        return {f"{node.name}-agent": self._agents.log(node.name) for node in self.nodes}
