"""Defects that show after a crash, a restart, a reboot or an upgrade."""

import sys
from typing import Any

from fake_driver.defects.tools import count_start, crash, fetch, refusing
from fake_driver.grants import Held
from fake_driver.hooks import Choose, Claims, DriverHooks, Prepare, Unprepare
from node_common.checkpoint import Grant, Refusal, read_checkpoint, write_checkpoint
from node_common.protos import dra_pb2


class UnpreparesOnlyItsOwn(DriverHooks):
    """What it needs to undo a prepare is in memory, so another process cannot."""

    _prepared_here: frozenset[str] = frozenset()

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        self._prepared_here |= {claim.uid for claim in claims}
        return honest(claims)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        inherited = set(read_checkpoint(self.home)) - self._prepared_here
        return refusing(claims, honest, lambda claim: claim.uid in inherited, "no handle for this claim")


class StaleLock(DriverHooks):
    """A lock file that only a clean stop removes."""

    def on_start(self) -> None:
        self._lock_file = self.home.folder / "running.lock"
        self._locked_out = self._lock_file.exists()
        self._lock_file.touch()

    def on_stop(self) -> None:
        self._lock_file.unlink()

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return refusing(claims, honest, lambda _: self._locked_out, "another instance holds the lock")


class TrustsCheckpoint(DriverHooks):
    """A remembered claim is answered from the checkpoint, whether or not its CDI file is still there."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        remembered = [self.home.cdi_file(claim.uid) for claim in claims if claim.uid in read_checkpoint(self.home)]
        lost = [file for file in remembered if not file.exists()]
        reply = honest(claims)
        for file in lost:
            file.unlink(missing_ok=True)
        return reply


class CrashesOnBadCheckpoint(DriverHooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        try:
            read_checkpoint(self.home)
        except Refusal:
            crash()
        return honest(claims)


class OneWayCheckpoint(DriverHooks):
    """It reads the old format, and leaves a new one that the old version cannot read."""

    _MARK = b"v2:"

    def on_start(self) -> None:
        if self.home.checkpoint_file.exists():
            self.home.checkpoint_file.write_bytes(self.home.checkpoint_file.read_bytes().removeprefix(self._MARK))

    def on_stop(self) -> None:
        if self.home.checkpoint_file.exists():
            self.home.checkpoint_file.write_bytes(self._MARK + self.home.checkpoint_file.read_bytes())


class CleansUpAtStart(DriverHooks):
    """It takes every claim that no container uses yet for a left-over."""

    def on_start(self) -> None:
        for file in self.home.cdi_files():
            file.unlink()


class UnpreparesByDevice(DriverHooks):
    """A new claim takes the device over, and the old claim's late unprepare then pulls it from under the new."""

    def on_start(self) -> None:
        self._taken_over: dict[str, str] = {}

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        self._taken_over |= dict.fromkeys(self._evicted, claim["metadata"]["uid"])

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        prepared, asked = read_checkpoint(self.home), {claim.uid for claim in claims}
        self._evicted = set(prepared) - asked
        write_checkpoint(self.home, {uid: kept for uid, kept in prepared.items() if uid in asked})
        return honest(claims)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        for claim in claims:
            self.home.cdi_file(claim.uid).unlink(missing_ok=True)
            if claim.uid in self._taken_over:
                self.home.cdi_file(self._taken_over.pop(claim.uid)).unlink(missing_ok=True)
        return honest(claims)


class ExitsOnBadCheckpoint(DriverHooks):
    def on_start(self) -> None:
        try:
            read_checkpoint(self.home)
        except Refusal as refusal:
            sys.exit(str(refusal))


class ForgetsAtRestart(DriverHooks):
    """As if what is prepared were only in memory."""

    def on_start(self) -> None:
        self.home.checkpoint_file.unlink(missing_ok=True)


class EmptyReplyAfterRestart(DriverHooks):
    """The first new claim meets a cache that is still empty, and so seems to have no device of this driver."""

    def on_start(self) -> None:
        self._cold = count_start(self.home) > 0

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        for claim in claims:
            if self._cold and claim.uid not in read_checkpoint(self.home) and fetch(self, claim):
                self._cold = False
                reply = honest([other for other in claims if other is not claim])
                reply.claims.get_or_create(claim.uid)
                return reply
        return honest(claims)


class StuckAfterHalfAPrepare(DriverHooks):
    """A mark is on disk only while prepare writes its files, and a process that finds it gives up."""

    def on_start(self) -> None:
        self._mark = self.home.folder / "preparing"
        self._is_stuck = self._mark.exists()

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        grants = choose(held)
        self._mark.touch()
        return grants

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = refusing(claims, honest, lambda _: self._is_stuck, "an earlier prepare was left half done")
        self._mark.unlink(missing_ok=True)
        return reply
