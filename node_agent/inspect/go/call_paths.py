"""Which of a driver's functions its prepare and unprepare can come to, by its machine code for amd64.

A function leads to those that it calls, inlines or takes as values, and to the methods of what it puts into an
interface. A call through an interface leads to the method at that place in each of the driver's own interfaces.
A function value that is stored elsewhere beforehand is not followed.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO

from node_agent.inspect.go import amd64
from node_agent.inspect.go.cover_format import Package, varint
from node_agent.inspect.go.executable import Executable
from node_agent.inspect.go.line_table import LineTable, MachineCode
from node_agent.inspect.go.sources import FunctionId, Sources

_ENTRIES = {
    "prepare": re.compile(r"\.(PrepareResourceClaims|NodePrepareResources)$"),
    "unprepare": re.compile(r"\.(UnprepareResourceClaims|NodeUnprepareResources)$"),
    "NRI": re.compile(r"\.((Run|Stop|Remove)PodSandbox|((Post)?(Create|Start|Update)|Stop|Remove)Container)$"),
}
# In abi.ITab, and in abi.InterfaceType.
_FIRST_METHOD, _PACKAGE_PATH, _METHOD_COUNT = 24, 48, 64

# The start of machine code, or a function of the source.
_Node = int | FunctionId


def paths_of(
    executable: Executable, table: LineTable, sources: Sources, packages: Sequence[Package]
) -> dict[FunctionId, list[str]]:
    graph = _Graph(executable, table, sources, packages).edges()
    names = {(one.digest, number): found.name for one in packages for number, found in enumerate(one.functions)}
    paths: defaultdict[FunctionId, list[str]] = defaultdict(list)
    for path, entry in _ENTRIES.items():
        for node in _reachable(graph, (function for function, name in names.items() if entry.search(name))):
            if not isinstance(node, int):
                paths[node].append(path)
    return dict(paths)


def _reachable(graph: dict[_Node, set[_Node]], entries: Iterable[_Node]) -> set[_Node]:
    found = set(entries)
    waiting = list(found)
    while waiting:
        new = graph.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


class _Graph:
    def __init__(self, executable: Executable, table: LineTable, sources: Sources, packages: Sequence[Package]) -> None:
        self._executable, self._table, self._sources = executable, table, sources
        own = {package.path for package in packages}
        # In a function's name, a dot in the last part of its package's path is escaped.
        prefixes = tuple(re.sub(r"\.(?=[^/]*$)", "%2e", path) + "." for path in own)
        self._code = {code.start: code for code in table.functions() if code.name.startswith(prefixes)}
        self._methods_of_itab: dict[int, list[int]] = {}
        self._methods_at: defaultdict[int, set[int]] = defaultdict(set)
        for (itab,) in struct.iter_unpack("<Q", executable.content_of(".itablink")):
            interface = executable.word(itab)
            places = range(_FIRST_METHOD, _FIRST_METHOD + 8 * executable.word(interface + _METHOD_COUNT), 8)
            methods = {place: start for place in places if (start := executable.word(itab + place)) in self._code}
            self._methods_of_itab[itab] = list(methods.values())
            if methods and self._name_at(executable.word(interface + _PACKAGE_PATH)) in own:
                for place, start in methods.items():
                    self._methods_at[place].add(start)

    def edges(self) -> dict[_Node, set[_Node]]:
        graph: defaultdict[_Node, set[_Node]] = defaultdict(set)
        for start, code in self._code.items():
            blocks = [self._sources.block_at(*line) for line in self._table.lines_of(code)]
            graph[start].update(block[0] for block in blocks if block)
            graph[start].update(self._referred_to_by(code))
            # Also a function literal, whose first line is one of the function around it.
            if first := next(filter(None, blocks), None):
                graph[first[0]].add(start)
        return graph

    def _referred_to_by(self, code: MachineCode) -> Iterator[int]:
        content = self._executable.read(code.start, code.end - code.start)
        for target in amd64.addresses_in(content, code.start):
            yield from self._methods_of_itab.get(target, ())
            # A function value points to the function's address.
            yield from (one for one in (target, self._executable.word(target)) if one in self._code)
        for place in amd64.places_called_in(content):
            yield from self._methods_at.get(place, ())

    def _name_at(self, address: int) -> str:
        stream = BytesIO(self._executable.read(address + 1, 1000) or b"\0")
        return stream.read(varint(stream)).decode(errors="replace")
