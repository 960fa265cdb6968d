"""The statements of a Go driver that were reached, over processes, workers and shards."""

from collections.abc import Iterable

from dra_conformance.verdict.model import CodeCoverage, Environment, GoFunction, Report


def added_up(functions: Iterable[GoFunction]) -> CodeCoverage | None:
    """A function may come many times. None if there is none."""
    joined: dict[tuple[str, int, tuple[str, ...]], GoFunction] = {}
    for function in (one for one in functions if one.blocks):
        earlier = joined.get(key := (function.file, function.line, tuple(function.blocks)), function)
        blocks = {block: has_run or earlier.blocks[block] for block, has_run in function.blocks.items()}
        joined[key] = function.model_copy(update={"blocks": blocks, "paths": sorted({*earlier.paths, *function.paths})})
    if not joined:
        return None
    whole = [joined[key] for key in sorted(joined)]
    counts = [(int(block.rpartition(" ")[2]), has_run) for one in whole for block, has_run in one.blocks.items()]
    return CodeCoverage(
        statements=sum(statements for statements, _ in counts),
        reached=sum(statements for statements, has_run in counts if has_run),
        on_paths=sum(bool(one.paths) for one in whole),
        never_reached=[one for one in whole if one.paths and not any(one.blocks.values())],
        functions=whole,
    )


def of_all(environments: Iterable[Environment]) -> CodeCoverage | None:
    return added_up(function for one in environments if one.code_coverage for function in one.code_coverage.functions)


def profile_of(report: Report) -> str | None:
    """As `go tool cover` reads it. In a merge of several builds, it is of the first that has coverage."""
    covered = [one for one in report.merged or [report.environment] if one.code_coverage]
    if not (whole := of_all(one for one in covered if one.driver_digest == covered[0].driver_digest)):
        return None
    lines = (f"{one.file}:{block} {int(has_run)}\n" for one in whole.functions for block, has_run in one.blocks.items())
    return "mode: set\n" + "".join(lines)
