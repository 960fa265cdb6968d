"""Tells a container that is not there to run a command from a broken path to it."""

import re

from dra_conformance.errors import HarnessError

# Kubernetes gives most of these as a plain 500, so only the words tell them apart.
_NOT_RUNNING = re.compile(
    "|".join(
        [
            # From the API server.
            r'pods? "[^"]*" not found',
            "does not have a host assigned",
            # From the kubelet.
            "pod does not exist",
            "container not found",
            # From the container runtime, of a container that has ended or is ending.
            "failed to find container",
            "could not find container",
            r"container is in \w+ state",
            "is not created or running",
            "failed to exec in container",
            "error executing command in container",
            # From the API server, of a kubelet that is restarting.
            r"(error dialing backend|error sending request|unable to upgrade connection|error reading from \w+ stream)"
            r".*(connection refused|connection reset|broken pipe|closed network connection|EOF)",
        ]
    ),
    re.DOTALL,
)


class ContainerNotRunning(HarnessError):
    """The pod or its container is not there, not scheduled or not running, or its kubelet is restarting."""


class CommandDidNotEnd(HarnessError):
    """The runtime may also never answer for a command that it started just as the container ended."""


def error_for(server_message: str) -> type[HarnessError]:
    """Only for what the API server said: our own "connection refused" is no kubelet's restart."""
    absent = _NOT_RUNNING.search(server_message) and "executable file not found" not in server_message
    return ContainerNotRunning if absent else HarnessError
