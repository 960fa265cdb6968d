"""Errors that end a command with one message, and the exit codes."""

from enum import IntEnum
from pathlib import Path

from dra_conformance.failures import Cause, Failure


class ExitCode(IntEnum):
    OK = 0
    CHECK_FAILED = 1
    USAGE = 2
    ENVIRONMENT = 3
    PARTIAL = 4


# What a shell reports for Ctrl-C.
INTERRUPTED = 130


class HarnessError(Exception):
    """The environment or the harness broke. Never a verdict on a driver or on Kubernetes."""

    exit_code = ExitCode.ENVIRONMENT


class UsageError(HarnessError):
    """The user asked for something that cannot be meant."""

    exit_code = ExitCode.USAGE


def not_ours(file: Path, option: str) -> UsageError:
    return UsageError(f"{file} was not written by dra-conformance, and is left as it is. Choose another {option}.")


class DriverFault(Failure):
    """A failure that is the driver's wherever it shows, also in a fixture."""


class DriverDidNotStart(DriverFault):
    """The driver under test exited, or never registered."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Cause.NOT_STARTED)


class MetKnownGap(Exception):
    """A known gap of Kubernetes keeps the check from judging the driver, or is all that a search has found."""

    def __init__(self, gap: str, message: str) -> None:
        super().__init__(message)
        self.gap = gap


class Blocked(Exception):
    """A check that this one rests on has failed while it ran. Nothing in a check catches this."""

    def __init__(self, foundation: str) -> None:
        super().__init__(foundation)
        self.foundation = foundation


class ClusterDown(HarnessError):
    """The cluster no longer answers."""


class CannotDownload(HarnessError):
    """The site did not deliver. Bytes with a wrong checksum are another matter."""


class Unavailable(HarnessError):
    """A backend lacks something that only trying could show. Another backend may still serve."""
