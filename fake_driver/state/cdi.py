"""CDI files: how a prepared claim shows inside a container."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from fake_driver.shape import is_virtual_function
from node_common.checkpoint import Grant

DEVICE_VARIABLE = "FAKE_DEVICE"
# What every fake device really is.
NULL_DEVICE = "/dev/null"
_UID_MAP, _EVERY_UID = Path("/proc/self/uid_map"), ["0", "0", str(2**32 - 1)]

# The runtime runs this on the node, which may have no Python, with the container's state on standard input.
# It runs once for each device, and adds to the cores of those before.
_PIN_TO_CORES = r"""
state=$(cat)
pid=$(echo "$state" | sed -n 's/.*"pid": *\([0-9]*\).*/\1/p')
so_far=$(echo "$state" | sed -n 's/.*"bundle": *"\([^"]*\)".*/\1/p')/fake-cores
if [ -f "$so_far" ]; then set -- "$(cat "$so_far"),$1"; fi
echo "$1" > "$so_far"
group=$(sed -n 's/^[0-9]*:cpuset://p' "/proc/$pid/cgroup")
if [ -n "$group" ]; then group=/cpuset$group; else group=$(sed -n 's/^0:://p' "/proc/$pid/cgroup"); fi
cpus=/sys/fs/cgroup$group/cpuset.cpus
[ -e "$cpus" ] || { echo "cannot pin the container: its cgroup lacks the cpuset controller" >&2; exit 1; }
echo "$1" > "$cpus"
"""


def device_id(driver: str, name: str) -> str:
    return f"{driver}/device={name}"


def render(driver: str, grants: list[Grant], version: str) -> dict[str, Any]:
    edits = {grant.cdi_name: _edits(driver, grant) for grant in grants}
    return {
        "cdiVersion": version,
        "kind": f"{driver}/device",
        "devices": [{"name": name, "containerEdits": edits[name]} for name in edits],
    }


def variables(driver: str, grant: Grant) -> dict[str, str]:
    # A container with several devices sees the last one in the plain variable, and each in one of its own.
    shown = {
        DEVICE_VARIABLE: grant.device,
        _own_variable(driver, grant.device): f"{driver}/{grant.device}",
        "FAKE_MODE": grant.mode,
    } | {f"FAKE_{name.upper()}": str(value) for name, value in grant.tuning.items()}
    return shown | ({"FAKE_SLOTS": ",".join(map(str, grant.slots))} if grant.slots else {})


def device_node(grant: Grant) -> str:
    return f"/dev/fake-{grant.device}"


@cache
def can_make_device_nodes() -> bool:
    """In a user namespace, as on a rootless engine, the runtime can only mount the node's device of the same path."""
    return not _UID_MAP.exists() or _UID_MAP.read_text().split() == _EVERY_UID


def cpuset(grants: list[Grant]) -> str:
    return ",".join(map(str, sorted({core for grant in grants for core in grant.cores})))


def shows_in(driver: str, environment: Iterable[str]) -> bool:
    """Whether a container with this environment has a device of the driver."""
    return any(entry.startswith(_own_variable(driver, "")) for entry in environment)


def _own_variable(driver: str, device: str) -> str:
    return re.sub(r"\W", "_", f"{DEVICE_VARIABLE}_{driver}_{device}").upper()


def _edits(driver: str, grant: Grant) -> dict[str, Any]:
    edits: dict[str, Any] = {"env": [f"{name}={value}" for name, value in variables(driver, grant).items()]}
    if can_make_device_nodes() and not is_virtual_function(grant.device):
        edits["deviceNodes"] = [{"path": device_node(grant), "hostPath": NULL_DEVICE}]
    else:
        edits["mounts"] = [{"containerPath": device_node(grant), "hostPath": NULL_DEVICE, "options": ["bind"]}]
    pin = {
        "hookName": "createRuntime",
        "path": "/bin/sh",
        "args": ["sh", "-ec", _PIN_TO_CORES, "pin", cpuset([grant])],
        "env": ["PATH=/usr/bin:/bin"],
    }
    return edits | ({"hooks": [pin]} if grant.cores else {})
