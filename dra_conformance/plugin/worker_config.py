"""What a process that runs checks knows of its run, and how it leases a cluster from the controller."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import pytest

from dra_conformance.cluster.handle import Handle
from dra_conformance.errors import Blocked, HarnessError
from dra_conformance.skips import CannotApply, SkipKind
from node_agent.protocol import rpc

if TYPE_CHECKING:
    from dra_conformance.catalogue.needs import Needs
    from dra_conformance.driver.profile.model import LoadedProfile


@dataclass
class Lease:
    handle: Handle
    # The cluster outlives the run, so it must be cleaned up even after Ctrl-C.
    lasting: bool
    reusable: bool = False


@dataclass(frozen=True)
class WorkerConfig:
    """Plain values only: xdist carries it to the workers."""

    socket: str
    run_id: str
    timeout_scale: float
    expect_closed: list[str]
    slow: bool
    allure_folder: str | None
    # Appears once discovery is done.
    discovery_file: str
    # Where workers leave the secrets that they come across, for the controller to redact.
    secrets_file: str
    # The profile of the driver under test, as JSON.
    driver: str | None = None
    # If not, the fake driver keeps away from the runtime's NRI socket, which may be off or in use.
    starts_clusters: bool = True
    # On a cluster that people use, that takes --allow-disruptive.
    may_call_driver: bool = True
    # A check can lease a second cluster while it holds one.
    spare_clusters: bool = True
    # The driver under test meets a kubelet with stock timing.
    stock: bool = False
    seed: int = 0
    shuffle: bool = False
    steps: str | None = None
    case: str | None = None
    # The command that, followed by a check's id, runs that check again.
    rerun: str = ""

    def profile(self) -> "LoadedProfile":
        from dra_conformance.driver.profile import builtin, model

        return (
            model.LoadedProfile.model_validate_json(self.driver)
            if self.driver
            else builtin.fake_driver(self.run_id, nri=self.starts_clusters)
        )

    def stop_if_blocked(self, after: tuple[str, ...]) -> None:
        if foundation := rpc.call(Path(self.socket), "failed_foundation", None, after=after):
            raise Blocked(foundation)

    @contextmanager
    def lease(self, needs: "Needs", after: tuple[str, ...] = (), *, second: bool = False) -> Iterator[Lease]:
        """The lease lasts as long as its connection, so a worker that dies holds nothing.

        `second` says that the caller already holds a cluster.
        """
        with rpc.connect(Path(self.socket), None) as connection, connection.makefile("rb") as replies:
            connection.sendall(
                rpc.encode_request("lease", {"needs": msgspec.to_builtins(needs), "after": after, "second": second})
            )
            reply = rpc.decode_reply(replies.readline())
            if "blocked_by" in reply:
                raise Blocked(reply["blocked_by"])
            if "skip" in reply:
                raise CannotApply(SkipKind(reply["skip"]), reply["reason"])
            if "problem" in reply:
                raise HarnessError(reply["problem"])
            lease = Lease(msgspec.convert(reply["handle"], Handle), reply["lasting"])
            try:
                yield lease
            finally:
                connection.sendall(rpc.encode_request("release", {"reusable": lease.reusable}))
                replies.readline()


WORKER_CONFIG = pytest.StashKey[WorkerConfig]()
INTERRUPTED = pytest.StashKey[bool]()
