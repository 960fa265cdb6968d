"""A Go program's table of functions and source lines, by which its runtime prints stack traces."""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

from node_agent.inspect.go.cover_format import varint
from node_agent.inspect.go.executable import Executable

_SINCE_GO_1_20 = b"\xf1\xff\xff\xff"


class MachineCode(NamedTuple):
    """One function, with all that is inlined in it."""

    name: str
    start: int
    end: int
    # Of its entry in the table.
    offset: int


class LineTable:
    def __init__(self, executable: Executable) -> None:
        self._table = table = executable.content_of(".gopclntab")
        if not table.startswith(_SINCE_GO_1_20):
            raise ValueError("its line table is of an unknown version")
        self._stream, self._text = BytesIO(table), executable.text_start
        header = struct.unpack_from("<6xBxQQ8x5Q", table)
        self._step, self._count, files, self._names, self._units, self._files, self._values, self._functions = header
        self.files = [one.decode(errors="replace") for one in table[self._files : self._values].split(b"\0")[:files]]

    def functions(self) -> Iterator[MachineCode]:
        for number in range(self._count):
            start, offset, end = struct.unpack_from("<III", self._table, self._functions + 8 * number)
            (name,) = struct.unpack_from("<4xi", self._table, self._functions + offset)
            yield MachineCode(self._text_at(self._names + name), self._text + start, self._text + end, offset)

    def lines_of(self, code: MachineCode) -> Iterator[tuple[str, int]]:
        """Each file and line that it has instructions of."""
        files, lines, unit = struct.unpack_from("<20xII4xI", self._table, self._functions + code.offset)
        runs_of_lines, place = self._runs(lines), 0
        for _, end, number in self._runs(files):
            (name,) = struct.unpack_from("<i", self._table, self._units + 4 * (unit + number))
            file = self._text_at(self._files + name)
            while place < len(runs_of_lines) and runs_of_lines[place][0] < end:
                yield file, runs_of_lines[place][2]
                if runs_of_lines[place][1] > end:
                    break
                place += 1

    def _runs(self, offset: int) -> list[tuple[int, int, int]]:
        """From which instruction to which a value holds, and the value."""
        runs: list[tuple[int, int, int]] = []
        self._stream.seek(self._values + offset)
        start, value = 0, -1
        while offset and ((change := varint(self._stream)) or not runs):
            value += -(change + 1 >> 1) if change & 1 else change >> 1
            runs.append((start, start := start + varint(self._stream) * self._step, value))
        return runs

    def _text_at(self, offset: int) -> str:
        return self._table[offset : self._table.index(b"\0", offset)].decode(errors="replace")
