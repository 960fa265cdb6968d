"""The node-side commands. Each imports only what it needs, since a driver starts for every check."""

import argparse
import logging
import os
import signal
import socket
import threading
from pathlib import Path


def _run_agent(arguments: argparse.Namespace) -> None:
    from fake_driver import rpc
    from fake_driver.agent import Agent

    listener = socket.socket(fileno=arguments.fd) if arguments.fd else rpc.listen(arguments.socket)
    agent = Agent()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        rpc.serve(listener, agent.methods())
    except KeyboardInterrupt:
        agent.remove_all()


def _relay(arguments: argparse.Namespace) -> None:
    from fake_driver import rpc

    rpc.relay(arguments.socket)


def _follow(arguments: argparse.Namespace) -> None:
    from fake_driver.home import Home

    home, stopping = Home(arguments.name), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    if home.script().kind == "dra":
        from fake_driver import dra_plugin

        dra_plugin.run(home, os.environ["NODE_NAME"], stopping)
    else:
        from fake_driver.device_plugin import DevicePlugin

        DevicePlugin(home).run(stopping)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fake_driver")
    commands = parser.add_subparsers(required=True)

    agent = commands.add_parser("agent", help="serve the control API")
    where = agent.add_mutually_exclusive_group(required=True)
    where.add_argument("--socket", type=Path, help="the socket to create")
    where.add_argument("--fd", type=int, help="an inherited socket that already listens")
    agent.set_defaults(run=_run_agent)

    relay = commands.add_parser("relay", help="join standard input and output to the agent's socket")
    relay.add_argument("socket", type=Path)
    relay.set_defaults(run=_relay)

    follow = commands.add_parser("follow", help="be the driver that a script describes")
    follow.add_argument("name")
    follow.set_defaults(run=_follow)

    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    arguments.run(arguments)


if __name__ == "__main__":
    main()
