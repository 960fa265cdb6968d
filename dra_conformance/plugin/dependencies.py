"""One fault should fail the checks that are about it, and not all that follow."""

from functools import cache

from dra_conformance import checks
from dra_conformance.report.model import CheckResult
from dra_conformance.skips import SkipKind

# A driver that does not start fails this check, once, whichever checks met it.
REGISTRATION = "REG-001"
# CDI files that outlive their claim fail this check. If it did not see them, they fail the check that did.
LEFTOVERS = "RPC-016"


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
    if result.outcome == "passed" and result.leak and LEFTOVERS not in failed and not foundation:
        return result.model_copy(
            update={"outcome": "failed", "blame": "driver", "reason": f"Clean-up found a leak. {result.leak}"}
        )
    return result
