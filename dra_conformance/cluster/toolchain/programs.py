"""What can be told of a program."""

import platform
import re
import struct
import subprocess
from pathlib import Path

from dra_conformance.cluster.toolchain import pins

_PT_INTERP = 3


def version_of(path: Path, *arguments: str, prefix: str = "") -> str | None:
    """The first that it prints after `prefix`."""
    try:
        done = subprocess.run([path, *arguments], capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rf"{prefix}(\d+\.\d+\.\d+)", done.stdout + done.stderr) if done.returncode == 0 else None
    return found[1] if found else None


def is_this_machine(architecture: str) -> bool:
    """Whether programs for Linux on that architecture run here."""
    return (platform.system(), architecture) == ("Linux", pins.go_architecture())


def is_static(path: Path) -> bool:
    """A 64-bit ELF file that names no loader: it runs in an image that holds nothing else."""
    content = path.read_bytes()
    if not content.startswith(b"\x7fELF\x02\x01"):
        return False
    (table,), (entry_size, entries) = struct.unpack_from("<Q", content, 32), struct.unpack_from("<HH", content, 54)
    return all(struct.unpack_from("<I", content, table + i * entry_size)[0] != _PT_INTERP for i in range(entries))
