"""The kinds of sound driver that `serve` can be. Each field is a flag of the same name."""

import math
import os
from typing import Any, Literal

import msgspec

from fake_driver import identifiers
from node_common.script import Device, Effect, Taint

MOST_DEVICES = 2000
MOST_SHARES = 1000
HARDWARE_STEPS = ("sysfs", "sysctl", "netlink", "mknod", "mount", "ioctl", "helper")
SLOTS, CPU = "slots", "cpu"
ATTACHED = "dra-conformance.test/attached"
_RESERVED = "dra-conformance.test/reserved"
_VIRTUAL = "vf-"
_HALVES = ("half-0", "half-1")


class Shape(msgspec.Struct, frozen=True, kw_only=True):
    devices: int = 2
    virtual_functions: int = 0
    alike: bool = False
    shares: int | None = None
    partitions: bool = False
    pin_cores: bool = False
    all_or_nothing: bool = False
    start_delay: float = 0
    ready_delay: float = 0
    prepare_delay: float = 0
    cdi_version: str = "0.6.0"
    nri: bool = False
    nri_only: bool = False
    no_sharing: bool = False
    no_config: bool = False
    config_in: Literal["env", "file", "hardware"] = "env"
    config_merge: Literal["last", "keys", "refuse"] = "last"
    claim_status: bool = False
    status_by_update: bool = False
    late_status: bool = False
    binding_delay: float | None = None
    bound_by_controller: bool = False
    no_health: bool = False
    taint: Effect | None = None
    tainted_spare: bool = False
    taint_broken: bool = False
    partial_health: bool = False
    plain_claims: bool = False
    pci: bool = False
    identifiers: bool = False
    metadata: bool = False
    node_allocatable: bool = False
    owned_slices: bool = False
    all_nodes: bool = False
    no_plugin: bool = False
    rolling_update: bool = False
    hardware: str = ""

    def __post_init__(self) -> None:
        if not 1 <= self.devices <= MOST_DEVICES:
            raise ValueError(f"--devices is from 1 to {MOST_DEVICES}")
        if not 0 <= self.virtual_functions <= MOST_DEVICES:
            raise ValueError(f"--virtual-functions is from 0 to {MOST_DEVICES}")
        if self.shares is not None and not 1 <= self.shares <= MOST_SHARES:
            raise ValueError(f"--shares is from 1 to {MOST_SHARES}")
        delays = (self.start_delay, self.ready_delay, self.prepare_delay, self.binding_delay or 0)
        if not all(0 <= delay < math.inf for delay in delays):
            raise ValueError("a delay is a number of seconds, 0 or more")
        if self.partitions and (self.pin_cores or self.all_or_nothing):
            raise ValueError("--partitions goes with neither --pin-cores nor --all-or-nothing")
        if self.node_allocatable and not self.pin_cores:
            raise ValueError("--node-allocatable goes with --pin-cores")
        if (self.status_by_update or self.late_status) and not self.claim_status:
            raise ValueError("--status-by-update and --late-status go with --claim-status")
        if self.hardware and not set(self.hardware.split(",")) <= set(HARDWARE_STEPS):
            raise ValueError(f"--hardware takes some of {','.join(HARDWARE_STEPS)}")
        if self.hardware and (self.shares or self.rolling_update):
            raise ValueError("--hardware goes with neither --shares nor --rolling-update")
        if self.all_nodes and self.owned_slices:
            raise ValueError("no one Node owns the slices of --all-nodes")

    @property
    def has_taints(self) -> bool:
        return bool(self.taint or self.tainted_spare or self.taint_broken)

    @property
    def uses_nri(self) -> bool:
        return self.nri or self.nri_only or self.no_sharing

    def inventory(self) -> list[Device]:
        devices = self._cores() if self.pin_cores else self._plain()
        for number, device in enumerate(devices):
            device.taints = [Taint(_RESERVED, self.taint)] if self.taint else []
            device.fields = self._binding() | (mapping_to_cpu(device, "1") if self.node_allocatable else {})
            if self.pci:
                device.fields["attributes"] = {"name": {"string": device.name}} | _pci_attributes(number)
            if self.identifiers:
                known = device.fields.get("attributes", {"name": {"string": device.name}})
                device.fields["attributes"] = known | identifiers.attributes(device)
            if self.alike:
                device.fields["attributes"] = {}
        for name in (f"{_VIRTUAL}{number}" for number in range(self.virtual_functions)):
            devices.append(Device(name, fields={"attributes": {"name": {"string": name}, "type": {"string": "vf"}}}))
        return devices + [Device("spare", taints=[Taint(_RESERVED, "NoSchedule")])] * self.tainted_spare

    def _cores(self) -> list[Device]:
        cores = sorted(os.sched_getaffinity(0))
        if self.shares:
            return [Device("dev-0", capacity={CPU: str(len(cores))}, cores=cores)]
        return [Device(f"dev-{number}", cores=[core]) for number, core in enumerate(cores[: self.devices])]

    def _plain(self) -> list[Device]:
        capacity = {SLOTS: str(self.shares)} if self.shares else {}
        names = [f"dev-{number}" for number in range(self.devices)]
        if not self.partitions:
            return [Device(name, capacity=capacity) for name in names]
        partitions = {"": _HALVES} | {f"-{half}": (half,) for half in _HALVES}
        return [
            Device(name + suffix, capacity=capacity, counter_set=name, counters=list(counters))
            for name in names
            for suffix, counters in partitions.items()
        ]

    def _binding(self) -> dict[str, Any]:
        if self.binding_delay is None and not self.bound_by_controller:
            return {}
        return {"bindsToNode": True, "bindingConditions": [ATTACHED], "bindingFailureConditions": [f"{ATTACHED}-never"]}


def is_virtual_function(device: str) -> bool:
    """It reaches a container in a way of its own: as a mount, and with device metadata."""
    return device.startswith(_VIRTUAL)


def mapping_to_cpu(device: Device, multiplier: str) -> dict[str, Any]:
    """As 1.36 spells it and as 1.37 does. An API server drops the field that it does not know."""
    key = {"capacityKey": CPU} if device.capacity else {}
    mapping = key | {"capacityMultiplier" if key else "deviceMultiplier": multiplier}
    return {
        "nodeAllocatableResourceMappings": {CPU: key | {"allocationMultiplier": multiplier}},
        "nodeAllocatableResources": {CPU: {"mapping": mapping}},
    }


def _pci_attributes(number: int) -> dict[str, Any]:
    bus, slot = divmod(number, 32)
    return {
        "resource.kubernetes.io/pcieRoot": {"string": "pci0000:00"},
        "resource.kubernetes.io/pciBusID": {"string": f"0000:{bus:02x}:{slot:02x}.0"},
    }
