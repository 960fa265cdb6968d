"""The `dra-conformance` command. Each subcommand imports what it needs, so that `--help` stays quick."""

import signal
import sys

import typer

from dra_conformance.cli import audit, build, catalogue, clean, cluster, doctor, images, profiles, reap, report, run
from dra_conformance.errors import INTERRUPTED, HarnessError
from dra_conformance.redaction import redact
from dra_conformance.text import printable

app = typer.Typer(
    help="Test Kubernetes Dynamic Resource Allocation on real clusters.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("run", cls=run.WithPytestArguments)(run.run)
app.command("list")(catalogue.list_checks)
app.command("init")(profiles.init)
app.command("validate")(profiles.validate)
app.command("report")(report.report)
app.command("clean")(clean.clean)
app.command("audit")(audit.audit)
app.command("reap")(reap.reap)
app.command("doctor")(doctor.doctor)
app.command("build")(build.build)
app.add_typer(cluster.app, name="cluster")
app.add_typer(images.app, name="images")


def main() -> None:
    # CI systems cancel with TERM. It ends a run as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="dra-conformance")
    except HarnessError as error:
        print(f"Error: {printable(redact(str(error)))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
