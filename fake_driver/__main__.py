"""The fake driver's commands. Each imports only what it needs, since a driver starts for every check."""

import argparse
import logging
import os
import signal
import threading

from fake_driver import ticks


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
        from fake_driver.hooks import Hooks

        dra_plugin.run(Hooks(home, Api(), os.environ["NODE_NAME"]), stopping)
    else:
        from fake_driver.device_plugin import DevicePlugin

        DevicePlugin(home).run(stopping)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fake_driver")
    commands = parser.add_subparsers(required=True)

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
