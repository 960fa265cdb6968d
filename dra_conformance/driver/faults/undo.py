"""The harness's side of the node's undo log."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from dra_conformance.driver.node_client import NodeClient, hook_output
from dra_conformance.errors import HarnessError
from dra_conformance.waiting.deadlines import Deadline
from node_agent import protocol

# Several heartbeats, however small the time-out scale is.
_LEAST_SILENCE_SECONDS = 10


class UndoLogClient:
    def __init__(self, client: NodeClient) -> None:
        self._client = client
        self._heartbeat: ExitStack | None = None

    @contextmanager
    def entry(self, undone_by: str = "") -> Iterator[str]:
        """Gives the id for one piece of damage, and undoes it as the block ends. `undone_by` names a hook that does."""
        self.keep_alive()
        undo_id = secrets.token_hex(8)
        try:
            yield undo_id
        except BaseException:
            # What went wrong first is the cause. An entry that fails stays in the log.
            with suppress(HarnessError):
                self._client.call(protocol.Undo(undo_id))
            raise
        if done := self._client.call(protocol.Undo(undo_id)):
            hook_output(undone_by, done)

    def keep_alive(self) -> None:
        """From now on the agent undoes all, and closes the tap, if this process falls silent."""
        if self._heartbeat is None:
            self._heartbeat = ExitStack()
            silence = max(Deadline.DRIVER_REACTION.seconds, _LEAST_SILENCE_SECONDS)
            self._heartbeat.enter_context(self._client.node.agent.heartbeat(silence))

    def close(self) -> None:
        if self._heartbeat:
            self._heartbeat.close()
            self._heartbeat = None
