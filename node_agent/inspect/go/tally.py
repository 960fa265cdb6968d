"""Which blocks have run, over all of a node's processes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from node_agent.inspect.go import call_paths
from node_agent.inspect.go.cover_format import Counted, Package
from node_agent.inspect.go.executable import AMD64, Executable
from node_agent.inspect.go.line_table import LineTable
from node_agent.inspect.go.sources import FunctionId, Sources
from node_agent.protocol.go import CoveredFunction


class Tally:
    def __init__(self) -> None:
        self._packages: dict[bytes, Package] = {}
        self._reached: defaultdict[FunctionId, set[int]] = defaultdict(set)
        self._paths: dict[FunctionId, list[str]] = {}
        # By program: how many packages it had registered, and their lines.
        self._sources: dict[Executable, tuple[int, Sources]] = {}
        self._told: set[bytes] = set()
        self._left_out: set[bytes] = set()

    def add(self, packages: Sequence[Package | None], counted: Iterable[Counted]) -> None:
        self._packages |= {package.digest: package for package in packages if package}
        for number, function, counts in counted:
            package = packages[number] if 0 <= number < len(packages) else None
            # Memory that was read as a function first ran may be half written.
            if package and function < len(package.functions) and len(counts) == len(package.functions[function].blocks):
                self._reached[package.digest, function].update(place for place, count in enumerate(counts) if count)

    def learn_paths(self, executable: Executable, registered: Sequence[Package | None]) -> None:
        packages = list(filter(None, registered))
        if len(packages) > self._sources.get(executable, (0,))[0]:
            table = LineTable(executable)
            sources = Sources(packages, table.files)
            self._sources[executable] = len(packages), sources
            if executable.machine == AMD64:
                self._paths |= call_paths.paths_of(executable, table, sources, packages)

    def add_stack_trace(self, frames: Iterable[tuple[str, int]]) -> None:
        """A process that panics writes no counters, and is gone before they can be read."""
        for frame in frames:
            for _, sources in self._sources.values():
                if block := sources.block_at(*frame):
                    self._reached[block[0]].add(block[1])

    def leave_out_new_packages(self) -> None:
        self._left_out |= self._packages.keys() - self._told

    def take(self) -> list[CoveredFunction]:
        """Every function, with the blocks that were found to have run since the last time."""
        self._told = self._packages.keys() - self._left_out
        reached, self._reached = self._reached, defaultdict(set)
        return [
            CoveredFunction(
                function.name,
                function.file,
                self._paths.get((digest, number), []),
                {
                    "{}.{},{}.{} {}".format(*block): place in reached[digest, number]
                    for place, block in enumerate(function.blocks)
                },
            )
            for digest in self._told
            for number, function in enumerate(self._packages[digest].functions)
        ]
