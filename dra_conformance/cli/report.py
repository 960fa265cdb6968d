"""`report`: render, merge and compare the results of earlier runs."""

import json
from pathlib import Path
from typing import Annotated

import typer

from dra_conformance.cli import flags
from dra_conformance.errors import UsageError

_RESULTS = "Results. Those of one night are merged, and several nights give a history."
_NIGHTS = "Take each DIR as a night of its own, however close together they started."
_MERGE = "Merge all, however far apart they started, such as to see a driver's versions side by side."


def report(
    runs: Annotated[list[Path] | None, typer.Argument(metavar="DIR...", help=_RESULTS)] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write JSON, JUnit, HTML and a badge here.")] = None,
    badge: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the badge, as SVG, to this file.")] = None,
    compare: Annotated[Path | None, typer.Option(metavar="DIR", help="List what changed since this run.")] = None,
    as_nights: Annotated[bool, typer.Option("--nights", help=_NIGHTS)] = False,
    as_one: Annotated[bool, typer.Option("--merge", help=_MERGE)] = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a CI summary.")] = False,
    details: Annotated[bool, flags.flag("details")] = False,
    schema: Annotated[bool, typer.Option("--schema", help="Print the JSON Schema of conformance.json.")] = False,
) -> None:
    """Show earlier results again. The exit code follows the last night's verdict."""
    from rich.console import Console

    from dra_conformance.report import compare as comparing
    from dra_conformance.report import history, markdown, merge, nights, stored, terminal
    from dra_conformance.report.output import PAGE_FILE, REPORT_FILE, OutputFolder, check_badge, write_badge
    from dra_conformance.verdict import model, rule

    if schema:
        print(json.dumps(model.json_schema(), indent=1))
        return
    if not runs:
        raise UsageError("Name the folder of a run, such as one under reports/runs.")
    if as_nights and as_one:
        raise UsageError("--nights keeps the folders apart, and --merge joins them. Give one of the two.")
    outlines = [stored.outline(path) for path in runs] if len(runs) > 1 and not as_one else []
    by_night = (nights.one_each if as_nights else nights.group)(outlines) if outlines else [list(range(len(runs)))]
    loaded = [stored.load(runs[index]) for index in sorted(by_night[-1])]
    base = stored.outline(compare) if compare else None
    evidence = stored.gather_evidence(loaded)
    whole = merge.merge([one.report for one in loaded])
    changes = comparing.compare(base, whole) if base else None
    past = history.of(outlines, by_night, whole) if outlines else None
    if badge:
        check_badge(badge, whole)
    if out:
        folder, is_a_source = OutputFolder(out), out.resolve() in [stored.folder_of(path).resolve() for path in runs]
        if is_a_source and len(runs) > 1:
            raise UsageError(f"Merging into {out} would replace one of the reports. Choose another folder.")
        if is_a_source:
            folder.check([REPORT_FILE, folder.junit_file, PAGE_FILE])
        else:
            folder.open()
            for name, text in evidence.items():
                folder.write(name, text.encode())
        folder.write_report(whole, changes, past)
    if badge:
        write_badge(badge, whole)
    if as_markdown:
        print(markdown.render(whole, changes, past), end="")
    else:
        console = Console(highlight=False, soft_wrap=True)
        console.print(terminal.summary(whole, details=details))
        for block in (changes and terminal.comparison(changes), past and terminal.history(past, details=details)):
            if block:
                console.print("", block, sep="\n")
        if out:
            print(f"Report: {out / PAGE_FILE}{OutputFolder(out).badge_note(whole)}")
    raise typer.Exit(rule.judge(whole).exit_code)
