"""Which paths are the kernel's files for hardware: sysfs, sysctls and device files, real or in a fake tree."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from node_common import mountinfo

_SYSFS = re.compile(
    r"/(?:[\w.-]*[-_])?sys(?:fs)?/(?:block|bus|class|dev|devices|firmware|kernel|module)/"
    r"|/bus/\w+/(?:devices/|drivers)|/devices/pci[0-9a-f]{4}:|/proc/(?:sys|driver)/"
)
# What the Go runtime, its standard library and libc read for themselves.
_OF_THE_RUNTIME = re.compile(
    r"/sys/kernel/mm/transparent_hugepage/|/sys/devices/system/cpu/(?:online|possible)$"
    r"|/proc/sys/(?:net/core/somaxconn|vm/overcommit_memory|crypto/fips_enabled)$"
    r"|/proc/sys/kernel/(?:hostname|osrelease|ngroups_max|cap_last_cap|random/)"
)
_NO_HARDWARE = re.compile(
    r"^/dev/(?:shm|mqueue|pts|fd)(?:/|$)|^/dev/termination-log$|^/proc/[^/]+/fd/"
    r"|/dev/(?:null|zero|full|u?random|tty|console|ptmx|kmsg|log|std(?:in|out|err))$"
)
# To write one of the first is a command, and it holds no value to read back. To read one of the last can hang a device.
_NO_VALUE = re.compile(
    r"/(?:(?:un)?bind|drivers_probe|new_id|remove_id|rescan|remove|reset|uevent|create|flush|(?:un)?export|trigger"
    r"|(?:new|delete)_device|control|ctl|cmd|command|config|vpd|rom|resource\w*)$"
)
_MEMORY_DEVICES, _TUN = 1, os.makedev(10, 200)


def is_hardware(path: str, reachable: str) -> bool:
    """`reachable` leads to the same file from this process."""
    if _OF_THE_RUNTIME.search(path) or _NO_HARDWARE.search(path):
        return False
    return path.startswith("/dev/") or is_setting(path) or _device_of(reachable) is not None


def is_setting(path: str) -> bool:
    return bool(_SYSFS.search(path))


def holds_value(path: str) -> bool:
    return is_setting(path) and not _NO_VALUE.search(path)


def reaches_machine(thread: int, path: str, reachable: str, *, changes: bool) -> bool:
    """Whether a call on this file may act on real hardware, or on more of the kernel than the node's own network."""
    if (device := _device_of(reachable)) is not None:
        return os.major(device) != _MEMORY_DEVICES and device != _TUN
    if not changes or "/proc/sys/net/" in path:
        return False
    with suppress(OSError):
        device = os.stat(reachable).st_dev
        kinds = {mount.type for mount in mountinfo.of_process(thread) if mount.device == device}
        is_virtual_link = "/devices/virtual/net/" in os.path.realpath(reachable)
        return bool(kinds & {"sysfs", "proc", "debugfs", "configfs"}) and not is_virtual_link
    return False


def plain_content(file: str) -> bytes | None:
    """None for the kernel's own files, which take no blocks."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(file)).st_mode) and status.st_blocks:
            return Path(file).read_bytes()
    return None


def _device_of(file: str) -> int | None:
    with suppress(OSError):
        status = os.stat(file)
        if stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode):
            return status.st_rdev
    return None
