"""The fake driver's commands. Each imports only what it needs."""

import argparse
import logging
import os
import signal
import threading

from node_common import ticks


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


def _control(arguments: argparse.Namespace) -> None:
    from fake_driver.controller import loop

    loop.run(arguments, _stop_on_signals())


def _follow(arguments: argparse.Namespace) -> None:
    from node_common.home import Home

    home, stopping = Home(arguments.name), _stop_on_signals()
    if home.script().kind == "dra":
        from fake_driver.hooks import DriverHooks
        from fake_driver.plugin import dra_plugin
        from node_common.api import SCRIPTED_USER_AGENT, NodeApi

        dra_plugin.run(DriverHooks(home, NodeApi(SCRIPTED_USER_AGENT), os.environ["NODE_NAME"]), stopping)
    else:
        from fake_driver.plugin.device_plugin import DevicePluginService

        DevicePluginService(home).run(stopping)


def _add_shapes(serve: argparse.ArgumentParser) -> None:
    add = serve.add_argument_group("kinds of sound driver").add_argument
    add("--devices", type=int, default=2, metavar="N", help="dev-0, dev-1, ...; up to 2000")
    add("--virtual-functions", type=int, default=0, metavar="N", help="also vf-0, ..., a second kind of device")
    add("--alike", action="store_true", help="devices have no attributes that could tell them apart")
    add("--shares", type=int, metavar="N", help="claims share each device, which has N slots")
    add("--partitions", action="store_true", help="offer each device whole and as two halves")
    add("--pin-cores", action="store_true", help="each device is a core, and pins its containers")
    add("--all-or-nothing", action="store_true", help="refuse a claim that does not hold every device")
    add("--start-delay", type=float, default=0, metavar="SECONDS", help="wait before registering and publishing")
    add("--ready-delay", type=float, default=0, metavar="SECONDS", help="refuse to prepare this long after a start")
    add("--prepare-delay", type=float, default=0, metavar="SECONDS", help="the work for each new claim")
    add("--cdi-version", default="0.6.0", metavar="VERSION", help="the cdiVersion of its CDI specs")
    add("--nri", action="store_true", help="also register with the runtime as an NRI plugin")
    add("--nri-only", action="store_true", help="deliver devices by NRI, with no CDI")
    add("--no-sharing", action="store_true", help="refuse, by NRI, the second pod of a claim")
    add("--no-config", action="store_true", help="ignore opaque configuration")
    add("--config-in", choices=("env", "file", "hardware"), default="env", help="where a configuration shows")
    add("--config-merge", choices=("last", "keys", "refuse"), default="last", help="what it does with several")
    add("--claim-status", action="store_true", help="write status.devices of prepared claims")
    add("--status-by-update", action="store_true", help="read, change and update the status, and name the pod in it")
    add("--late-status", action="store_true", help="set a condition after unprepare, often too late for the claim")
    add("--binding-delay", type=float, metavar="SECONDS", help="devices have a binding condition that takes this long")
    add("--bound-by-controller", action="store_true", help="devices have a binding condition that `control` sets")
    add("--no-health", action="store_true", help="neither list nor serve device health")
    add("--taint", choices=("NoSchedule", "NoExecute"), help="taint every device with this effect")
    add("--tainted-spare", action="store_true", help="also list a device that is tainted NoSchedule")
    add("--taint-broken", action="store_true", help="taint a device NoSchedule while it is broken")
    add("--partial-health", action="store_true", help="repeat the health of half of the devices at a time")
    add("--plain-claims", action="store_true", help="refuse admin access, prioritized lists and extended resources")
    add("--pci", action="store_true", help="devices have the standard attributes pcieRoot and pciBusID")
    add("--identifiers", action="store_true", help="devices have a UUID, serial and index, which containers see")
    add("--metadata", action="store_true", help="mount device metadata into containers")
    add("--node-allocatable", action="store_true", help="map the cores of --pin-cores to the node's cpu")
    add("--owned-slices", action="store_true", help="name the Node as the owner of its slices")
    add("--all-nodes", action="store_true", help="publish one pool, which every node can use")
    add("--no-plugin", action="store_true", help="publish devices with skipNodeOperations, and never register")
    add(
        "--hardware",
        default="",
        metavar="STEPS",
        help="set devices up by sysfs,sysctl,netlink,mknod,mount,ioctl,helper",
    )
    add("--rolling-update", action="store_true", help="each process has its own sockets, and two can run at once")


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m fake_driver")
    commands = parser.add_subparsers(required=True)

    follow = commands.add_parser("follow", help="be the driver that a script describes")
    follow.add_argument("name")
    follow.set_defaults(run=_follow)

    serve = commands.add_parser("serve", help="be a DRA driver, with the faults given here")
    serve.add_argument("--name", default="fake.dra-conformance.test", help="the driver's name")
    serve.add_argument("--node-name", default=os.environ.get("NODE_NAME"), help="defaults to $NODE_NAME")
    serve.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="KIND[,SETTING=VALUE...]",
        help="such as error,times=2,message=busy or delay,seconds=5,method=unprepare,device=dev-0",
    )
    serve.add_argument("--defect", help="break one rule of the conformance suite")
    serve.add_argument("--label", action="append", default=[], metavar="KEY=VALUE", help="a label for its slices")
    _add_shapes(serve)
    serve.set_defaults(run=_serve, refuse=serve.error)

    control = commands.add_parser("control", help="be the controller of a driver that `serve` runs")
    add = control.add_argument
    add("--name", default="fake.dra-conformance.test", help="the driver's name")
    add("--no-finalizer", action="store_true", help="at its start, clean up after the claims that are gone")
    add("--label-node", metavar="NODE", help="label this Node for each claim")
    add("--publish", action="store_true", help="publish an empty pool for all nodes")
    add("--leader-election", action="store_true", help="work only while it holds a Lease")
    add("--exit-on-error", action="store_true", help="exit when the API server fails")
    add("--defect", help="break one rule of the conformance suite")
    control.set_defaults(run=_control, refuse=control.error)
    return parser


def main() -> None:
    arguments = command_line().parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    arguments.run(arguments)


if __name__ == "__main__":
    main()
