"""Controls the tracer, which lists the driver's file operations and disturbs one of them."""

from collections.abc import Iterator
from contextlib import contextmanager

from dra_conformance.driver.faults.undo import UndoLogClient
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.skips import CannotApply, SkipKind
from node_agent import protocol
from node_agent.protocol import FileOperation
from node_agent.protocol.fault import Fault


class TracerClient:
    def __init__(self, client: NodeClient, installation: Installation, undo: UndoLogClient) -> None:
        self._client, self._installation, self._undo = client, installation, undo

    @contextmanager
    def attached(self, fault: Fault | None = None) -> Iterator[None]:
        self._client.require_disruptions()
        with self._undo.entry() as undo_id:
            endpoint = self._installation.registration.endpoint
            if obstacle := self._client.call(protocol.StartTracer(undo_id, endpoint, fault)):
                self._installation.assert_survived()
                raise CannotApply(SkipKind.CLUSTER_SETTING, obstacle)
            yield

    def operations(self) -> list[FileOperation]:
        """Since it was last attached."""
        return self._client.call(protocol.FileOperations())

    def end_stall(self, after_seconds: float) -> None:
        self._client.call(protocol.EndStall(after_seconds))
