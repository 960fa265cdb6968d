"""The logs of a kind cluster's components, read through the engine so that neither kubelet nor API server is needed."""

from concurrent.futures import ThreadPoolExecutor

from dra_conformance.cluster.kind.engine import EngineError
from dra_conformance.cluster.kind.plan import KindPlan

_LINES = 5000
_CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")


def keep_over_reboots(cluster: KindPlan) -> None:
    """A node's journal is in /run until there is a folder for it in /var."""
    for container in cluster.containers:
        cluster.engine.run("exec", container, "sh", "-c", "mkdir -p /var/log/journal && pkill -USR1 systemd-journal")


def of_component(cluster: KindPlan, name: str) -> str:
    """Of the control plane, or the first worker's kubelet. Empty until it has one."""
    journal = ["exec", cluster.workers[0], "journalctl", "--no-pager", "--output=cat", "--unit=kubelet"]
    command = journal if name == "kubelet" else _of_pod(cluster.control_plane, f"kube-system_{name}-*")
    try:
        return cluster.engine.run(*command)
    except EngineError:
        return ""


def read(cluster: KindPlan) -> dict[str, str]:
    commands = {name: _of_pod(cluster.control_plane, f"kube-system_{name}-*") for name in _CONTROL_PLANE}
    for container in cluster.containers:
        node = container.removeprefix(f"{cluster.name}-")
        commands[f"{node}-console"] = ["logs", "--tail=200", container]
        for unit in ("kubelet", "containerd"):
            # Each boot has another machine id, and so a journal of its own.
            journal = ["journalctl", "--merge", "--no-pager", "--output=cat", f"--lines={_LINES}", f"--unit={unit}"]
            commands[f"{node}-{unit}"] = ["exec", container, *journal]
        if container != cluster.control_plane:
            commands[f"{node}-agent"] = _of_pod(container, "dra-agent-*")

    def attempt(command: list[str]) -> str:
        try:
            return cluster.engine.run(*command)
        except EngineError as error:
            return f"Could not be read: {error}"

    with ThreadPoolExecutor(max_workers=8) as readers:
        return dict(zip(commands, readers.map(attempt, commands.values()), strict=True))


def _of_pod(container: str, pattern: str) -> list[str]:
    return ["exec", container, "sh", "-c", f"cat /var/log/pods/{pattern}/*/*.log | tail -n {_LINES}"]
