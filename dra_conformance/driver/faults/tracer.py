"""Controls the tracer, which lists the driver's file operations and hardware calls, and disturbs one of them."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from dra_conformance.driver.faults.undo import UndoLogClient
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting.deadlines import Deadline
from node_agent import protocol
from node_agent.protocol.fault import Fault, Target, When
from node_agent.protocol.traced import TracedCall


class TracerClient:
    def __init__(self, client: NodeClient, installation: Installation, undo: UndoLogClient) -> None:
        self._client, self._installation, self._undo = client, installation, undo
        self._returns_links = False
        self._polling: set[str] | None = None

    @contextmanager
    def attached(self, fault: Fault | None = None, *, for_hardware: bool = False) -> Iterator[None]:
        self._client.require_disruptions()
        with self._undo.entry() as undo_id:
            endpoint = self._installation.registration.endpoint
            if obstacle := self._client.call(protocol.StartTracer(undo_id, endpoint, fault, for_hardware)):
                self._installation.assert_survived()
                raise CannotApply(SkipKind.CLUSTER_SETTING, obstacle)
            yield

    def kill_halfway_through(self, work: Callable[[], object]) -> AbstractContextManager[None] | None:
        """Traces the work, and returns a block within which the driver is killed halfway through the same work.

        None if the work changes no file, or the node does not allow tracing.
        """
        try:
            with self.attached():
                work()
                steps = self.operations("file")
        except CannotApply:
            steps = []
        if not steps:
            return None
        middle = steps[len(steps) // 2]
        return self.attached(Fault("file", "kill", When(middle.occurrence, middle.name)))

    def operations(self, target: Target | None = None) -> list[TracedCall]:
        """Since it was last attached."""
        return [one for one in self._client.call(protocol.TracedCalls()) if target in (None, one.target)]

    def polling(self) -> set[str]:
        """The digests of the hardware calls that the driver makes while nobody calls it."""
        if self._polling is None:
            with self.attached():
                time.sleep(Deadline.SETTLE.seconds)
            self._polling = {one.digest for one in self.operations("hardware") if one.may_be_polling}
        return self._polling

    def restore_link_names(self) -> None:
        """After a finding within `returning_links`."""
        self._client.call(protocol.RestoreLinkNames())

    @contextmanager
    def returning_links(self) -> Iterator[None]:
        """Within the block, a virtual link that stands in for a NIC comes back from a pod that ends, as a NIC does."""
        if self._returns_links or not self._client.cluster.dedicated:
            yield
            return
        self._undo.keep_alive()
        self._client.call(protocol.ReturnLinks(True))
        self._returns_links = True
        try:
            yield
        finally:
            self._returns_links = False
            self._client.call(protocol.ReturnLinks(False))
