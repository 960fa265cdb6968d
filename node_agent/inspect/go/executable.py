"""A 64-bit Go program's file, by address. Nothing here needs symbols, which a build may strip."""

import mmap
import struct
from functools import cached_property
from typing import IO, NamedTuple

from node_agent.inspect.build_info import build_info

AMD64 = 62
_POSITION_INDEPENDENT, _NO_BITS = 3, 8


class Section(NamedTuple):
    address: int
    size: int
    # None if it has no content in the file.
    offset: int | None


class Executable:
    """It stays readable once the file and its process are gone."""

    def __init__(self, file: IO[bytes]) -> None:
        """Raises ValueError for what is no such program."""
        self._content = content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if content[:6] != b"\x7fELF\x02\x01":
            raise ValueError("not 64-bit, little-endian ELF")
        kind, self.machine, table, size, count, names = struct.unpack_from("<16xHH20xQ10xHHH", content)
        self.is_moved_when_loaded = kind == _POSITION_INDEPENDENT
        rows = [struct.unpack_from("<II8xQQQ", content, table + number * size) for number in range(count)]
        self._sections = {
            self._name_at(rows[names][3] + name): Section(address, length, None if kind == _NO_BITS else offset)
            for name, kind, address, offset, length in rows
            if address
        }
        self.build_info = build_info(self.content_of(".go.buildinfo"))

    def section(self, name: str) -> Section:
        """Empty if there is none. In a position-independent program, some names have a prefix."""
        return self._sections.get(name) or self._sections.get(f".data.rel.ro{name}") or Section(0, 0, None)

    def content_of(self, name: str) -> bytes:
        section = self.section(name)
        return self.read(section.address, section.size)

    def read(self, address: int, size: int) -> bytes:
        """Empty if the file has nothing for that address."""
        for start, length, offset in self._sections.values():
            if offset is not None and start <= address < start + length:
                return self._content[offset + address - start : offset + min(length, address - start + size)]
        return b""

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    @property
    def text_start(self) -> int:
        return self._bounds[0]

    @property
    def counters(self) -> range:
        """The addresses of all coverage counters."""
        return range(*self._bounds[-2:])

    @cached_property
    def _bounds(self) -> tuple[int, ...]:
        """The fields `text` to `ecovctrs` of runtime.moduledata, found by the two that a section's bounds give."""
        known = self.section(".noptrbss")
        content = self.content_of(".go.module") or self.content_of(".noptrdata")
        return struct.unpack_from(
            "<12Q", content, content.index(struct.pack("<QQ", known[0], known[0] + known[1])) - 64
        )

    def _name_at(self, offset: int) -> str:
        return self._content[offset : self._content.find(b"\0", offset)].decode(errors="replace")
