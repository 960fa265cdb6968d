"""PID 1 of a node. It runs containerd, the agent and the kubelet."""

import os
import signal
import socket
import sys
from functools import partial
from pathlib import Path

import msgspec

from dra_conformance.cluster.native import cgroups, linux, node_root, plan, watchdog
from dra_conformance.cluster.native.supervisor import Supervisor, accepts_connections, await_true, end_namespace
from node_agent.protocol import rpc

SERVICES = ("containerd", "agent", "kubelet")
# Where to ask for a sign of life, and with what. Any reply will do, and a gRPC server speaks first.
_PROBES: dict[str, tuple[socket.AddressFamily, str | tuple[str, int], bytes]] = {
    "containerd": (socket.AF_UNIX, plan.CONTAINERD_SOCKET, b""),
    "kubelet": (socket.AF_INET, ("127.0.0.1", 10248), b"GET /healthz HTTP/1.0\r\n\r\n"),
}


class Boot(msgspec.Struct):
    """What the control plane tells a node as it boots."""

    folder: str
    name: str
    # The node's cgroup in each hierarchy.
    cgroups: dict[str, str]
    # Inherited descriptors.
    logs: dict[str, int]
    control_socket: int
    agent_socket: int


def _service_died(name: str, how: str) -> None:
    # The control plane reads the service's name off this last line.
    print(f"{name} {how}", file=sys.stderr)
    end_namespace()


def _has_default_route() -> bool:
    return f"{plan.NODE_LINK}\t00000000\t" in Path("/proc/net/route").read_text()


def main(boot: Boot) -> None:
    folder = Path(boot.folder)
    cluster = plan.read_plan(folder)
    node = next(node for node in cluster.nodes if node.name == boot.name)

    for group in boot.cgroups.values():
        cgroups.enter(Path(group))
    linux.unshare(linux.CLONE_NEWCGROUP)
    socket.sethostname(node.name)
    node_root.enter(
        plan.scratch(folder) / node.name,
        list(map(Path, cluster.needed_paths)),
        list(boot.cgroups),
        host_devices=cluster.host_devices,
    )
    await_true("the node's network link", _has_default_route, cluster.patience_seconds)

    services = Supervisor(cluster.environment, boot.logs, _service_died)

    def await_containerd() -> None:
        is_up = partial(accepts_connections, socket.AF_UNIX, plan.CONTAINERD_SOCKET)
        await_true("containerd", is_up, cluster.patience_seconds)

    def start_runtime() -> None:
        services.start("containerd", node.containerd, plan.GO_RUNTIME)
        await_containerd()

    def start_kubelet(*, may_exit: bool = False, previous_minor: bool = False) -> None:
        services.start(
            "kubelet", node.previous_kubelet if previous_minor else node.kubelet, plan.GO_RUNTIME, may_end=may_exit
        )

    services.start("containerd", node.containerd, plan.GO_RUNTIME)
    agent = plan.python_module("node_agent", "serve", "--fd", boot.agent_socket)
    services.start("agent", agent, node.agent_environment, (boot.agent_socket,))
    await_containerd()
    imported = Path("/var/lib/containerd/.image-imported")
    if not imported.exists():
        if not services.run("containerd", node.import_image):
            _service_died("containerd", "could not import the workload image")
        imported.touch()

    for name, probe in _PROBES.items():
        answers = partial(watchdog.is_not_hung, *probe, cluster.silence_seconds)
        watchdog.watch(answers, cluster.silence_seconds, partial(_service_died, name))
    methods: rpc.Methods = {
        "ping": lambda: None,
        "start_kubelet": start_kubelet,
        "kubelet_is_running": lambda: services.is_running("kubelet"),
        "start_runtime": start_runtime,
        "stop_runtime": lambda: services.stop("containerd", signal.SIGTERM),
        "stop_kubelet": lambda: services.stop("kubelet", signal.SIGTERM),
        "load_image": lambda archive: services.run("containerd", [*node.import_image[:-1], archive]),
    }
    rpc.serve(socket.socket(fileno=boot.control_socket), methods)


if __name__ == "__main__":
    os.umask(0o022)
    main(msgspec.json.decode(sys.argv[1], type=Boot))
