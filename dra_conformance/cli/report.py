"""`report`: render, merge and compare the results of earlier runs."""

import json
from pathlib import Path
from typing import Annotated

import typer

from dra_conformance.cli import flags
from dra_conformance.errors import UsageError
from dra_conformance.text import printable


def report(
    runs: Annotated[list[Path] | None, typer.Argument(metavar="DIR...", help="Results. Several are merged.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write JSON, JUnit, HTML and a badge here.")] = None,
    badge: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the badge, as SVG, to this file.")] = None,
    compare: Annotated[Path | None, typer.Option(metavar="DIR", help="List what changed since this run.")] = None,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a CI summary.")] = False,
    details: Annotated[bool, flags.flag("details")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of conformance.json.")] = False,
) -> None:
    """Show earlier results again. The exit code follows their verdict."""
    from rich.console import Console

    from dra_conformance.report import compare as comparing
    from dra_conformance.report import markdown, merge, stored, terminal
    from dra_conformance.report.output import JUNIT_FILE, PAGE_FILE, REPORT_FILE, OutputFolder, check_badge, write_badge
    from dra_conformance.verdict import model, rule

    if schema:
        print(json.dumps(model.json_schema(), indent=1))
        return
    if not runs:
        raise UsageError("Name the folder of a run, such as one under reports/runs.")
    loaded = [stored.load(path) for path in runs]
    base = stored.load(compare).report if compare else None
    evidence = stored.gather_evidence(loaded)
    whole = merge.merge([one.report for one in loaded])
    if badge:
        check_badge(badge, whole)
    if out:
        folder, is_a_source = OutputFolder(out), out.resolve() in [one.folder.resolve() for one in loaded]
        if is_a_source and len(loaded) > 1:
            raise UsageError(f"Merging into {out} would replace one of the reports. Choose another folder.")
        if is_a_source:
            folder.check([REPORT_FILE, JUNIT_FILE, PAGE_FILE])
        else:
            folder.open()
            for name, text in evidence.items():
                folder.write(name, text.encode())
        folder.write_report(whole)
    if badge:
        write_badge(badge, whole)
    changes = comparing.changes(base, whole) if base else None
    if as_markdown:
        print(markdown.render(whole, changes), end="")
    else:
        Console(highlight=False, soft_wrap=True).print(terminal.summary(whole, details=details))
        if changes is not None:
            lines = [f"  {change}" for change in changes] or ["  no change"]
            print(printable("\n".join([f"\nSince {compare}:", *lines])))
        if out:
            print(f"Report: {out / PAGE_FILE}{OutputFolder(out).badge_note(whole)}")
    raise typer.Exit(rule.judge(whole).exit_code)
