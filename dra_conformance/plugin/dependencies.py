"""One fault should fail the checks that are about it, and not all that follow."""

from functools import cache

from dra_conformance import checks
from dra_conformance.report.model import CheckResult
from dra_conformance.skips import SkipKind

# What a driver leaves behind fails the checks about that. If none of them saw it, it fails the check that did.
LEAK_CHECKS = frozenset({"RPC-016", "INV-008", "LIFE-006", "LIFE-007"})
_LEAK_HINT = "After the steps of this check, NodeUnprepareResources did not undo all that was done."


@cache
def _direct() -> dict[str, tuple[str, ...]]:
    return {check.id: check.after for check in checks.catalogue()}


def foundations(after: tuple[str, ...] | list[str]) -> set[str]:
    """The checks that these rest on, themselves included."""
    return set(after).union(*(foundations(_direct().get(name, ())) for name in after))


def failed_foundation(after: tuple[str, ...] | list[str], failed: set[str]) -> str | None:
    return min(foundations(after) & failed, key=checks.position, default=None) if after and failed else None


def blocked_reason(foundation: str) -> str:
    return f"it rests on {foundation}, which failed"


def settle(result: CheckResult, failed: set[str]) -> CheckResult:
    """The result in the light of which checks have failed."""
    foundation = failed_foundation(result.after, failed)
    if result.outcome == "failed" and foundation:
        reason = f"{blocked_reason(foundation)}\n{result.reason}"
        return result.model_copy(
            update={"outcome": "skipped", "skip_kind": SkipKind.BLOCKED.value, "reason": reason, "blame": None}
        )
    if result.outcome in ("passed", "skipped") and result.leak and not (LEAK_CHECKS & failed or foundation):
        return result.model_copy(
            update={
                "outcome": "failed",
                "blame": "driver",
                "skip_kind": None,
                "hint": _LEAK_HINT,
                "reason": f"Clean-up found a leak. {result.leak}",
            }
        )
    return result
