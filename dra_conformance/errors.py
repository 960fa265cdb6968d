"""Errors that end a command with one message, and the exit codes."""

from enum import IntEnum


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


class DriverDidNotStart(AssertionError):
    """The driver under test exited, or never registered."""


class ClusterDown(HarnessError):
    """The cluster no longer answers."""


class Unavailable(HarnessError):
    """A backend lacks something that only trying could show. Another backend may still serve."""
