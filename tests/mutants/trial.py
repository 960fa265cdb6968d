"""Whether a check caught its mutant, and for the right reason."""

from dra_conformance.under_test.subject import SET_UP_FAILED


def judge(mutant, run):
    if not (result := run.checks.get(mutant.check)):
        return f"NO RESULT: {run.output[-600:]}"
    reason = result["reason"] or ""
    if result["outcome"] != "failed":
        return f"MISSED: {result['outcome']} {reason[-300:]}"
    if reason.startswith((SET_UP_FAILED, "Clean-up")) or mutant.says not in reason:
        return f"FAILED ELSEWHERE: {reason[:600]}"
    return "caught"
