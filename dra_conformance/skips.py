"""Typed reasons for which a check does not apply."""

from enum import StrEnum


class SkipKind(StrEnum):
    MISSING_FEATURE = "missing-feature"
    # This version of Kubernetes does not have the feature at all.
    NOT_IN_VERSION = "not-in-version"
    TOO_FEW_NODES = "too-few-nodes"
    NO_ROOM = "no-room"
    CLUSTER_SETTING = "cluster-setting"
    DISRUPTIVE = "disruptive"
    # It could wedge real hardware, and was not named.
    NOT_ASKED_FOR = "not-asked-for"
    NO_NODE_CONTROL = "no-node-control"
    # The driver, or its profile, lacks the optional thing that the check is about.
    NOT_OFFERED = "not-offered"
    # Neither CDI edits nor a probe can show whether a container has the device.
    UNVERIFIABLE = "unverifiable"
    # A check that it rests on failed.
    BLOCKED = "blocked"
    WAIVED = "waived"
    # It describes a gap that this build has closed.
    SUPERSEDED = "superseded"
    # Skipped through pytest, with no type of ours.
    OTHER = "other"


# The check had nothing to judge, so nothing is left open.
COSTS_NOTHING = (SkipKind.SUPERSEDED, SkipKind.NOT_OFFERED, SkipKind.NOT_IN_VERSION)


class Lacks(StrEnum):
    """Why a check is not offered."""

    # The driver does not have what the check is about.
    FEATURE = "feature"
    # The driver was asked for it, and said no.
    REFUSED = "refused"
    # The profile does not give what the check needs, which says nothing about the driver.
    PROFILE = "profile"


class CannotApply(Exception):
    def __init__(self, kind: SkipKind, reason: str, lacks: Lacks = Lacks.FEATURE) -> None:
        super().__init__(f"{kind}: {reason}")
        self.kind, self.reason = kind, reason
        self.lacks = lacks if kind == SkipKind.NOT_OFFERED else None


def refused(what: str, refusal: object) -> CannotApply:
    return CannotApply(SkipKind.NOT_OFFERED, f"the driver refuses {what}: {refusal}", Lacks.REFUSED)
