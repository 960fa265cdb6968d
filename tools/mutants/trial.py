"""Whether a check caught its mutant, and for the right reason."""

from dra_conformance.catalogue import checks
from tools.driver_run import DriverRun
from tools.mutants.table import Mutant


def judge(mutant: Mutant, run: DriverRun) -> str:
    if not (result := run.checks.get(mutant.check)):
        return f"NO RESULT: {run.output[-600:]}"
    reason = result["reason"] or ""
    if mutant.meets and [finding["id"] for finding in result["findings"]] != [mutant.meets]:
        return f"WRONG BLAME: {result['outcome']} {reason[:600]}"
    if result["outcome"] != ("known-gap" if mutant.meets else "failed"):
        return f"MISSED: {result['outcome']} {reason[-300:]}"
    if reason.startswith(("In set-up: ", "Clean-up")) or mutant.says not in reason:
        return f"FAILED ELSEWHERE: {reason[:600]}"
    (check,) = checks.select([mutant.check])
    if result["level"] != (level := mutant.level or check.level):
        return f"WRONG LEVEL: {result['level']}, and not {level}: {reason[:600]}"
    return "caught"
