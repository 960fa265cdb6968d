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
# The statement reads how a not-offered reason starts. The first says nothing about the driver, the second settles it.
PROFILE_HAS = "the profile has "
DRIVER_REFUSES = "the driver refuses "


class CannotApply(Exception):
    def __init__(self, kind: SkipKind, reason: str) -> None:
        super().__init__(f"{kind}: {reason}")
        self.kind, self.reason = kind, reason
