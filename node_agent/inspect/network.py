"""The links, addresses, routes and rules of a network namespace, less those of pods and those that the kernel makes."""

import ipaddress
import socket
from collections.abc import Iterator
from typing import NamedTuple

from node_common import netlink

# Of kind's clusters and of ours. The CNI plugin routes it.
_PODS = ipaddress.ip_network("10.244.0.0/16")
_IFA_ADDRESS, _IFA_LOCAL, _IFA_F_PERMANENT = 1, 2, 0x80
_RTA_DST, _RTA_SRC, _RTA_OIF, _RTA_GATEWAY, _RTA_PRIORITY, _RTA_TABLE = 1, 2, 4, 5, 6, 15
# Routes that follow from an address, a redirect or a router's advertisement.
_BY_THE_KERNEL = (1, 2, 9)
_IFLA_INFO_KIND, _IFLA_IFALIAS = 1, 20
_LINK_NUMBERS = {"mtu": 4, "master": 10, "qlen": 13}


class Link(NamedTuple):
    number: int
    name: str
    address: bytes
    # Empty for a physical link.
    kind: str


def links(kernel: socket.socket) -> list[Link]:
    """Less those whose other end is in another namespace, as a pod's veth is."""
    return [link for link, leads_out in all_links(kernel) if not leads_out]


def all_links(kernel: socket.socket) -> Iterator[tuple[Link, bool]]:
    for (_, _, number, _, _), found in netlink.dump(kernel, netlink.LINK, netlink.LINK_HEADER):
        kind = netlink.attributes_in(found.get(netlink.IFLA_LINKINFO, b"")).get(_IFLA_INFO_KIND, b"")
        name, address = netlink.text_of(found[netlink.IFLA_IFNAME]), found.get(netlink.IFLA_ADDRESS, b"")
        yield Link(number, name, address, netlink.text_of(kind)), netlink.IFLA_LINK_NETNSID in found


def link_settings(kernel: socket.socket) -> dict[str, str]:
    """By a link's name and the setting's."""
    settings: dict[str, str] = {}
    for _, found in netlink.dump(kernel, netlink.LINK, netlink.LINK_HEADER):
        name = netlink.text_of(found[netlink.IFLA_IFNAME])
        settings |= {f"{name} {setting}": str(_number(found, key)) for setting, key in _LINK_NUMBERS.items()}
        settings[f"{name} address"] = found.get(netlink.IFLA_ADDRESS, b"").hex(":")
        settings[f"{name} alias"] = netlink.text_of(found.get(_IFLA_IFALIAS, b""))
    return settings


def routing(kernel: socket.socket) -> list[str]:
    """Much as `ip` prints each."""
    names = {link.number: link.name for link, _ in all_links(kernel)}
    return sorted({*_addresses(kernel, names), *_routes(kernel, names), *_rules(kernel)})


def _addresses(kernel: socket.socket, names: dict[int, str]) -> Iterator[str]:
    for (_, length, flags, _, link), found in netlink.dump(kernel, netlink.ADDRESS, netlink.ADDRESS_HEADER):
        packed = found.get(_IFA_LOCAL) or found.get(_IFA_ADDRESS, b"")
        if flags & _IFA_F_PERMANENT and _counts(packed):
            yield f"address {ipaddress.ip_address(packed)}/{length} dev {names.get(link)}"


def _routes(kernel: socket.socket, names: dict[int, str]) -> Iterator[str]:
    for (family, length, _, _, _, protocol, *_), found in netlink.dump(kernel, netlink.ROUTE, netlink.ROUTE_HEADER):
        to = found.get(_RTA_DST)
        if family in (socket.AF_INET, socket.AF_INET6) and protocol not in _BY_THE_KERNEL and (not to or _counts(to)):
            via = f" via {ipaddress.ip_address(found[_RTA_GATEWAY])}" if _RTA_GATEWAY in found else ""
            link = f" dev {names.get(_number(found, _RTA_OIF))}" if _RTA_OIF in found else ""
            yield f"route {_prefix(to, length, 'default')}{via}{link} table {_number(found, _RTA_TABLE)}"


def _rules(kernel: socket.socket) -> Iterator[str]:
    """Their attributes have the numbers of a route's."""
    for (family, to_length, from_length, *_), found in netlink.dump(kernel, netlink.RULE, netlink.ROUTE_HEADER):
        if family in (socket.AF_INET, socket.AF_INET6):
            ends = f"from {_prefix(found.get(_RTA_SRC), from_length)} to {_prefix(found.get(_RTA_DST), to_length)}"
            yield f"rule {_number(found, _RTA_PRIORITY)} {ends} table {_number(found, _RTA_TABLE)}"


def _counts(packed: bytes) -> bool:
    if len(packed) not in (4, 16):
        return False
    address = ipaddress.ip_address(packed)
    return address not in _PODS and not (address.version == 6 and (address.is_link_local or address.is_multicast))


def _prefix(packed: bytes | None, length: int, otherwise: str = "all") -> str:
    return f"{ipaddress.ip_address(packed)}/{length}" if packed else otherwise


def _number(found: netlink.Attributes, key: int) -> int:
    return int.from_bytes(found.get(key, b""), "little")
