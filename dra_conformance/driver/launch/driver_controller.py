"""A part of a launch that may be its controller. It can be stopped, and started behind the API proxy."""

from abc import ABC, abstractmethod

from dra_conformance.driver.launch.ending import Ending
from node_agent.protocol import ApiRoute


class DriverController(ABC):
    name: str
    # Then no claim or pod may be admitted while it is down.
    serves_webhook = False

    @abstractmethod
    def stop(self, *, kill: bool) -> None:
        """It stays down until `start`."""

    @abstractmethod
    def start(self, route: ApiRoute | None) -> None: ...

    @abstractmethod
    def ending(self) -> Ending | None:
        """How it ended, if it has ended unasked since `start`."""

    @abstractmethod
    def output(self) -> str:
        """Since `start`."""

    def is_kubelet_plugin(self) -> bool:
        return False
