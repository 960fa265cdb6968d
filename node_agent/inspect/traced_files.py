"""The files outside a driver's own folders that the tracer saw it change, as they are now."""

import glob
import os
import re
import stat
from contextlib import suppress
from itertools import islice

from node_agent.inspect import kernel_files

# The value of a file that holds no setting.
PRESENT = "present"
_MOST_FILES, _LONGEST_VALUE, _LONGEST_STAND_IN = 512, 200, 32
_PLAIN_WORD = re.compile(r"[0-9]{1,10}|[a-z][a-z_-]{0,15}")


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
    status = os.lstat(file)
    if stat.S_ISLNK(status.st_mode) and path.endswith("/driver"):
        return os.path.basename(os.readlink(file))
    if not kernel_files.is_setting(path):
        # A short file may stand in for a device's setting.
        if not (stat.S_ISREG(status.st_mode) and 0 < status.st_size <= _LONGEST_STAND_IN):
            return None if stat.S_ISDIR(status.st_mode) else PRESENT
    elif not (kernel_files.holds_value(path) and status.st_mode & stat.S_IWUSR):
        return None
    with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as content:
        value = (content.read(_LONGEST_VALUE) or b"").decode(errors="replace").strip()
    if not kernel_files.is_setting(path):
        # It could also be a credential.
        return value if _PLAIN_WORD.fullmatch(value) else PRESENT
    return "" if value == "(null)" else value
