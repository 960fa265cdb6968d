"""What can make any check of a driver fail, and the hint that fits each cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import NamedTuple, TypeVar

E = TypeVar("E", bound=BaseException)
_ATTRIBUTE = "dra_cause"


class Cause(StrEnum):
    EXITED = auto()
    TIMED_OUT = auto()
    UNAVAILABLE = auto()
    UNIMPLEMENTED = auto()
    PREPARE_FAILED = auto()
    UNPREPARE_FAILED = auto()
    UNRESOLVED_CDI_ID = auto()
    RUNTIME_FAILED = auto()
    NOT_DELIVERED = auto()
    STILL_HELD = auto()
    CDI_SPEC_LEFT = auto()
    FILE_LEFT = auto()
    MOUNT_LEFT = auto()
    STATE_LEFT = auto()


class Hint(NamedTuple):
    text: str
    # The checks that provoke this cause, so that their own hint is the more exact one. By id, or by its start.
    except_in: tuple[str, ...] = ()


# Calls that overlap, are given up or fail, or that go to another instance.
_DISTURBED_CALLS = ("RPC-014", "RPC-018", "RPC-022", "ROLL-")
# One claim ends while another goes on.
_NEIGHBOURS = ("RPC-019", "REC-009", "ADMIN-001", "CAP-002")
_LEAVE_STATE = (*_DISTURBED_CALLS, "REC-012", "NODE-003", "INV-008")

HINTS = {
    Cause.EXITED: Hint(
        "A process of the driver ended. Look in its output for a panic or a fatal error, and return an error instead.",
        ("REG-001", "RPC-006", "RPC-014", "REC-002", "REC-006", "REC-013", "TAP-003", "TAP-004", "FILE-002"),
    ),
    Cause.TIMED_OUT: Hint(
        "The call was not answered in time. Look for a lock that is never released, or a wait that ignores the "
        "call's context. A dump of the goroutines shows where it waits.",
        ("RPC-006", "RPC-007", "RPC-014", "RPC-017", "RPC-018", "FILE-003"),
    ),
    Cause.UNAVAILABLE: Hint(
        "The call ended as UNAVAILABLE, as it does when the socket is gone or the connection breaks. Keep serving on "
        "the endpoint that GetInfo names. To refuse a claim, put an error into its entry of the reply.",
        ("REC-002",),
    ),
    Cause.UNIMPLEMENTED: Hint("Serve both methods of each DRA service that GetInfo lists in supported_versions."),
    Cause.PREPARE_FAILED: Hint(
        "NodePrepareResources returned an error for a valid claim. Look for that error in the driver's output.",
        (
            *(*_DISTURBED_CALLS, "LIFE-002", "LIFE-006", "LIFE-007", "LIFE-011", "LIFE-014", "RPC-012", "REC-"),
            *("TAP-", "REQ-002", "REQ-003", "ADMIN-", "CAP-001", "CAP-002", "PART-002", "NODE-002"),
        ),
    ),
    Cause.UNPREPARE_FAILED: Hint(
        "NodeUnprepareResources did not succeed, and the kubelet keeps a pod until it does. Look for the error in "
        "the driver's output, and succeed when there is nothing left to undo.",
        (*_DISTURBED_CALLS, "LIFE-005", "REC-001", "REC-007", "REC-008", "REC-012", "TAP-001", "TAP-002"),
    ),
    Cause.UNRESOLVED_CDI_ID: Hint(
        "Each CDI id of the reply must be in one spec file under /var/run/cdi, from before the reply until "
        "NodeUnprepareResources for that claim.",
        (*_DISTURBED_CALLS, *_NEIGHBOURS, "LIFE-010", "REC-004", "REC-005", "TAP-003", "TAP-004", "CAP-001"),
    ),
    Cause.RUNTIME_FAILED: Hint(
        "The claim was prepared, and the runtime could not start the container. The pod's events name the CDI edit, "
        "hook or NRI plugin that failed.",
        ("LIFE-008", "LIFE-010", "REC-004", "TAP-004", "ADMIN-001", "CAP-002"),
    ),
    Cause.NOT_DELIVERED: Hint(
        "NodePrepareResources succeeded, and the device is not all there. Return CDI ids whose specs hold all that "
        "it needs, or add it through NRI. If that cannot be done, return an error.",
        (
            *(*_DISTURBED_CALLS, *_NEIGHBOURS, "LIFE-004", "LIFE-007", "LIFE-008", "LIFE-009", "LIFE-010", "REQ-"),
            *("REC-001", "REC-004", "REC-005", "REC-011", "TAP-", "CAP-001", "NODE-002"),
        ),
    ),
    Cause.STILL_HELD: Hint(
        "The driver refuses a device that no prepared claim holds. Free it in your own records in "
        "NodeUnprepareResources.",
        _DISTURBED_CALLS,
    ),
    Cause.CDI_SPEC_LEFT: Hint("Remove the claim's CDI spec in NodeUnprepareResources.", _LEAVE_STATE),
    Cause.FILE_LEFT: Hint("In NodeUnprepareResources, remove the files and folders of the claim.", _LEAVE_STATE),
    Cause.MOUNT_LEFT: Hint("In NodeUnprepareResources, unmount what was mounted for the claim.", _LEAVE_STATE),
    Cause.STATE_LEFT: Hint("In NodeUnprepareResources, undo each of the changes that are listed.", _LEAVE_STATE),
}
IN_SET_UP = "This failed in set-up, before the step that the check is about. Start from what was seen."


def hint_for(cause: Cause | None, check_id: str) -> str | None:
    """None where the check's own hint fits better."""
    return None if cause is None or check_id.startswith(HINTS[cause].except_in) else HINTS[cause].text


def caused_by(cause: Cause | None, error: E) -> E:
    """The error keeps its type, by which callers tell a time-out from a verdict."""
    setattr(error, _ATTRIBUTE, cause)
    return error


def cause_of(error: BaseException) -> Cause | None:
    return getattr(error, _ATTRIBUTE, None)


@contextmanager
def hinting(hint: str) -> Iterator[None]:
    """For an assertion that the check's own hint does not fit."""
    try:
        yield
    except AssertionError as error:
        vars(error)["hint"] = hint_of(error) or hint
        raise


def hint_of(error: BaseException) -> str | None:
    return getattr(error, "hint", None)
