"""The processes of a private engine: its janitor, its first process, and Docker's or Podman's service."""

import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

from dra_conformance.cluster import own_cgroups

SOCKET = "/var/lib/engine.sock"
_MODULE = [sys.executable, "-m", "tools.private_engine.daemon"]
_TOOLS = Path("/run/tools")
_POLL_SECONDS = 0.2
_PODMAN_SETTINGS = """
[containers]
log_driver = "k8s-file"
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
"""


def keep(program: str, folder: Path, tree: str, runc: str) -> None:
    """Stays in the host's namespaces, and undoes all when its standard input closes."""
    from dra_conformance.cluster.native import cgroups

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    groups = {found.controllers: str(found.own / folder.name) for found in own_cgroups.hierarchies()}
    inside = None
    try:
        for group in groups.values():
            cgroups.create_cluster_group(Path(group))
        unshare = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--kill-child", "--mount-proc"]
        command = [*unshare, *_MODULE, "serve", program, str(folder), tree, runc, json.dumps(groups)]
        inside = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        while not select.select([0], [], [], _POLL_SECONDS)[0]:
            if inside.poll() is not None:
                (folder / "ended").touch()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if inside:
            inside.kill()
            inside.wait()
        for group in groups.values():
            cgroups.remove_cluster_group(Path(group))
        shutil.rmtree(folder, ignore_errors=True)


def serve(program: str, folder: Path, tree: Path, runc: Path, groups: dict[str, str]) -> None:
    """PID 1. The engine gets a root like a native node's: the host's files to read, and none of its devices."""
    from pyroute2 import IPRoute

    from dra_conformance.cluster.native import cgroups, linux, node_root
    from tools.private_engine import published_ports

    for group in groups.values():
        # On cgroup v2, a group that hands controllers down can hold no process.
        cgroups.create(Path(group, "engine"))
        cgroups.enter(Path(group, "engine"))
    linux.unshare(linux.CLONE_NEWCGROUP)
    code = [Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2]]
    node_root.enter(folder / "disk", [path.resolve() for path in (tree, runc.parents[1], *code)], list(groups))
    linux.bind(Path("/proc/self/ns/net"), published_ports.HOST_NETWORK)
    linux.unshare(linux.CLONE_NEWNET)
    with IPRoute() as netlink:
        netlink.link("set", index=socket.if_nametoindex("lo"), state="up")
    if program == "podman":
        # Podman would masquerade what one node sends to another's pods, and this namespace has no route for that.
        # The setting is the namespace's own.
        if (filtering := Path("/proc/sys/net/bridge/bridge-nf-call-iptables")).exists():
            filtering.write_text("0")
        daemon = _start_podman(tree)
        threading.Thread(target=published_ports.mirror, daemon=True).start()
    else:
        daemon = _start_dockerd(tree, runc)
    while os.wait()[0] != daemon.pid:
        pass


def _start_dockerd(tree: Path, runc: Path) -> subprocess.Popen[bytes]:
    from dra_conformance.cluster.kind import packages

    _TOOLS.mkdir()
    iptables = packages.command_in(tree, "usr/sbin/xtables-nft-multi")
    tools = {name: [*iptables, name] for name in ("iptables", "ip6tables")}
    # dockerd asks for kernel modules, which would be loaded into the host.
    tools |= {"docker-proxy": [sys.executable, "-m", "tools.private_engine.published_ports"], "modprobe": ["true"]}
    for name, command in tools.items():
        (_TOOLS / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (_TOOLS / name).chmod(0o755)
    (_TOOLS / "daemon.json").write_text("{}")
    # The host's files are seen through an overlay, which loses track of those that a `git pull` replaces.
    shutil.copytree(Path(__file__).parents[1], _TOOLS / "code/tools")
    environment = {
        "PATH": f"{_TOOLS}:{runc.parent}:{tree}/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "PYTHONPATH": f"{_TOOLS}/code:{os.environ.get('PYTHONPATH', '')}",
        "XTABLES_LIBDIR": str(packages.library_folder(tree) / "xtables"),
        # With this set, dockerd leaves the host's AppArmor profiles alone.
        "container": "dra-conformance",
    }
    flags = [
        f"--config-file={_TOOLS}/daemon.json",
        f"--host=unix://{SOCKET}",
        "--group=root",
        "--bridge=none",
        "--exec-opt=native.cgroupdriver=cgroupfs",
        f"--userland-proxy-path={_TOOLS}/docker-proxy",
    ]
    return subprocess.Popen([tree / "usr/sbin/dockerd", *flags], env=environment)


def _start_podman(tree: Path) -> subprocess.Popen[bytes]:
    _TOOLS.mkdir()
    (_TOOLS / "containers.conf").write_text(_PODMAN_SETTINGS)
    # kind mounts this into every node, and Podman does not make what is missing.
    (_TOOLS / "usr/lib/modules").mkdir(parents=True)
    # Podman's programs start each other, and need the tree's C library, so the tree stands in for the host's /usr.
    script = f"""
        mkdir -p /etc/containers
        mount --bind "$1/etc/containers" /etc/containers
        mount -t overlay -o lowerdir="$1/usr":{_TOOLS}/usr overlay /usr
        exec podman system service --time=0 unix://{SOCKET}
    """
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "CONTAINERS_CONF": f"{_TOOLS}/containers.conf"}
    return subprocess.Popen(["unshare", "--mount", "sh", "-ec", script, "sh", tree], env=environment)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["keep", program, folder, tree, runc]:
            keep(program, Path(folder), tree, runc)
        case ["serve", program, folder, tree, runc, groups]:
            serve(program, Path(folder), Path(tree), Path(runc), json.loads(groups))
