"""Runs a controller of the driver behind the API proxy, in place of whatever would start it again."""

from dra_conformance.driver.faults.api_proxy import ApiProxyClient
from dra_conformance.driver.launch.driver_controller import DriverController
from dra_conformance.driver.launch.output import log_tail, shows_crash
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.oracles.controller_writes import ControllerWrites
from dra_conformance.failures import Cause, Failure
from dra_conformance.waiting import journal
from node_agent import protocol


class ProxiedController:
    """It is down at first."""

    def __init__(self, client: NodeClient, proxy: ApiProxyClient, launched: DriverController) -> None:
        self._client, self.launched, self.written = client, launched, ControllerWrites(client)
        self._route = proxy.listen(for_controller=True)
        journal.note("faults", f"Put {launched.name} behind the API proxy")
        # Not killed, since its lease is not known yet.
        launched.stop(kill=False)
        self.is_up = False

    def start(self) -> None:
        journal.note("faults", "Start the controller")
        self.is_up = True
        self.launched.start(self._route)

    def stop(self, *, kill: bool) -> None:
        if self.is_up:
            journal.note("faults", "Kill the controller" if kill else "Stop the controller")
            self.launched.stop(kill=kill)
            self.is_up = False
            self.written.give_up_leases()

    def has_exited(self) -> bool:
        """To give up and exit is a fair answer to a fault. A crash is not, and raises."""
        if not (self.is_up and (ending := self.launched.ending())):
            return False
        if shows_crash(ending, output := self.launched.output()):
            raise Failure(f"The controller {ending}. {log_tail(output)}", Cause.EXITED)
        return True

    def close(self) -> None:
        try:
            self.stop(kill=False)
        finally:
            self._client.call(protocol.CloseApiProxy())
            self.launched.start(None)
