"""Reads the coverage counters of a running process, since Go writes them only at an orderly exit."""

import struct
from collections.abc import Iterator
from pathlib import Path

from node_agent.inspect.go import cover_format
from node_agent.inspect.go.cover_format import Counted, Package
from node_agent.inspect.go.executable import Executable
from node_agent.inspect.go.last_counts import LastCounts, read_memory

# rtcov.CovMetaBlob: where a package's description is, its size, its digest, and a number if it is of the runtime.
_REGISTERED = struct.Struct("<QI16s20xq8x")
_MOST_PACKAGES = 1 << 14


class LiveCounters:
    def __init__(self, pid: int, executable: Executable, file_name: str) -> None:
        self._pid, self._executable = pid, executable
        self._shift = self._shift_of(file_name) if executable.is_moved_when_loaded else 0
        self._region = (executable.counters.start + self._shift, len(executable.counters))
        self._last = LastCounts(pid, *self._region)
        self._list_address: int | None = None
        self._registered = self._content = b""

    def read(self) -> None:
        """Once the process has ended, what was read before stays."""
        self._content = read_memory(self._pid, *self._region) or self._content
        self._list_address = self._list_address or self._find_list()
        if self._list_address and (header := read_memory(self._pid, self._list_address, 16)):
            address, count = struct.unpack("<QQ", header)
            if count * _REGISTERED.size != len(self._registered):
                self._registered = read_memory(self._pid, address, count * _REGISTERED.size) or self._registered

    def packages(self) -> list[Package | None]:
        """None for one of the runtime's own, which numbers its counters in another way."""
        return [
            cover_format.package_of(self._executable.read(address - self._shift, size)) if number == -1 else None
            for address, size, _, number in _REGISTERED.iter_unpack(self._registered)
        ]

    def counted(self, *, has_ended: bool) -> Iterator[Counted]:
        yield from cover_format.counted_in_memory(self._content)
        if has_ended:
            yield from cover_format.counted_in_memory(self._last.take())

    def _find_list(self) -> int | None:
        """rtcov.Meta.List: the slice among the global variables whose first item has a package's digest."""
        variables = self._executable.section(".bss")
        start = variables.address + self._shift
        words = memoryview(read_memory(self._pid, start, variables.size // 8 * 8)).cast("Q")
        for place, (items, length, capacity) in enumerate(zip(words, words[1:], words[2:], strict=False)):
            if 0 < length <= capacity < _MOST_PACKAGES and (first := read_memory(self._pid, items, _REGISTERED.size)):
                address, _, digest, _ = _REGISTERED.unpack(first)
                if any(digest) and self._executable.read(address - self._shift + 16, 16) == digest:
                    return start + 8 * place
        return None

    def _shift_of(self, file_name: str) -> int:
        text = self._executable.section(".text")
        for line in Path(f"/proc/{self._pid}/maps").read_text(errors="replace").splitlines():
            addresses, rights, offset = line.split()[:3]
            if "x" in rights and line.removesuffix(" (deleted)").endswith(f"/{file_name}"):
                return int(addresses.partition("-")[0], 16) - int(offset, 16) - text.address + (text.offset or 0)
        raise ValueError("it is not loaded yet")
