"""Ties the lines of a program's machine code to the functions and blocks that its coverage counts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from posixpath import basename

from node_agent.inspect.go.cover_format import Package

# A package's digest, and the function's number in it.
FunctionId = tuple[bytes, int]


class Sources:
    def __init__(self, packages: Sequence[Package], built_from: Sequence[str]) -> None:
        """`built_from` has the files as the compiler named them, which depends on the folder and on -trimpath."""
        self._blocks: dict[tuple[str, int], tuple[FunctionId, int]] = {}
        roots = _roots_of_modules(packages, built_from)
        for package in packages:
            for number, function in enumerate(package.functions):
                file = roots.get(package.module, "") + function.file.removeprefix(package.module)
                # Where two blocks share a line, the one that starts first is the one that surely ran.
                for place, block in sorted(enumerate(function.blocks), key=lambda pair: pair[1]):
                    for line in range(block.line, block.last_line + 1):
                        self._blocks.setdefault((file, line), ((package.digest, number), place))

    def block_at(self, file: str, line: int) -> tuple[FunctionId, int] | None:
        return self._blocks.get((file, line))


def _roots_of_modules(packages: Sequence[Package], built_from: Sequence[str]) -> dict[str, str]:
    """For each, the folder that has the most of its files."""
    by_name = defaultdict(list)
    for path in built_from:
        by_name[basename(path)].append(path)
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for module, file in sorted({(one.module, function.file) for one in packages for function in one.functions}):
        inside = file.removeprefix(module)
        votes[module].update(path.removesuffix(inside) for path in by_name[basename(file)] if path.endswith(inside))
    return {module: folders.most_common(1)[0][0] for module, folders in votes.items() if folders}
