"""CDI files: how a prepared claim shows inside a container."""

import re
from typing import Any

DEVICE_VARIABLE = "FAKE_DEVICE"

# The runtime runs this on the node, which may have no Python, with the container's state on standard input.
_PIN_TO_CORES = r"""
pid=$(sed -n 's/.*"pid": *\([0-9]*\).*/\1/p')
group=$(sed -n 's/^[0-9]*:cpuset://p' "/proc/$pid/cgroup")
if [ -n "$group" ]; then group=/cpuset$group; else group=$(sed -n 's/^0:://p' "/proc/$pid/cgroup"); fi
echo "$1" > "/sys/fs/cgroup$group/cpuset.cpus"
"""


def device_id(driver: str, claim_uid: str, device: str) -> str:
    return f"{driver}/device={claim_uid}-{device}"


def render(driver: str, claim_uid: str, devices: list[str], cores: list[int], mode: str) -> dict[str, Any]:
    spec: dict[str, Any] = {
        "cdiVersion": "0.6.0",
        "kind": f"{driver}/device",
        "devices": [
            {"name": f"{claim_uid}-{device}", "containerEdits": _edits(driver, device, mode)}
            for device in dict.fromkeys(devices)
        ],
    }
    if cores:
        hook = {
            "hookName": "createRuntime",
            "path": "/bin/sh",
            "args": ["sh", "-ec", _PIN_TO_CORES, "pin", ",".join(map(str, cores))],
            "env": ["PATH=/usr/bin:/bin"],
        }
        spec["containerEdits"] = {"hooks": [hook]}
    return spec


def _edits(driver: str, device: str, mode: str) -> dict[str, Any]:
    # A container with several devices sees the last one in the plain variable, and each in one of its own.
    own_name = re.sub(r"\W", "_", f"{DEVICE_VARIABLE}_{driver}_{device}").upper()
    return {
        "env": [f"{DEVICE_VARIABLE}={device}", f"{own_name}={driver}/{device}", f"FAKE_MODE={mode}"],
        "deviceNodes": [{"path": f"/dev/fake-{device}", "hostPath": "/dev/null"}],
    }
