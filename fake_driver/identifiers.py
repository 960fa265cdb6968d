"""With --identifiers, the devices are the ports of two-port cards, and their containers are told which they have."""

import uuid
from typing import Any

from node_common.checkpoint import Grant
from node_common.script import Device, Script

_VARIABLES = {"uuid": "FAKE_DEVICE_UUID", "pciAddress": "FAKE_PCI_ADDRESS", "index": "FAKE_DEVICE_INDEX"}


def attributes(device: Device) -> dict[str, Any]:
    """A partition has those of the whole device. The ports of a card have one serial."""
    whole = device.counter_set or device.name
    number = int(whole.rpartition("-")[2])
    card, port = divmod(number, 2)
    return {
        "uuid": {"string": str(uuid.uuid5(uuid.NAMESPACE_DNS, whole))},
        "serial": {"string": f"CARD{card + 1:06}"},
        "guid": {"string": "00000000-0000-0000-0000-000000000000"},
        "pciAddress": {"string": f"0001:{card // 32:02x}:{card % 32:02x}.{port}"},
        "index": {"int": number},
    }


def add_variables(spec: dict[str, Any], grants: list[Grant], script: Script) -> None:
    devices = {grant.cdi_name: script.device(grant.device) for grant in grants}
    for entry in spec["devices"]:
        known = attributes(devices[entry["name"]])
        entry["containerEdits"]["env"] += [
            f"{variable}={value}" for name, variable in _VARIABLES.items() for value in known[name].values()
        ]
