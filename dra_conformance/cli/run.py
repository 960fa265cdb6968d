"""`run`: pytest with our own configuration, a progress line for each check, and a summary."""

import os
import shlex
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from dra_conformance.cli import bisect, flags, streams
from dra_conformance.errors import INTERRUPTED, HarnessError, UsageError
from dra_conformance.options.rows import rerun_flags
from dra_conformance.options.table import RunOptions

_PROGRAM = "dra-conformance"
_PYTEST_ARGUMENTS = "pytest_arguments"
_SELECTION = "What to run. `list` shows them all."


class WithPytestArguments(TyperCommand):
    """Sets aside all that follows `--`, which would otherwise be mixed with the names of suites."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_PYTEST_ARGUMENTS] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


@flags.taking(lambda row: True)
def run(
    command: typer.Context,
    selection: Annotated[list[str] | None, typer.Argument(metavar="SUITE|CHECK-ID|PATH", help=_SELECTION)] = None,
    **parsed: Any,
) -> None:
    """Run suites or single checks. With none named, run all but chaos, or for a driver the conformance suite.

    A path names your own checks: a file, a folder or file::function.
    Arguments after `--` go to pytest, as in `run prepare -- -x -k unprepare`. With `--pdb` there are no workers.
    The current folder's pytest configuration, PYTEST_ADDOPTS and other installed plugins are ignored.
    """
    from dra_conformance.catalogue.checks import CONFORMANCE
    from dra_conformance.cli import repeat, session
    from dra_conformance.plugin import own_checks
    from dra_conformance.plugin.options import driver_of
    from dra_conformance.plugin.selection import checks_for

    streams.outlast_the_reader()
    options = RunOptions.from_parsed(parsed | {"out": parsed["out"] or _default_out()})
    driver, for_pytest = driver_of(options), command.meta[_PYTEST_ARGUMENTS]
    if options.bisect and for_pytest:
        raise UsageError("--bisect does not go with arguments for pytest. Name the check by its id or its path.")
    selection = selection or ([CONFORMANCE] if driver else [])
    own = own_checks.find([word for word in selection if own_checks.is_path(word)])
    words = [word for word in selection if not own_checks.is_path(word)]
    selected = checks_for(words, options, own)
    named = [one for one in selected if one in own.checks or one.id in map(str.upper, words)]
    if options.bisect:
        options = replace(options, expect_closed=(*options.expect_closed, *(one.wants for one in named if one.wants)))
    run_once = partial(session.run_checks, words, selected, own, driver, _rerun_command(options), for_pytest)
    code = repeat.repeat(run_once, options, options.repeat) if options.repeat else run_once(options)
    if options.bisect and options.out and code != INTERRUPTED:
        code = bisect.conclude(options.out, [one.id for one in named], options.bisect)
    raise typer.Exit(code)


def _default_out() -> Path:
    """Prow uploads $ARTIFACTS. What an earlier step of the job has left there stays."""
    from dra_conformance.report.output import REPORT_FILE, OutputFolder

    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    if not (artifacts := os.environ.get("ARTIFACTS")):
        return Path("reports/runs", name)
    try:
        OutputFolder(Path(artifacts)).check()
    except UsageError:
        return Path(artifacts, name)
    return Path(artifacts, name) if os.path.lexists(Path(artifacts, REPORT_FILE)) else Path(artifacts)


def _rerun_command(options: RunOptions) -> str:
    if options.kubernetes:
        from dra_conformance.cluster.toolchain import sources

        # Otherwise the run meets the same, and says so in its report.
        with suppress(HarnessError):
            options = replace(options, kubernetes=sources.pinned(options.kubernetes))
    is_off_path = sys.argv[0].endswith(_PROGRAM) and sys.argv[0] != shutil.which(_PROGRAM)
    return shlex.join([sys.argv[0] if is_off_path else _PROGRAM, "run", *rerun_flags(options)])
