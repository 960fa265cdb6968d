"""With --config-in, a device's settings are in a file: one that is mounted, or one that stands for its hardware."""

import secrets
import time
from pathlib import Path
from typing import Any

import msgspec

from fake_driver.hooks import DriverHooks
from fake_driver.settings import Settings
from node_common.checkpoint import Grant
from node_common.home import Home

_VARIABLES = tuple(f"FAKE_{name.upper()}=" for name in Settings.__struct_fields__)


def of(home: Home, claim_uid: str) -> list[Path]:
    return sorted(home.plugin_folder.glob(f"settings_{claim_uid}_*"))


def take_over(hooks: DriverHooks, spec: dict[str, Any], claim_uid: str, grants: list[Grant]) -> None:
    """Writes the files, and takes the settings out of the spec's variables."""
    by_name = {grant.cdi_name: grant for grant in grants}
    for device in spec["devices"]:
        grant, edits = by_name[device["name"]], device["containerEdits"]
        file = hooks.home.plugin_folder / f"settings_{claim_uid}_{grant.device}"
        hooks.write(file, _render(grant))
        edits["env"] = [variable for variable in edits["env"] if not variable.startswith(_VARIABLES)]
        if hooks.shape.config_in == "file":
            mount = {"hostPath": str(file), "containerPath": f"/etc/fake/{grant.device}", "options": ["ro", "bind"]}
            edits.setdefault("mounts", []).append(mount)


def _render(grant: Grant) -> bytes:
    """On one line with all that differs each time, as a real driver's file may have it."""
    settings = msgspec.structs.asdict(Settings(grant.mode)) | {"boost": 0} | grant.tuning
    noise = {"uptime": int(time.monotonic()), "session": secrets.token_hex(8), "written": time.strftime("%FT%TZ")}
    return " ".join([grant.device, *(f"{name}={value}" for name, value in (settings | noise).items())]).encode() + b"\n"
