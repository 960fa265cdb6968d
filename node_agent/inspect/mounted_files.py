"""The contents of what a CDI spec mounts into a container, as far as they are small and safe to read."""

import os
import re
import stat
from contextlib import suppress
from itertools import islice
from pathlib import Path

from node_agent.inspect.node_files import is_log
from node_common.node_root import on_node

# Of one mount, and in bytes of one file.
MOST_FILES, LARGEST = 32, 32 << 10
_MOST_ENTRIES = 256
# To read one of the kernel's files may block, or act on the hardware.
_NOT_READ = re.compile(r"^/(proc|sys|dev(?!/shm/))(/|$)|\.so(\.|$)")


def is_worth_reading(path: str) -> bool:
    return not (_NOT_READ.search(path) or is_log(path))


def contents(sources: list[str]) -> dict[str, dict[str, str]]:
    """By source, and then by the path below it, which is empty for a source that is a file."""
    return {source: _contents_of(source) for source in sources}


def _contents_of(source: str) -> dict[str, str]:
    root = on_node(source)
    found: dict[str, str] = {}
    if not (is_worth_reading(source) and is_worth_reading(os.path.realpath(root))):
        return found
    children = _entries(root)
    for file in [root, *children, *(inner for child in children for inner in _entries(child))]:
        path = str(file).removeprefix(str(root))
        if len(found) < MOST_FILES and is_worth_reading(os.path.realpath(file)) and (text := _start_of(file)):
            found[path] = text
    return found


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        names = [entry.name for entry in islice(entries, _MOST_ENTRIES + 1)]
        # Part of a large folder would be another part each time.
        return [folder / name for name in sorted(names) if name[0] != "." and len(names) <= _MOST_ENTRIES]
    return []


def _start_of(file: Path) -> str:
    with suppress(OSError):
        status = file.stat()
        if stat.S_ISREG(status.st_mode) and status.st_size:
            with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as content:
                return (content.read(LARGEST) or b"").decode(errors="replace")
    return ""
