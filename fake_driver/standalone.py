"""The fake driver as a program of its own, set up from its command line."""

import argparse
import secrets
import threading
from collections.abc import Callable
from typing import get_args

import grpc
import msgspec

from fake_driver import defects
from fake_driver.hooks import DriverHooks
from fake_driver.plugin import dra_plugin
from fake_driver.plugin.containers import Containers
from fake_driver.plugin.nri import NriPlugin
from fake_driver.plugin.shared_pool import SharedPool
from fake_driver.publish.binding import Binder
from fake_driver.shape import Shape
from node_common.api import NodeApi
from node_common.home import StandaloneHome
from node_common.script import HEALTH_VERSIONS, FaultKind, Script, ScriptedFault, Taint

_BROKEN = Taint("dra-conformance.test/broken", "NoSchedule")


def parse_fault(text: str, number: int) -> ScriptedFault:
    """`error,times=2,message=firmware busy`"""
    kind, *settings = text.split(",")
    if kind not in get_args(FaultKind):
        raise ValueError(f"a fault starts with one of {', '.join(get_args(FaultKind))}; got {kind!r}")
    fields = dict(setting.partition("=")[::2] for setting in settings)
    known = set(ScriptedFault.__struct_fields__) - {"id", "kind"}
    if unknown := sorted(set(fields) - known):
        raise ValueError(f"a fault's settings are {', '.join(sorted(known))}; got {unknown[0]!r}")
    fault = msgspec.convert({**fields, "id": number, "kind": kind}, ScriptedFault, strict=False)
    if fault.code not in grpc.StatusCode.__members__ or fault.code == "OK":
        raise ValueError(f"{fault.code!r} is not a gRPC error code, such as UNAVAILABLE")
    return fault


def assemble(arguments: argparse.Namespace, connect: Callable[[], NodeApi]) -> DriverHooks:
    """The driver that the command line describes, with its script written. Raises ValueError for a wrong one."""
    kind = defects.named(arguments.defect) if arguments.defect else DriverHooks
    flags = {name: getattr(arguments, name) for name in Shape.__struct_fields__}
    flags.update({name: flags[name] or value for name, value in kind.needs.items()})
    shape = Shape(**flags)
    home = StandaloneHome(arguments.name + f"+{secrets.randbelow(10**8)}" * shape.rolling_update)
    script = Script(
        arguments.name,
        devices=shape.inventory(),
        faults=[parse_fault(text, number) for number, text in enumerate(arguments.fault, 1)],
        labels=dict(label.partition("=")[::2] for label in arguments.label),
        health_versions=[] if shape.no_health else list(HEALTH_VERSIONS),
        registered=not shape.no_plugin,
    )
    if not arguments.node_name:
        raise ValueError("give --node-name, or set NODE_NAME")
    hooks = kind(home, connect(), arguments.node_name, shape)
    hooks.script(script)
    home.write_script(script)
    with hooks.lock_out_other_instances():
        home.remove_drafts()
    home.remove_sockets_of_dead_instances()
    return hooks


def run(arguments: argparse.Namespace, stopping: threading.Event, refuse: Callable[[str], None]) -> None:
    try:
        hooks = assemble(arguments, NodeApi)
        if stopping.wait(hooks.shape.start_delay):
            return
        if hooks.shape.uses_nri:
            hooks.connect_nri(NriPlugin(hooks, Containers(hooks, NodeApi()), stopping).connect)
    except (ValueError, OSError) as error:
        refuse(str(error))
        return
    chores = [_BrokenMarkers(hooks).tick]
    if hooks.shape.pin_cores and hooks.keeps_shared_pool:
        chores.append(SharedPool(hooks.home, hooks.api, gives_back=hooks.gives_cores_back).tick)
    if hooks.shape.binding_delay is not None:
        chores.append(Binder(hooks, hooks.shape.binding_delay).tick)

    def on_tick() -> None:
        for chore in chores:
            chore()

    dra_plugin.run(hooks, stopping, on_tick)


class _BrokenMarkers:
    """A device is unhealthy while a file broken-DEVICE is in the driver's plugin folder."""

    def __init__(self, hooks: DriverHooks) -> None:
        self._hooks, self._home = hooks, hooks.home
        self._broken: set[str] = set()

    def tick(self) -> None:
        broken = {marker.name.removeprefix("broken-") for marker in self._home.plugin_folder.glob("broken-*")}
        if broken != self._broken:
            self._broken, script = broken, self._home.script()
            for device in script.devices:
                is_broken = self._hooks.is_broken(device, broken)
                device.health = "Unhealthy" if is_broken else "Healthy"
                device.taints = [taint for taint in device.taints if taint != _BROKEN]
                device.taints += [_BROKEN] * (is_broken and self._hooks.shape.taint_broken)
            self._home.write_script(script)
