"""The cluster's private network: a bridge in the control plane's namespace, and a veth pair to each node."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyroute2 import IPRoute

from dra_conformance.cluster.native import linux, plan

_BRIDGE = "nodes"
_LOCAL_TABLE = 255


def set_up_control_plane() -> None:
    with IPRoute() as netlink:
        netlink.link("add", ifname=_BRIDGE, kind="bridge")
        _bring_up(netlink, "lo", plan.API_SERVICE_ADDRESS, 32)
        _bring_up(netlink, _BRIDGE, plan.CONTROL_PLANE_ADDRESS, 24)
    _forward_packets()


def receive_for_services() -> None:
    """In the control plane: every address of a Service is its own."""
    with IPRoute() as netlink:
        loopback = socket.if_nametoindex("lo")
        netlink.route("add", dst=plan.SERVICE_RANGE, type="local", oif=loopback, table=_LOCAL_TABLE, scope="host")


def plug_in(node: plan.NodePlan, pid: int) -> None:
    """From the control plane: link the network namespace of `pid` to the bridge, and set it up."""
    # A fresh name each time: the kernel may still be removing the link of the boot before.
    name = f"veth{os.urandom(4).hex()}"
    with IPRoute() as netlink:
        netlink.link("add", ifname=name, kind="veth", peer={"ifname": plan.NODE_LINK, "net_ns_pid": pid})
        netlink.link("set", index=socket.if_nametoindex(name), master=socket.if_nametoindex(_BRIDGE), state="up")
        netlink.route("replace", dst=node.pod_range, gateway=node.address)
    # In a thread, which ends in that namespace. The node would take longer to import pyroute2 than to boot.
    with open(f"/proc/{pid}/ns/net", "rb") as namespace, ThreadPoolExecutor(1) as thread:
        thread.submit(_set_up_node, node, namespace.fileno()).result()


def _set_up_node(node: plan.NodePlan, namespace: int) -> None:
    linux.join_network(namespace)
    _forward_packets()
    with IPRoute() as netlink:
        netlink.link("set", index=socket.if_nametoindex("lo"), state="up")
        _bring_up(netlink, plan.NODE_LINK, node.address, 24)
        # Last, since the node waits for it.
        netlink.route("add", dst="0.0.0.0/0", gateway=plan.CONTROL_PLANE_ADDRESS)


def _bring_up(netlink: IPRoute, link: str, address: str, prefix: int) -> None:
    index = socket.if_nametoindex(link)
    if link != "lo":
        # Left alone, hardware addresses change when a node reboots, and the neighbours' ARP caches go stale.
        netlink.link("set", index=index, address="02:00:" + socket.inet_aton(address).hex(":"))
    netlink.addr("add", index=index, address=address, prefixlen=prefix)
    netlink.link("set", index=index, state="up")


def _forward_packets() -> None:
    # This setting belongs to the network namespace, not to the host.
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
