"""Defects that show when a file operation fails, is cut short, or takes long."""

import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from fake_driver.defects.recovery import ExitsOnBadCheckpoint
from fake_driver.hooks import Claims, DriverHooks, Prepare, Unprepare
from fake_driver.state.ledger import CDI_WRITE
from node_common.checkpoint import read_checkpoint
from node_common.protos import dra_pb2


class IgnoresFailedCdiWrite(DriverHooks):
    def write(self, file: Path, content: bytes) -> None:
        with suppress(*(() if file == self.home.checkpoint_file else (OSError,))):
            super().write(file, content)


class IgnoresFailedRemoval(DriverHooks):
    def remove(self, file: Path) -> None:
        with suppress(OSError):
            super().remove(file)


class IgnoresFailedCheckpointWrite(DriverHooks):
    """It goes by its memory, so all is well until the next start."""

    _remembered: bytes | None = None

    def read(self, file: Path) -> bytes:
        return self._remembered or super().read(file)

    def write(self, file: Path, content: bytes) -> None:
        if file == self.home.checkpoint_file:
            self._remembered = content
            with suppress(OSError):
                super().write(file, content)
        else:
            super().write(file, content)


class AnswersRetryFromMemory(ExitsOnBadCheckpoint):
    """A write that fails empties its checkpoint, the retry finds the claim in memory, and the next start exits."""

    needs: ClassVar[dict[str, object]] = {"metadata": True}
    _remembered: bytes | None = None

    def read(self, file: Path) -> bytes:
        return self._remembered or super().read(file)

    def write(self, file: Path, content: bytes) -> None:
        if file == self.home.checkpoint_file:
            self._remembered = content
            file.write_bytes(content)
        else:
            super().write(file, content)


class DropsMetadataError(DriverHooks):
    """As the Go helper does, but in its own code."""

    needs: ClassVar[dict[str, object]] = {"metadata": True}

    def write(self, file: Path, content: bytes) -> None:
        with suppress(*((OSError,) if file.name.startswith("metadata_") else ())):
            super().write(file, content)

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        for edits in (device["containerEdits"] for device in spec["devices"]):
            edits["mounts"] = [mount for mount in edits["mounts"] if Path(mount["hostPath"]).exists()]


class RewritesCheckpointInPlace(DriverHooks):
    def write(self, file: Path, content: bytes) -> None:
        if file == self.home.checkpoint_file:
            file.write_bytes(content)
        else:
            super().write(file, content)


class RecordsAfterWork(DriverHooks):
    """The CDI spec comes before the checkpoint, and unprepare passes over a claim that is not in the checkpoint."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        self.serving.record = b""
        try:
            return honest(claims)
        finally:
            del self.serving.record

    def write(self, file: Path, content: bytes) -> None:
        if file == self.home.checkpoint_file and hasattr(self.serving, "record"):
            self.serving.record = content
            return
        super().write(file, content)
        if record := getattr(self.serving, "record", b""):
            super().write(self.home.checkpoint_file, record)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        reply = honest([claim for claim in claims if claim.uid in read_checkpoint(self.home)])
        for claim in claims:
            reply.claims.get_or_create(claim.uid)
        return reply


class UnprepareOvertakesPrepare(DriverHooks):
    """A claim whose prepare is still at work is not yet on its books, so there seems to be nothing to undo."""

    _at_work: frozenset[str] = frozenset()

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        uids = {claim.uid for claim in claims}
        self._at_work |= uids
        try:
            return honest(claims)
        finally:
            self._at_work -= uids

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        known = [claim for claim in claims if claim.uid not in self._at_work]
        reply = honest(known) if known else dra_pb2.UnprepareReply()
        for claim in claims:
            reply.claims.get_or_create(claim.uid)
        return reply


class RetriesInBackground(DriverHooks):
    """A prepare that failed is tried again a second later, whatever has become of the claim."""

    def caller_is_waiting(self) -> bool:
        return True

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        if any(CDI_WRITE in result.error for result in reply.claims.values()):
            threading.Timer(1, honest, [claims]).start()
        return reply


class LeavesTemporaryFiles(DriverHooks):
    def write(self, file: Path, content: bytes) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, prefix=f"{file.name}-", suffix="-new", delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(file)
