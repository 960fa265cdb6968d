"""The fake driver as a program of its own, set up from its command line."""

import argparse
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import get_args

import grpc
import msgspec

from fake_driver import defects, dra_plugin, nri
from fake_driver.api import Api
from fake_driver.home import Home
from fake_driver.hooks import Hooks
from fake_driver.ledger import Refusal
from fake_driver.script import Device, Fault, FaultKind, Script
from fake_driver.shared_pool import confine_other_pods


def parse_fault(text: str, number: int) -> Fault:
    """`error,times=2,message=firmware busy`"""
    kind, *settings = text.split(",")
    if kind not in get_args(FaultKind):
        raise ValueError(f"a fault starts with one of {', '.join(get_args(FaultKind))}; got {kind!r}")
    fields = dict(setting.partition("=")[::2] for setting in settings)
    known = set(Fault.__struct_fields__) - {"id", "kind"}
    if unknown := sorted(set(fields) - known):
        raise ValueError(f"a fault's settings are {', '.join(sorted(known))}; got {unknown[0]!r}")
    fault = msgspec.convert({**fields, "id": number, "kind": kind}, Fault, strict=False)
    if fault.code not in grpc.StatusCode.__members__ or fault.code == "OK":
        raise ValueError(f"{fault.code!r} is not a gRPC error code, such as UNAVAILABLE")
    return fault


def build_script(arguments: argparse.Namespace) -> Script:
    cores = sorted(os.sched_getaffinity(0)) if arguments.pin_cores else []
    count = min(arguments.devices, len(cores)) if cores else arguments.devices
    devices = [Device(f"dev-{number}", cores=cores[number : number + 1]) for number in range(count)]
    faults = [parse_fault(text, number) for number, text in enumerate(arguments.fault, 1)]
    labels = dict(label.partition("=")[::2] for label in arguments.label)
    return Script(arguments.name, devices=devices, faults=faults, labels=labels)


def run(arguments: argparse.Namespace, stopping: threading.Event, refuse: Callable[[str], None]) -> None:
    try:
        home, script = Home(arguments.name), build_script(arguments)
        kind = defects.named(arguments.defect) if arguments.defect else Hooks
        if not arguments.node_name:
            raise ValueError("give --node-name, or set NODE_NAME")
        hooks = kind(home, Api(), arguments.node_name)
        if arguments.nri:
            hooks.connect_nri(partial(nri.connect, home.name))
    except (ValueError, OSError) as error:
        refuse(str(error))
        return
    hooks.script(script)
    home.write_script(script)

    def on_tick() -> None:
        _follow_broken_markers(home)
        if arguments.pin_cores and hooks.keeps_shared_pool:
            with suppress(Refusal):
                confine_other_pods(home)

    dra_plugin.run(hooks, stopping, on_tick)


def _follow_broken_markers(home: Home) -> None:
    """A device is unhealthy while a file broken-DEVICE is in the driver's plugin folder."""
    script = home.script()
    before = [device.health for device in script.devices]
    for device in script.devices:
        device.health = "Unhealthy" if (home.plugin_folder / f"broken-{device.name}").exists() else "Healthy"
    if before != [device.health for device in script.devices]:
        home.write_script(script)
