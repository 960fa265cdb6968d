"""PID 1 of a cluster. It runs etcd and the components, boots the nodes, and exits when the janitor's pipe closes."""

import os
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from dra_conformance.cluster.native import cgroups, forwarder, linux, network, plan, watchdog
from dra_conformance.cluster.native.node import SERVICES, Boot
from dra_conformance.cluster.native.supervisor import Supervisor, accepts_connections, await_true, end_namespace
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.text import tail
from node_agent.protocol import rpc
from node_common.api import NodeApi, NodeApiError

_ETCD = ("127.0.0.1", 2379)
_ETCD_PROBE = (socket.AF_INET, _ETCD, b"GET /version HTTP/1.0\r\n\r\n")


class ControlPlaneSupervisor:
    def __init__(self, folder: ClusterFolder, groups: dict[str, str]) -> None:
        self._folder, self._groups = folder, {name: Path(path) for name, path in groups.items()}
        self._plan = plan.read_plan(folder.path)
        self._nodes = {node.name: node for node in self._plan.nodes}
        node_logs = [f"{node}-{service}" for node in self._nodes for service in SERVICES]
        self._logs = {name: self._open_log(name) for name in (*self._plan.control_plane, *self._nodes, *node_logs)}
        # Held here, so that a call to a node that is rebooting waits instead of failing.
        self._sockets = {
            node: (
                self._listen(plan.node_socket(folder.path, node)),
                self._listen(plan.agent_socket(folder.path, node)),
            )
            for node in self._nodes
        }
        self._services = Supervisor(self._plan.environment, self._logs, self._service_died)
        # The nodes and components that a check has taken down, whose silence is no failure.
        self._down: set[str] = set()
        self._services_unserved = threading.Lock()

    def start(self, outside: socket.socket) -> None:
        for group in self._groups.values():
            cgroups.create(group / "control-plane")
            cgroups.enter(group / "control-plane")
        linux.mount_new("tmpfs", plan.scratch(self._folder.path), options="mode=755")
        network.set_up_control_plane()
        self._start_component("etcd")
        self._await("etcd", lambda: accepts_connections(socket.AF_INET, _ETCD))
        self._start_component("kube-apiserver")
        for node in self._nodes:
            self._boot(node)
        # Its clients back off for seconds if they find it not ready.
        os.environ["KUBECONFIG"] = str(plan.inner_kubeconfig(self._folder.path))
        api = NodeApi()
        self._await("the API server to be ready", lambda: _answers(api, "/readyz"))
        threading.Thread(target=forwarder.forward, args=(outside, ("127.0.0.1", plan.API_PORT)), daemon=True).start()
        self._start_component("kube-controller-manager")
        self._start_component("kube-scheduler")
        for node in self._nodes:
            self._start_kubelet(node)
            self._watch(node, partial(self._node_answers, node))
        self._watch("etcd", partial(watchdog.is_not_hung, *_ETCD_PROBE, self._plan.silence_seconds))
        self._watch("kube-apiserver", lambda: "kube-apiserver" in self._down or _answers(api, "/livez/ping"))
        methods: rpc.Methods = {
            "reboot": self._reboot,
            "power_off": self._power_off,
            "stop_component": self._stop_component,
            "start_component": partial(self._restart_component, api),
            "is_running": self._services.is_running,
            "serve_services": self._serve_services,
            "ping": lambda: None,
        }
        rpc.serve(self._listen(plan.control_plane_socket(self._folder.path)), methods)

    def _serve_services(self) -> None:
        """Only on request: most clusters have no Service, and need not look for one every second."""
        from dra_conformance.cluster.native.services import Services

        if self._services_unserved.acquire(blocking=False):
            Services().start()

    def _watch(self, name: str, answers: Callable[[], bool]) -> None:
        watchdog.watch(answers, self._plan.silence_seconds, partial(self._service_died, name))

    def _node_answers(self, node: str) -> bool:
        # A short wait, so that a reboot that begins meanwhile is seen in time.
        seconds = self._plan.silence_seconds / 4
        return node in self._down or watchdog.answers_ping(plan.node_socket(self._folder.path, node), seconds)

    def _power_off(self, node: str) -> None:
        if node not in self._down:
            self._down.add(node)
            self._services.stop(node)
            for group in self._groups.values():
                cgroups.remove(group / node)

    def _reboot(self, node: str) -> None:
        self._power_off(node)
        self._boot(node)
        self._start_kubelet(node)
        self._down.discard(node)

    def _stop_component(self, name: str) -> None:
        self._down.add(name)
        self._services.stop(name)

    def _restart_component(self, api: NodeApi, name: str, *, may_exit: bool, previous_minor: bool) -> None:
        commands = self._plan.previous_control_plane if previous_minor else self._plan.control_plane
        self._services.start(name, commands[name], plan.GO_RUNTIME, may_end=may_exit)
        if name == "kube-apiserver":
            self._await("the API server to be ready", lambda: _answers(api, "/readyz"))
        self._down.discard(name)

    def _boot(self, node: str) -> None:
        for group in self._groups.values():
            cgroups.create(group / node)
        control, agent = (listener.fileno() for listener in self._sockets[node])
        logs = {service: self._logs[f"{node}-{service}"] for service in SERVICES}
        groups = {name: str(group / node) for name, group in self._groups.items()}
        boot = msgspec.json.encode(Boot(str(self._folder.path), node, groups, logs, control, agent)).decode()
        command = [*plan.UNSHARE, *plan.python_module("dra_conformance.cluster.native.node", boot)]
        pid = self._services.start(node, command, pass_fds=(control, agent, *logs.values()))
        own_network = os.readlink("/proc/self/ns/net")
        self._await(f"the namespaces of {node}", lambda: os.readlink(f"/proc/{pid}/ns/net") != own_network)
        network.plug_in(self._nodes[node], pid)

    def _start_kubelet(self, node: str) -> None:
        rpc.call(plan.node_socket(self._folder.path, node), "start_kubelet", self._plan.patience_seconds)

    def _start_component(self, name: str) -> None:
        runtime = plan.ETCD_GO_RUNTIME if name == "etcd" else plan.GO_RUNTIME
        self._services.start(name, self._plan.control_plane[name], runtime)

    def _await(self, what: str, condition: Callable[[], object]) -> None:
        await_true(what, condition, self._plan.patience_seconds)

    def _open_log(self, name: str) -> int:
        path = self._folder.logs / f"{name}.log"
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._folder.give_to_owner(path)
        return descriptor

    def _listen(self, path: Path) -> socket.socket:
        draft = path.with_suffix(".draft")
        listener = rpc.listen(draft)
        self._folder.give_to_owner(draft)
        draft.rename(path)
        return listener

    def _service_died(self, name: str, how: str) -> None:
        if name in self._nodes:
            service, _, how_it_died = tail(self._folder.logs / f"{name}.log", 1).partition(" ")
            if service in SERVICES:
                name, how = f"{name}-{service}", how_it_died
        self._folder.record_failure(f"{name} {how}. Its log ends:\n{tail(self._folder.logs / f'{name}.log')}")
        end_namespace()


def _answers(api: NodeApi, path: str) -> bool:
    try:
        api.raw("GET", path)
    except NodeApiError:
        return False
    return True


def _end_with_janitor() -> None:
    sys.stdin.buffer.read()
    end_namespace()


def main(folder: ClusterFolder, groups: dict[str, str], outside: socket.socket) -> None:
    threading.Thread(target=_end_with_janitor, daemon=True).start()
    try:
        ControlPlaneSupervisor(folder, groups).start(outside)
    except Exception as error:
        traceback.print_exc()
        folder.record_failure(f"the cluster could not be set up: {error}")
    end_namespace()


if __name__ == "__main__":
    main(ClusterFolder(Path(sys.argv[1])), msgspec.json.decode(sys.argv[2]), socket.socket(fileno=int(sys.argv[3])))
