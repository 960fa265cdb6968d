"""What every way of launching provides."""

from abc import ABC, abstractmethod

from dra_conformance.kube.waiting import Deadline
from dra_conformance.under_test.node_client import NodeClient
from node_agent.protocol import ApiRoute, Registration


class Launcher(ABC):
    # How long the driver may take to register.
    registration_deadline = Deadline.REGISTRATION

    def __init__(self, client: NodeClient) -> None:
        self.client = client
        # Where `install` has the driver look for the API server, if not in the usual place.
        self.api_route: ApiRoute | None = None

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def uninstall(self, *, for_good: bool) -> None:
        """Stop the driver. Unless `for_good`, its state stays for another version to take over."""

    @abstractmethod
    def stop(self, running: Registration, *, kill: bool) -> None:
        """End the present process. `revive` follows."""

    @abstractmethod
    def revive(self, last: Registration | None) -> None:
        """See to it that a driver whose process has ended starts again."""

    @abstractmethod
    def exit_report(self) -> str | None:
        """How it ended, if it has ended unasked."""

    def last_exit(self) -> str | None:
        """How the process ended that was told to end a moment ago."""
        return self.exit_report()

    @abstractmethod
    def output(self) -> str: ...

    def is_leaving(self, found: Registration) -> bool:
        """Whether `revive` has doomed this process, so that it is not the one to wait for."""
        return False
