"""A running native cluster, as a check uses it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from dra_conformance.catalogue.needs import Needs
from dra_conformance.cluster.access import ClusterAccess
from dra_conformance.cluster.agent import AgentClient
from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.control_plane import Component, ControlPlane
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.native import plan
from dra_conformance.cluster.node import Node
from dra_conformance.errors import ClusterDown, HarnessError
from dra_conformance.text import tail
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from node_agent.protocol import rpc

_LOG_LINES = 5000


class NativeNode(Node):
    def __init__(self, cluster: Cluster, name: str) -> None:
        super().__init__(cluster, name)
        self._folder = cluster.folder.path
        self.agent = AgentClient(name, self._call_agent, cluster.diagnose)

    def _call_agent(self, method: str, arguments: dict[str, object], seconds: float) -> Any:
        return rpc.call(plan.agent_socket(self._folder, self.name), method, seconds, **arguments)

    def _stop_kubelet(self) -> None:
        self._tell_node("stop_kubelet")

    def _start_kubelet(self) -> None:
        self._tell_node("start_kubelet", previous_minor=self._runs_previous_minor)

    def _start_kubelet_that_may_exit(self) -> None:
        self._tell_node("start_kubelet", may_exit=True, previous_minor=self._runs_previous_minor)

    def _last_line_of_exited_kubelet(self) -> str | None:
        log = self.cluster.folder.logs / f"{self.name}-kubelet.log"
        return None if self._tell_node("kubelet_is_running") else tail(log, 1)

    def _stop_runtime(self) -> None:
        self._tell_node("stop_runtime")

    def _start_runtime(self) -> None:
        self._tell_node("start_runtime")

    def _reboot(self) -> None:
        _control(self.cluster, plan.control_plane_socket(self._folder), self.name, "reboot", node=self.name)

    def _power_off(self) -> None:
        _control(self.cluster, plan.control_plane_socket(self._folder), self.name, "power_off", node=self.name)

    def _tell_node(self, method: str, **arguments: object) -> Any:
        return _control(self.cluster, plan.node_socket(self._folder, self.name), self.name, method, **arguments)


class NativeControlPlane(ControlPlane):
    def _stop(self, component: Component) -> None:
        self._tell("stop_component", name=component)

    def _start(self, component: Component, *, may_exit: bool, previous_minor: bool) -> None:
        self._tell("start_component", name=component, may_exit=may_exit, previous_minor=previous_minor)

    def has_exited(self, component: Component) -> bool:
        return not self._tell("is_running", name=component)

    def _tell(self, method: str, **arguments: object) -> Any:
        socket = plan.control_plane_socket(self._cluster.folder.path)
        return _control(self._cluster, socket, "the control plane", method, **arguments)


def _control(cluster: ClusterAccess, socket: Path, place: str, method: str, **arguments: object) -> Any:
    try:
        return rpc.call(socket, method, Deadline.NODE_START.seconds, **arguments)
    except (OSError, rpc.RemoteError) as error:
        raise ClusterDown(f"{method} failed on {place}: {cluster.diagnose() or error}") from None


class NativeCluster(Cluster):
    def __init__(self, handle: Handle, needs: Needs) -> None:
        super().__init__(handle, needs)
        self.nodes = [NativeNode(self, name) for name in handle.nodes[: needs.nodes]]
        self.control_plane = NativeControlPlane(self)

    def load_image(self, archive: Path) -> None:
        for node in self.handle.nodes:
            socket = plan.node_socket(self.folder.path, node)
            try:
                loaded = rpc.call(socket, "load_image", Deadline.NODE_START.seconds, archive=str(archive.resolve()))
            except (OSError, rpc.RemoteError) as error:
                raise ClusterDown(f"Cannot load an image on {node}: {self.diagnose() or error}") from None
            if not loaded:
                why = tail(self.folder.logs / f"{node}-containerd.log", 3)
                raise HarnessError(f"Cannot load {archive} on {node}: {why}")

    def serve_services(self) -> None:
        _control(self, plan.control_plane_socket(self.folder.path), "the control plane", "serve_services")

    def audit_log(self, after_line: int = 0) -> list[str] | None:
        file = plan.audit_log_file(self.folder.path)
        return file.read_text(errors="replace").split("\n")[after_line:-1] if file.exists() else None

    def confirm_alive(self) -> None:
        try:
            super().confirm_alive()
        except ClusterDown:
            # Connections break a moment before the cause is on record.
            with suppress(WaitTimeout):
                wait_for("the cause", self.diagnose, deadline=Deadline.API_CALL)
            super().confirm_alive()
            raise

    def logs(self) -> dict[str, str]:
        return {file.stem: tail(file, _LOG_LINES) for file in sorted(self.folder.logs.glob("*.log"))}
