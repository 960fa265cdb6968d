"""One fault should fail the checks that are about it, and not all that follow."""

from collections.abc import Collection, Sequence

from dra_conformance.catalogue.checks import Check, position


def foundations(after: Collection[str], catalogue: Sequence[Check]) -> set[str]:
    """The checks that these rest on, themselves included."""
    found, direct = set(after), {check.id: check.after for check in catalogue}
    while more := {name for one in found for name in direct.get(one, ())} - found:
        found |= more
    return found


def failed_foundation(after: Collection[str], failed: Collection[str], catalogue: Sequence[Check]) -> str | None:
    if not (after and failed):
        return None
    return min(foundations(after, catalogue) & set(failed), key=position, default=None)


def blocked_reason(foundation: str) -> str:
    return f"it rests on {foundation}, which failed"
