"""The `dra-conformance` command. Each subcommand imports what it needs, so that `--help` stays quick."""

import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import typer

from dra_conformance.cli import (
    audit,
    bisect,
    build,
    catalogue,
    clean,
    cluster,
    doctor,
    explain,
    images,
    interrupts,
    known_failures,
    profiles,
    reap,
    report,
    run,
    streams,
)
from dra_conformance.errors import INTERRUPTED, ExitCode, HarnessError
from dra_conformance.redaction import redact
from dra_conformance.text import printable

_PACKAGE = f"{Path(__file__).parents[1]}/"

app = typer.Typer(
    help="Test Kubernetes Dynamic Resource Allocation on real clusters.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run", cls=run.WithPytestArguments)(run.run)
app.command("list")(catalogue.list_checks)
app.command("explain")(explain.explain)
app.command("init")(profiles.init)
app.command("validate")(profiles.validate)
app.command("report")(report.report)
app.command("known-failures")(known_failures.known_failures)
app.command("clean")(clean.clean)
app.command("audit")(audit.audit)
app.command("reap")(reap.reap)
app.command("doctor")(doctor.doctor)
app.command("build")(build.build)
app.add_typer(cluster.app, name="cluster")
app.add_typer(images.app, name="images")


def main() -> None:
    try:
        _run_command()
    except SystemExit as ending:
        if isinstance(ending.code, int) and bisect.is_asked_for(sys.argv):
            sys.exit(bisect.exit_code(ending.code))
        raise


def _run_command() -> None:
    interrupts.install()
    streams.write_utf8()
    try:
        try:
            app(prog_name="dra-conformance")
        except SystemExit as ending:
            # typer and rich exit with 1 here, which would mean a finding.
            if isinstance(ending.__context__, BrokenPipeError):
                raise ending.__context__ from None
            print(end="", flush=True)
            raise
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(128 + signal.SIGPIPE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except HarnessError as error:
        _fail(str(error), error.exit_code)
    except Exception as error:
        # Python would exit with 1, and its traceback is not redacted.
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _PACKAGE in frame.filename]
        place = f"{frames[-1].filename.removeprefix(_PACKAGE)}:{frames[-1].lineno}"
        _fail(f"Unexpected {type(error).__name__} at {place}: {error}", ExitCode.ENVIRONMENT)


def _fail(message: str, code: ExitCode) -> NoReturn:
    with suppress(OSError):
        print(f"Error: {printable(redact(message))}", file=sys.stderr)
    sys.exit(code)
