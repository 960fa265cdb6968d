"""What a driver could leave changed on the node, and whether the node has started anew."""

import os
from contextlib import suppress
from pathlib import Path

from node_agent.inspect import network, node_files, processes, traced_files
from node_agent.protocol import GetNodeState, NodeState, Uptime
from node_common import mountinfo, netlink
from node_common.home import DEVICE_PLUGIN_ROOT, KUBELET_ROOT
from node_common.node_root import IN_POD, on_node, real_kubelet_root


def node_pid() -> int:
    """A process in the node's own mount namespace."""
    return 1 if IN_POD else os.getpid()


def uptime() -> Uptime:
    # A node that is a container keeps the machine's boot ID, but its first process is new.
    first = processes.status(1)
    node, kubelet = f"{processes.boot_id(node_pid())}/{first and first.started_ticks}", 0
    # The kubelet makes this socket anew at each start, whatever its process is called.
    with suppress(FileNotFoundError):
        kubelet = (DEVICE_PLUGIN_ROOT / "kubelet.sock").stat().st_mtime_ns
    return Uptime(node, f"{node}/{kubelet}")


def has_cpuset() -> bool:
    on_v2 = on_node("/sys/fs/cgroup/cgroup.controllers")
    return "cpuset" in on_v2.read_text().split() if on_v2.exists() else on_v2.with_name("cpuset").exists()


def snapshot(request: GetNodeState) -> NodeState:
    files = {path: status.st_size for path, status in node_files.regular_files(request.paths).items()}
    mounts = sorted(_as_named(mount.path) for mount in mountinfo.of_process(node_pid()))
    with netlink.connect() as kernel:
        links, routing = sorted(link.name for link in network.links(kernel)), network.routing(kernel)
        settings = network.link_settings(kernel)
    return NodeState(files, mounts, links, routing, traced_files.values(request.pid, request.traced), settings)


def _as_named(mount: str) -> str:
    """The kernel lists a mount by its real path, and the harness may know the kubelet's folder by a link."""
    real = real_kubelet_root()
    return str(KUBELET_ROOT / Path(mount).relative_to(real)) if Path(mount).is_relative_to(real) else mount
