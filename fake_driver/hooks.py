"""The points at which a defect can bend the fake driver. As it stands, it changes nothing."""

import threading
from collections.abc import Callable
from typing import Any

from fake_driver.api import Api
from fake_driver.home import Home
from fake_driver.protos import dra_pb2, registration_pb2
from fake_driver.script import Health, Script

Claims = list[dra_pb2.Claim]
Prepare = Callable[[Claims], dra_pb2.PrepareReply]
Unprepare = Callable[[Claims], dra_pb2.UnprepareReply]


class Hooks:
    keeps_shared_pool = True
    # Well inside the 30 s after which the kubelet stops believing a report.
    health_refresh_seconds: float = 5

    def __init__(self, home: Home, api: Api, node: str) -> None:
        self.home, self.api, self.node = home, api, node
        # The gRPC context of the call that this thread serves.
        self.serving = threading.local()

    def caller_is_waiting(self) -> bool:
        return bool(self.serving.context.is_active())

    def connect_nri(self, connect: Callable[[], None]) -> None:
        connect()

    def on_start(self) -> None:
        pass

    def on_stop(self) -> None:
        """Not reached when the driver is killed."""

    def on_tick(self) -> None:
        pass

    def script(self, script: Script) -> None:
        """Edit the script before the driver starts."""

    def info(self, info: registration_pb2.PluginInfo) -> None:
        """Edit the answer to GetInfo."""

    def slice(self, body: dict[str, Any], *, is_new: bool) -> dict[str, Any] | None:
        """The slice to write, if any."""
        return body

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        """Edit the claim's CDI spec before it is written."""

    def health(self, states: dict[str, Health]) -> dict[str, Health]:
        return states

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return honest(claims)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return honest(claims)
