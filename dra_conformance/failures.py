"""A broken rule, with the facts that outcomes go by. Its message is for people, and is never read back."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import Flag, auto


class Cause(Flag):
    """What went wrong, whichever check saw it. `provokes=` in `@check` takes one, or several joined by `|`."""

    EXITED = auto()
    NOT_STARTED = auto()
    TIMED_OUT = auto()
    UNAVAILABLE = auto()
    UNIMPLEMENTED = auto()
    PREPARE_FAILED = auto()
    UNPREPARE_FAILED = auto()
    STILL_HELD = auto()
    OVERLAP_ACCEPTED = auto()
    UNRESOLVED_CDI_ID = auto()
    RUNTIME_FAILED = auto()
    NOT_DELIVERED = auto()
    METADATA_MISSING = auto()
    DEVICE_LEFT_OUT = auto()
    WRONG_DEVICE = auto()
    GIVEN_TWICE = auto()
    EDITS_CHANGED = auto()
    SAME_RESOURCE_ID = auto()
    CDI_SPEC_LEFT = auto()
    FILE_LEFT = auto()
    MOUNT_LEFT = auto()
    STATE_LEFT = auto()
    FILES_PILE_UP = auto()
    SLICES_MISSING = auto()
    SLICES_CHANGED = auto()
    STATUS_DIFFERS = auto()
    WRONG_HEALTH = auto()
    DATA_RACE = auto()
    WRITE_REFUSED = auto()
    WILDCARD = auto()
    BROAD_ROLE = auto()
    UNUSED_READ = auto()
    UNUSED_WRITE = auto()
    FOREIGN_WRITE = auto()
    UNUSED_TOKEN = auto()
    POD_NOT_RUNNING = auto()
    NOT_DELETED = auto()
    OBJECT_MISSING = auto()
    OBJECT_DOUBLED = auto()
    OBJECT_LEFT = auto()

    # For `provokes`.
    REFUSED = PREPARE_FAILED | UNPREPARE_FAILED | STILL_HELD
    UNDELIVERED = UNRESOLVED_CDI_ID | NOT_DELIVERED
    LEFT_BEHIND = CDI_SPEC_LEFT | FILE_LEFT | MOUNT_LEFT | STATE_LEFT

    @property
    def id(self) -> str:
        return (self.name or "").lower().replace("_", "-")


NO_CAUSE = Cause(0)


def may_be_for_no_answer(cause: Cause | None) -> bool:
    """Whether a call that got no answer would explain a failure that was seen so."""
    return cause is None or cause in Cause.REFUSED


class Failure(AssertionError):
    def __init__(
        self,
        message: str,
        cause: Cause | None = None,
        *,
        hint: str | None = None,
        blocks: bool = True,
        claims: Collection[str] = (),
    ) -> None:
        """`hint` replaces the check's own. Without `blocks`, the checks that rest on this one can still be judged.

        `claims` has the UIDs of those that it is about.
        """
        super().__init__(message)
        self.cause, self.hint, self.blocks, self.claims = cause, hint, blocks, frozenset(claims)
        # It came before the thing that the check is about.
        self.in_set_up = False
        # The rule is a SHOULD, whatever the check's level.
        self.is_recommendation = False
        # It showed only in the process after the one that met the fault.
        self.after_restart = False
        # The kind of device that it is about, if not the profile's own.
        self.target: str | None = None


def as_failure(error: AssertionError) -> Failure:
    """A plain `assert` is a failure with no facts."""
    return error if isinstance(error, Failure) else Failure(str(error)).with_traceback(error.__traceback__)


@contextmanager
def _amending(*, keep: bool = False, **facts: object) -> Iterator[None]:
    __tracebackhide__ = True
    try:
        yield
    except AssertionError as error:
        failure = as_failure(error)
        vars(failure).update({name: fact for name, fact in facts.items() if not (keep and getattr(failure, name))})
        raise failure from None


def set_up() -> AbstractContextManager[None]:
    """A failure in this block is reported as one of set-up, before the thing that the check is about."""
    return _amending(in_set_up=True)


def hinting(hint: str) -> AbstractContextManager[None]:
    """A failure in this block gets this hint, in place of the check's."""
    return _amending(keep=True, hint=hint)


def recommended() -> AbstractContextManager[None]:
    """A failure in this block breaks only a SHOULD. Put it last, since a check ends at its first failure."""
    return _amending(is_recommendation=True, blocks=False)


def after_restart() -> AbstractContextManager[None]:
    return _amending(after_restart=True)


def failing_as(cause: Cause | None) -> AbstractContextManager[None]:
    """For a wait or an assertion that names no cause itself."""
    return _amending(keep=True, cause=cause)
