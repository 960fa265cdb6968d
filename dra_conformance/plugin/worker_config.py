"""What a process that runs checks knows of its run, and how it leases a cluster from the controller."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import pytest

from dra_conformance import redaction
from dra_conformance.cluster.handle import Handle
from dra_conformance.errors import Blocked, HarnessError, UsageError
from dra_conformance.options.table import RunOptions
from dra_conformance.skips import CannotApply, SkipKind
from node_agent.protocol import rpc

if TYPE_CHECKING:
    from dra_conformance.catalogue.checks import Check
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
    """xdist carries it to the workers, pickled."""

    options: RunOptions
    is_plain_pytest: bool
    socket: str
    run_id: str
    allure_folder: str | None
    # Appears once discovery is done.
    discovery_file: str
    # Where workers leave the code coverage of the driver.
    coverage_folder: str
    # Where workers leave the secrets that they come across, for the controller to redact.
    secrets_file: str
    # The profile of the driver under test, as JSON.
    driver: str | None
    # The suites and ids that `run` was given.
    selection: tuple[str, ...] = ()

    def was_named(self, check: "Check | None") -> bool:
        """By its id, or by its own feature."""
        named = {word.lower() for word in (*self.selection, *self.options.features)}
        return check is not None and bool({check.id.lower(), check.feature} & named)

    def profile(self) -> "LoadedProfile":
        from dra_conformance.driver.profile import builtin, model, secret_values

        if self.driver:
            loaded = model.LoadedProfile.model_validate_json(self.driver)
            # A worker is told of the secrets, and not of these.
            redaction.add([], secret_values.public_names(loaded.profile))
            return loaded
        # On an existing cluster, the runtime's NRI socket may be off or in use.
        return builtin.fake_driver(self.run_id, nri=self.options.starts_clusters)

    def refuse_run(self, mistake: UsageError) -> None:
        """A worker cannot end the run with a message and an exit code, but the controller can."""
        rpc.call(Path(self.socket), "refuse_run", None, mistake=str(mistake))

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
