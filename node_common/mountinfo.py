"""Reads /proc/PID/mountinfo."""

import os
import re
from pathlib import Path
from typing import NamedTuple


class Mount(NamedTuple):
    # The folder of the file system that is mounted.
    root: str
    path: str
    type: str
    # The file system's, not the mount's.
    options: tuple[str, ...]
    # As in the st_dev of its files.
    device: int


def parse(text: str) -> list[Mount]:
    mounts = []
    for line in filter(None, text.split("\n")):
        before, _, after = line.partition(" - ")
        fields, (kind, _, options) = before.split(" "), after.split(" ", 2)
        device = os.makedev(*map(int, fields[2].split(":")))
        mounts.append(Mount(_unescape(fields[3]), _unescape(fields[4]), kind, tuple(options.split(",")), device))
    return mounts


def of_process(pid: int | str = "self") -> list[Mount]:
    return parse(os.fsdecode(Path(f"/proc/{pid}/mountinfo").read_bytes()))


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field)
