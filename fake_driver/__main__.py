"""The node-side commands. Each imports only what it needs, since a driver starts for every check."""

import argparse
import logging
import os
import signal
import socket
import threading
from pathlib import Path

from fake_driver import ticks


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


def _stop_on_signals() -> threading.Event:
    stopping = threading.Event()

    def stop(*_: object) -> None:
        stopping.set()
        ticks.wake()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    signal.signal(ticks.SCRIPT_CHANGED, lambda *_: ticks.wake())
    return stopping


def _serve(arguments: argparse.Namespace) -> None:
    from fake_driver import standalone

    standalone.run(arguments, _stop_on_signals(), arguments.refuse)


def _follow(arguments: argparse.Namespace) -> None:
    from fake_driver.home import Home

    home, stopping = Home(arguments.name), _stop_on_signals()
    if home.script().kind == "dra":
        from fake_driver import dra_plugin
        from fake_driver.api import Api
        from fake_driver.conduct import Conduct

        dra_plugin.run(Conduct(home, Api(), os.environ["NODE_NAME"]), stopping)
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

    serve = commands.add_parser("serve", help="be a DRA driver, with the faults given here")
    serve.add_argument("--name", default="fake.dra-conformance.test", help="the driver's name")
    serve.add_argument("--node-name", default=os.environ.get("NODE_NAME"), help="defaults to $NODE_NAME")
    serve.add_argument("--devices", type=int, choices=range(1, 129), default=2, metavar="N", help="dev-0, dev-1, ...")
    serve.add_argument("--pin-cores", action="store_true", help="each device is a core, and pins its containers")
    serve.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="KIND[,SETTING=VALUE...]",
        help="such as error,times=2,message=busy or delay,seconds=5,method=unprepare,device=dev-0",
    )
    serve.add_argument("--nri", action="store_true", help="also register with the runtime as an NRI plugin")
    serve.add_argument("--defect", help="break one rule of the conformance suite")
    serve.add_argument("--label", action="append", default=[], metavar="KEY=VALUE", help="a label for its slices")
    serve.set_defaults(run=_serve, refuse=serve.error)

    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    arguments.run(arguments)


if __name__ == "__main__":
    main()
