"""`run --repeat`: the same run several times, each on new clusters and in an order of its own."""

from collections.abc import Callable
from dataclasses import replace

from rich.console import Console

from dra_conformance import checks
from dra_conformance.errors import INTERRUPTED, ExitCode
from dra_conformance.plugin.options import RunOptions
from dra_conformance.report import merge, stored, terminal, verdict
from dra_conformance.report.output import ALLURE_FOLDER, PAGE_FILE, OutputFolder


def repeat(run_once: Callable[[RunOptions], int], options: RunOptions, times: int) -> int:
    """Each round's results go into a folder of their own, and the worst of each check into `out`."""
    assert options.out is not None
    console, output = Console(highlight=False, soft_wrap=True), OutputFolder(options.out)
    output.open()
    codes, loaded = [], []
    for number in range(1, times + 1):
        console.print(f"\nRound {number} of {times}", style="bold")
        out = options.out / f"round-{number}"
        codes.append(run_once(replace(options, out=out, seed=options.seed + number - 1, shuffle=True)))
        loaded.append(stored.load(out))
        if codes[-1] == INTERRUPTED:
            break
    for name, text in stored.gather_evidence(loaded).items():
        output.write(name, text.encode())
    for file in (file for one in loaded for file in (one.folder / ALLURE_FOLDER).glob("*")):
        output.write(f"{ALLURE_FOLDER}/{file.name}", file.read_bytes())
    whole = merge.join_rounds([one.report for one in loaded], checks.is_must)
    output.write_report(whole)
    console.print("\nAll rounds", style="bold")
    console.print(terminal.summary(whole))
    console.print(f"Report: {options.out / PAGE_FILE}", markup=False)
    if INTERRUPTED in codes:
        return INTERRUPTED
    return verdict.exit_code(whole.verdict) or (ExitCode.PARTIAL if ExitCode.PARTIAL in codes else ExitCode.OK)
