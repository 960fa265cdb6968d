"""The files outside a driver's own folders that the tracer saw it change, as they are now."""

import glob
import os
import stat
from contextlib import suppress
from itertools import islice

from node_agent.inspect import kernel_files

# The value of a file that is neither in sysfs nor a sysctl.
PRESENT = "present"
_MOST_FILES, _LONGEST_VALUE = 512, 200


def values(pid: int, patterns: list[str]) -> dict[str, str] | None:
    """Through the driver's root, which in a pod is not the node's. None if the driver has ended."""
    root, found = f"/proc/{pid}/root", {}
    for pattern in patterns:
        wanted = "*".join(map(glob.escape, pattern.split("*")))
        for file in islice(glob.iglob(root + wanted), _MOST_FILES):
            path = file.removeprefix(root)
            with suppress(OSError):
                if (value := _value_of(path, file)) is not None:
                    found[path] = value
    return found if os.path.exists(f"{root}/") else None


def _value_of(path: str, file: str) -> str | None:
    if not kernel_files.is_setting(path):
        return None if stat.S_ISDIR(os.lstat(file).st_mode) else PRESENT
    if path.endswith("/driver"):
        return os.path.basename(os.readlink(file))
    if not kernel_files.holds_value(path):
        return None
    with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as content:
        return (content.read(_LONGEST_VALUE) or b"").decode(errors="replace").strip()
