"""Brings the ports that a private engine's containers publish to the host's loopback."""

import argparse
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from dra_conformance.cluster.native import forwarder, linux

HOST_NETWORK = Path("/run/host-network")
_LOOPBACK = "127.0.0.1"
# As /proc/net/tcp spells them.
_LOOPBACK_IN_HEX, _LISTENING = "0100007F", "0A"
_POLL_SECONDS = 0.2


def docker_proxy(arguments: list[str]) -> None:
    """Stands in for docker-proxy, which dockerd starts for each port."""
    parser = argparse.ArgumentParser()
    for flag in ("-proto", "-host-ip", "-host-port", "-container-ip", "-container-port"):
        parser.add_argument(flag, required=True)
    asked = parser.parse_args(arguments)
    # dockerd reads the outcome from descriptor 3.
    with open(3, "w") as outcome:
        try:
            if (asked.proto, asked.host_ip) != ("tcp", _LOOPBACK):
                raise OSError(f"a private engine publishes only TCP ports on {_LOOPBACK}")
            listener = _listen_on_host(int(asked.host_port))
        except OSError as error:
            outcome.write(f"1\n{error}")
            return
        outcome.write("0\n")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    forwarder.forward(listener, (asked.container_ip, int(asked.container_port)))


def mirror() -> None:
    """Podman starts no proxy. It holds each port open on the engine's own loopback, so the host's follows that."""
    listeners: dict[int, socket.socket] = {}
    while True:
        ports = loopback_ports(Path("/proc/net/tcp").read_text())
        for port in ports - listeners.keys():
            # A port that is taken on the host is tried again.
            with suppress(OSError):
                listeners[port] = _listen_on_host(port)
                threading.Thread(target=_forward, args=(listeners[port], port), daemon=True).start()
        for port in listeners.keys() - ports:
            listeners.pop(port).shutdown(socket.SHUT_RDWR)
        time.sleep(_POLL_SECONDS)


def loopback_ports(table: str) -> set[int]:
    """Those that a socket listens on. `table` is the text of /proc/net/tcp."""
    rows = (line.split() for line in table.splitlines()[1:])
    addresses = (row[1].split(":") for row in rows if row[3] == _LISTENING)
    return {int(port, 16) for address, port in addresses if address == _LOOPBACK_IN_HEX}


def _forward(listener: socket.socket, port: int) -> None:
    with listener, suppress(OSError):
        forwarder.forward(listener, (_LOOPBACK, port))


def _listen_on_host(port: int) -> socket.socket:
    with open("/proc/thread-self/ns/net") as own, HOST_NETWORK.open() as outside:
        linux.join_network(outside.fileno())
        try:
            return socket.create_server((_LOOPBACK, port), backlog=256)
        finally:
            linux.join_network(own.fileno())


if __name__ == "__main__":
    docker_proxy(sys.argv[1:])
