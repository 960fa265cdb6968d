"""What the run hands to the privileged processes: commands to start, and where everything is."""

import sys
from pathlib import Path

import msgspec

# These addresses exist only inside the cluster's own network namespaces, which have no route out.
CONTROL_PLANE_ADDRESS = "10.200.0.1"
SERVICE_RANGE = "10.96.0.0/24"
# The API server listens on its Service's address itself, so pods reach it with no kube-proxy.
API_SERVICE_ADDRESS = "10.96.0.1"
API_PORT = 443
CLUSTER_DOMAIN = "cluster.local"
NODE_LINK = "eth0"
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
# Fewer collections: a cluster is short-lived, and CPU is scarcer than memory.
GO_RUNTIME = {"GOGC": "300"}
# etcd has so little to do that waking a second thread is a fifth of its CPU. Kubernetes keeps its concurrency.
ETCD_GO_RUNTIME = GO_RUNTIME | {"GOMAXPROCS": "1"}
UNSHARE = ["unshare", "--fork", "--kill-child", "--pid", "--mount", "--net", "--uts", "--ipc"]


class NodePlan(msgspec.Struct):
    name: str
    address: str
    pod_range: str
    containerd: list[str]
    import_image: list[str]
    kubelet: list[str]
    agent_environment: dict[str, str]
    # The same of the minor version before, in a cluster for upgrades.
    previous_kubelet: list[str] = []


class NativePlan(msgspec.Struct):
    # The name of the cluster's cgroups; unlike the folder's, it is never used twice.
    cgroup: str
    environment: dict[str, str]
    control_plane: dict[str, list[str]]
    nodes: list[NodePlan]
    # Host paths that a node must see even if they are under a folder that it has its own copy of.
    needed_paths: list[str]
    patience_seconds: float
    host_devices: bool
    # A part that answers nothing for this long is frozen.
    silence_seconds: float
    previous_control_plane: dict[str, list[str]] = {}


def plan_file(folder: Path) -> Path:
    return folder / "plan.json"


def read_plan(folder: Path) -> NativePlan:
    return msgspec.json.decode(plan_file(folder).read_bytes(), type=NativePlan)


def inner_kubeconfig(folder: Path) -> Path:
    """An administrator's kubeconfig for use inside the cluster's network."""
    return folder / "config/inner.kubeconfig"


def audit_log_file(folder: Path) -> Path:
    return folder / "audit.log"


def port_file(folder: Path) -> Path:
    return folder / "port"


def control_plane_socket(folder: Path) -> Path:
    return folder / "control-plane.sock"


def node_socket(folder: Path, node: str) -> Path:
    return folder / f"{node}.sock"


def agent_socket(folder: Path, node: str) -> Path:
    return folder / f"{node}-agent.sock"


def scratch(folder: Path) -> Path:
    """A tmpfs that only the cluster's namespaces see, so that its content cannot outlive them."""
    return folder / "scratch"


def python_module(module: str, *arguments: object) -> list[str]:
    # -B: root must not leave bytecode in the user's environment. -P: nor import from the working folder.
    return [sys.executable, "-B", "-P", "-m", module, *map(str, arguments)]
