"""What every way of launching provides."""

from abc import ABC, abstractmethod

from dra_conformance.driver.launch.driver_controller import DriverController
from dra_conformance.driver.launch.ending import Ending
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.waiting.deadlines import Deadline
from node_agent.protocol import ApiRoute, Registration


class Launcher(ABC):
    # How long the driver may take to register.
    registration_deadline = Deadline.REGISTRATION

    def __init__(self, client: NodeClient) -> None:
        self.client = client
        # Where `install` has the driver look for the API server, if not in the usual place.
        self.api_route: ApiRoute | None = None

    def provide_first(self) -> None:  # noqa: B027
        """What a version needs once, before its first `install`."""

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
    def exit_report(self) -> Ending | None:
        """How it ended, if it has ended unasked."""

    def last_exit(self, ended: Registration) -> Ending | None:
        """How the process ended that was told to end a moment ago."""
        return self.exit_report()

    @abstractmethod
    def output(self) -> str: ...

    def take_over_from(self, other: "Launcher") -> None:
        """Replace the version that `other` runs."""
        other.uninstall(for_good=False)
        self.install()

    def reroute(self, route: ApiRoute | None) -> None:
        self.uninstall(for_good=False)
        self.api_route = route
        self.install()

    def watch_set_up(self) -> None:  # noqa: B027
        """For each look at a first start. Raises UsageError once it is clear that the driver is never run."""

    def wait_until_ready(self) -> None:  # noqa: B027
        """For what else the driver has, once its plugin has registered."""

    def unmet_set_up(self) -> str | None:
        """Why a part of the driver, such as its controller, has never been run."""
        return None

    def controllers(self) -> list[DriverController]:
        """What it runs beside the kubelet plugin. Only its requests show whether one is a controller."""
        return []

    def companion_report(self) -> str | None:
        """Which companion has failed, how, and with what output."""
        return None

    def companion_output(self) -> str:
        return ""

    def follow(self, running: Registration) -> None:  # noqa: B027
        """Of an install with several drivers, this process is the one to stop and to start."""

    def is_leaving(self, found: Registration) -> bool:
        """Whether `revive` has doomed this process, so that it is not the one to wait for."""
        return False
