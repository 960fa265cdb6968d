"""The controller's side of leasing: owns the pool, and answers the processes that run checks."""

import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.needs import Needs
from dra_conformance.cluster.handle import Handle
from dra_conformance.errors import Blocked, HarnessError, UsageError
from dra_conformance.options.table import ClusterOptions
from dra_conformance.redaction import redact
from dra_conformance.skips import CannotApply
from dra_conformance.text import printable
from dra_conformance.verdict import dependencies
from node_agent.protocol import rpc

if TYPE_CHECKING:
    from dra_conformance.cluster.pool import Pool, Slot


class LeaseServer:
    def __init__(self, options: ClusterOptions, run_id: str, address: Path) -> None:
        self._options, self._run_id = options, run_id
        self._pool: Pool | None = None
        self._lock = threading.Lock()
        # Set when the run can have no cluster at all.
        self.fatal: HarnessError | None = None
        # The ids of the checks that have failed so far.
        self.failed: set[str] = set()
        self._listener = rpc.listen(address)
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def first_handle(self) -> Handle | None:
        return self._pool.handles[0] if self._pool and self._pool.handles else None

    def pool(self) -> "Pool":
        """Chooses the backend and fetches its parts, the first time."""
        with self._lock:
            if self._pool is None and self.fatal is None:
                try:
                    self._pool = self._new_pool()
                except HarnessError as error:
                    self.fatal = error
            if self._pool is None:
                raise self.fatal or HarnessError("The run has no clusters.")
            return self._pool

    def warm_up(self, needs: Needs) -> None:
        """Start a cluster in the background, while pytest collects."""

        def start() -> None:
            with suppress(HarnessError, CannotApply):
                self.pool().warm_up(needs)

        threading.Thread(target=start, daemon=True).start()

    def refuse_run(self, mistake: str) -> None:
        self.fatal = self.fatal or UsageError(mistake)

    def close(self, leave: Callable[[Handle], None]) -> None:
        """`leave` is called for each cluster that outlives the run."""
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        if self._pool:
            try:
                for handle in self._pool.lasting():
                    leave(handle)
            except HarnessError as error:
                print(printable(redact(f"Cannot remove the driver from the cluster: {error}")), file=sys.stderr)
            finally:
                self._pool.close()

    def _new_pool(self) -> "Pool":
        from dra_conformance.cluster import backends
        from dra_conformance.cluster.pool import Pool
        from dra_conformance.waiting.deadlines import set_timeout_scale

        if sys.flags.optimize:
            raise UsageError("Python's -O or PYTHONOPTIMIZE removes assertions, and checks would pass without them.")
        set_timeout_scale(self._options.timeout_scale)
        kept = backends.kept_handle(self._options.kept) if self._options.kept else None
        backend = backends.choose(self._options, self._run_id)
        print(
            f"Backend: {backend.name}" + (f", on the kept cluster {self._options.kept}" if kept else ""),
            file=sys.stderr,
        )
        backends.sweep_abandoned()
        return Pool(backend, kept)

    def _lease(self, needs: Needs, second: bool) -> tuple["Slot", Handle]:
        try:
            return self.pool().lease(needs, second=second)
        except HarnessError as error:
            if self.first_handle is None:
                self.fatal = self.fatal or error
            raise

    def _failed_foundation(self, after: list[str]) -> str | None:
        return dependencies.failed_foundation(after, self.failed, checks.catalogue()) if self.failed else None

    def _refuse_if_blocked(self, after: list[str]) -> None:
        if foundation := self._failed_foundation(after):
            raise Blocked(foundation)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        held: list[tuple[Slot, list[str]]] = []

        def lease(needs: Any, after: list[str], second: bool) -> dict[str, object]:
            try:
                self._refuse_if_blocked(after)
                slot, handle = self._lease(msgspec.convert(needs, Needs), second)
                try:
                    # Again: the wait for a cluster may have been long.
                    self._refuse_if_blocked(after)
                except Blocked:
                    self.pool().release(slot, handle.nodes, reusable=True)
                    raise
            except Blocked as blocked:
                return {"blocked_by": blocked.foundation}
            except CannotApply as skip:
                return {"skip": skip.kind, "reason": skip.reason}
            except HarnessError as error:
                return {"problem": str(error)}
            held.append((slot, handle.nodes))
            return {"handle": msgspec.to_builtins(handle), "lasting": not self.pool().owns(slot)}

        def release(reusable: bool) -> None:
            self.pool().release(*held.pop(), reusable=reusable)

        rpc.answer(
            connection,
            {
                "lease": lease,
                "release": release,
                "failed_foundation": self._failed_foundation,
                "refuse_run": self.refuse_run,
            },
        )
        with suppress(HarnessError):
            if held:
                release(reusable=False)
