"""`run`: pytest with our own configuration, a progress line for each check, and a summary."""

import os
import shlex
import shutil
import sys
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from dra_conformance.cli import flags, streams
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
    selection: Annotated[list[str] | None, typer.Argument(metavar="SUITE|CHECK-ID", help=_SELECTION)] = None,
    **parsed: Any,
) -> None:
    """Run suites or single checks. With none named, run all but chaos, or for a driver the conformance suite.

    Arguments after `--` go to pytest, as in `run prepare -- -x -k unprepare`. With `--pdb` there are no workers.
    The current folder's pytest configuration, PYTEST_ADDOPTS and other installed plugins are ignored.
    """
    from dra_conformance.catalogue.checks import CONFORMANCE
    from dra_conformance.cli import repeat, session
    from dra_conformance.plugin.options import driver_of
    from dra_conformance.plugin.selection import checks_for

    streams.outlast_the_reader()
    out = parsed["out"] or Path("reports/runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")
    options = RunOptions.from_parsed(parsed | {"out": out})
    driver = driver_of(options)
    is_off_path = sys.argv[0].endswith(_PROGRAM) and sys.argv[0] != shutil.which(_PROGRAM)
    rerun = shlex.join([sys.argv[0] if is_off_path else _PROGRAM, "run", *rerun_flags(options)])
    selection = selection or ([CONFORMANCE] if driver else [])
    selected = checks_for(selection, options)
    run_once = partial(session.run_checks, selection, selected, driver, rerun, command.meta[_PYTEST_ARGUMENTS])
    raise typer.Exit(repeat.repeat(run_once, options, options.repeat) if options.repeat else run_once(options))
