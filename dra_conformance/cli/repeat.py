"""`run --repeat`: the same run several times, each in an order of its own."""

import shutil
from collections.abc import Callable
from dataclasses import replace

from rich.console import Console

from dra_conformance.errors import INTERRUPTED, ExitCode, HarnessError, UsageError
from dra_conformance.options.table import RunOptions
from dra_conformance.report import merge, stored, terminal
from dra_conformance.report.output import ALLURE_FOLDER, PAGE_FILE, OutputFolder
from dra_conformance.verdict import rule
from dra_conformance.verdict.model import Environment, Report

_UNFINISHED = "The rounds have not finished: they are still going, or were killed."


def repeat(run_once: Callable[[RunOptions], int], options: RunOptions, times: int) -> int:
    """Each round's results go into a folder of their own, and the worst of each check into `out`."""
    assert options.out is not None
    console, output = Console(highlight=False, soft_wrap=True), OutputFolder(options.out)
    folders = [options.out / f"round-{number}" for number in range(1, times + 1)]
    for folder in (options.out, *folders):
        OutputFolder(folder).check()
    unfinished = Report(verdict="error", problem=_UNFINISHED, environment=Environment(), checks=[])
    codes: list[int] = []
    rounds: list[stored.Stored] = []
    for number, out in enumerate(folders, 1):
        console.print(f"\nRound {number} of {times}", style="bold")
        is_new = not out.exists()
        try:
            codes.append(run_once(replace(options, out=out, seed=options.seed + number - 1, shuffle=True)))
        except HarnessError as error:
            if isinstance(error, UsageError):
                if is_new and not rounds:
                    shutil.rmtree(out, ignore_errors=True)
                raise
            if not rounds:
                output.open(keep_earlier=True)
                output.write_report(stored.load(out).report)
                raise
            # The round's report has the cause, and what earlier rounds found still stands.
            codes.append(error.exit_code)
        rounds.append(stored.load(out))
        if number == 1:
            # The arguments have now proved good.
            output.open(keep_earlier=not rounds[0].report.checks)
            output.write_report(unfinished)
            for earlier in (one for one in options.out.glob("round-[0-9]*/") if one != out and rounds[0].report.checks):
                OutputFolder(earlier).open()
        if codes[-1] == INTERRUPTED:
            break
    whole = _publish(rounds, output)
    console.print("\nAll rounds", style="bold")
    console.print(terminal.summary(whole, details=options.details))
    console.print(f"Report: {options.out / PAGE_FILE}{output.badge_note(whole)}", markup=False)
    if INTERRUPTED in codes:
        return INTERRUPTED
    # The rounds know whether the options, or a selection by hand, excuse a partial run.
    return rule.judge(whole, allow_partial=ExitCode.PARTIAL not in codes).exit_code


def _publish(rounds: list[stored.Stored], output: OutputFolder) -> Report:
    for name, text in stored.gather_evidence(rounds).items():
        output.write(name, text.encode())
    for file in (file for one in rounds for file in (one.folder / ALLURE_FOLDER).glob("*")):
        output.write(f"{ALLURE_FOLDER}/{file.name}", file.read_bytes())
    whole = merge.join_rounds([one.report for one in rounds])
    output.write_report(whole)
    for one in rounds:
        OutputFolder(one.folder).keep_from_prow()
    return whole
