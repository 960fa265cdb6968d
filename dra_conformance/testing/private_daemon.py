"""The processes of a private engine: its janitor, its first process, and the proxy of each published port."""

import argparse
import ctypes
import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

_MODULE = [sys.executable, "-m", "dra_conformance.testing.private_daemon"]
_HOST_NETWORK = Path("/run/host-network")
_TOOLS = Path("/run/tools")
_CLONE_NEWNET = 0x40000000
_POLL_SECONDS = 0.2


def keep(folder: Path, tree: str, runc: str) -> None:
    """Stays in the host's namespaces, and undoes all when its standard input closes."""
    from dra_conformance.cluster.native import cgroups

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    groups = {found.controllers: str(found.own / folder.name) for found in cgroups.hierarchies()}
    inside = None
    try:
        for group in groups.values():
            cgroups.create_cluster_group(Path(group))
        unshare = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--kill-child", "--mount-proc"]
        command = [*unshare, *_MODULE, "serve", str(folder), tree, runc, json.dumps(groups)]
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


def serve(folder: Path, tree: Path, runc: Path, groups: dict[str, str]) -> None:
    """PID 1. dockerd gets a root like a native node's: the host's files to read, and none of its devices."""
    from pyroute2 import IPRoute

    from dra_conformance.cluster.native import cgroups, linux, node_root

    for group in groups.values():
        # On cgroup v2, a group that hands controllers down can hold no process.
        cgroups.create(Path(group, "engine"))
        cgroups.enter(Path(group, "engine"))
    linux.unshare(linux.CLONE_NEWCGROUP)
    code = [Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2]]
    node_root.enter(folder / "disk", [path.resolve() for path in (tree, runc.parents[1], *code)], list(groups))
    linux.bind(Path("/proc/self/ns/net"), _HOST_NETWORK)
    linux.unshare(_CLONE_NEWNET)
    with IPRoute() as netlink:
        netlink.link("set", index=socket.if_nametoindex("lo"), state="up")
    daemon = _start_dockerd(tree, runc)
    while os.wait()[0] != daemon.pid:
        pass


def _start_dockerd(tree: Path, runc: Path) -> subprocess.Popen[bytes]:
    from dra_conformance.cluster.kind import packages

    _TOOLS.mkdir()
    iptables = packages.command_in(tree, "usr/sbin/xtables-nft-multi")
    tools = {name: [*iptables, name] for name in ("iptables", "ip6tables")}
    # dockerd asks for kernel modules, which would be loaded into the host.
    tools |= {"docker-proxy": [*_MODULE, "proxy"], "modprobe": ["true"]}
    for name, command in tools.items():
        (_TOOLS / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (_TOOLS / name).chmod(0o755)
    (_TOOLS / "daemon.json").write_text("{}")
    # The host's files are seen through an overlay, which loses track of those that a `git pull` replaces.
    shutil.copytree(Path(__file__).parents[1], _TOOLS / "code/dra_conformance")
    environment = {
        "PATH": f"{_TOOLS}:{runc.parent}:{tree}/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "PYTHONPATH": f"{_TOOLS}/code:{os.environ.get('PYTHONPATH', '')}",
        "XTABLES_LIBDIR": str(packages.library_folder(tree) / "xtables"),
        # With this set, dockerd leaves the host's AppArmor profiles alone.
        "container": "dra-conformance",
    }
    flags = [
        f"--config-file={_TOOLS}/daemon.json",
        "--host=unix:///var/lib/docker.sock",
        "--group=root",
        "--bridge=none",
        "--exec-opt=native.cgroupdriver=cgroupfs",
        f"--userland-proxy-path={_TOOLS}/docker-proxy",
    ]
    return subprocess.Popen([tree / "usr/sbin/dockerd", *flags], env=environment)


def proxy(arguments: list[str]) -> None:
    """Stands in for docker-proxy: listens on the host's loopback, and connects inside the engine's network."""
    from dra_conformance.cluster.native import forwarder

    parser = argparse.ArgumentParser()
    for flag in ("-proto", "-host-ip", "-host-port", "-container-ip", "-container-port"):
        parser.add_argument(flag, required=True)
    asked = parser.parse_args(arguments)
    # dockerd reads the outcome from descriptor 3.
    with open(3, "w") as outcome, open("/proc/self/ns/net") as own, _HOST_NETWORK.open() as outside:
        try:
            if (asked.proto, asked.host_ip) != ("tcp", "127.0.0.1"):
                raise OSError("a private engine publishes only TCP ports on 127.0.0.1")
            _join_network(outside.fileno())
            listener = socket.create_server((asked.host_ip, int(asked.host_port)), backlog=256)
            _join_network(own.fileno())
        except OSError as error:
            outcome.write(f"1\n{error}")
            return
        outcome.write("0\n")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    forwarder.forward(listener, (asked.container_ip, int(asked.container_port)))


def _join_network(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["keep", folder, tree, runc]:
            keep(Path(folder), tree, runc)
        case ["serve", folder, tree, runc, groups]:
            serve(Path(folder), Path(tree), Path(runc), json.loads(groups))
        case ["proxy", *arguments]:
            proxy(arguments)
