"""Defects that leave something on the node, or keep a device booked."""

import ctypes
import time

from fake_driver.grants import Held
from fake_driver.hooks import Choose, Claims, DriverHooks, Prepare, Unprepare
from fake_driver.state.ledger import CDI_WRITE
from node_common.checkpoint import Grant, read_checkpoint, write_checkpoint
from node_common.home import write_atomically
from node_common.protos import dra_pb2


class NeverFreesDevices(DriverHooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        before = read_checkpoint(self.home)
        reply = honest(claims)
        write_checkpoint(self.home, before)
        return reply


class FreesOnlyOneDevice(DriverHooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        before = read_checkpoint(self.home)
        reply = honest(claims)
        for claim in claims:
            if claim.uid in before:
                del before[claim.uid].grants[:1]
        write_checkpoint(self.home, {uid: kept for uid, kept in before.items() if kept.grants})
        return reply


class LeavesCdiFile(DriverHooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        specs = {file: file.read_bytes() for file in self.home.cdi_files()}
        reply = honest(claims)
        for file, content in specs.items():
            write_atomically(file, content)
        return reply


class LeavesClaimFile(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for uid, result in reply.claims.items():
            if result.devices:
                write_atomically(self.home.plugin_folder / f"claim-{uid}.json", b"{}")
        return reply


class LeavesMount(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for uid, result in reply.claims.items():
            folder = self.home.plugin_folder / f"scratch-{uid}"
            if result.devices and not folder.is_mount():
                folder.mkdir(exist_ok=True)
                # The image has no mount program.
                if ctypes.CDLL(None, use_errno=True).mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"size=4k"):
                    raise OSError(ctypes.get_errno(), f"cannot mount {folder}")
        return reply


class LeaksOnFailure(DriverHooks):
    """Each failed prepare takes something that nothing gives back."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        failed = True
        try:
            reply = honest(claims)
            failed = any(result.error for result in reply.claims.values())
            return reply
        finally:
            if failed:
                (self.home.plugin_folder / f"lease-{time.monotonic_ns()}").touch()


class KeepsDevicesAfterFailedWrite(DriverHooks):
    """It books devices in memory before it writes the CDI spec, and does not roll that back."""

    def on_start(self) -> None:
        self._stale: Held = {}

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        grants = self.serving.booked[uid] = choose(held | self._stale)
        return grants

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        self.serving.booked = {}
        reply = honest(claims)
        for uid, grants in self.serving.booked.items():
            if uid in reply.claims and CDI_WRITE in reply.claims[uid].error:
                self._stale[f"stale-{time.monotonic_ns()}"] = grants
        return reply


class FinishesCancelledCallLate(DriverHooks):
    """The work of a call that was given up stays queued, and lands as soon as the claim has been unprepared."""

    def on_start(self) -> None:
        self._queued: dict[str, Prepare] = {}

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        # Long enough for a caller to give up part of the way through.
        time.sleep(0.3)
        try:
            return honest(claims)
        finally:
            if not self.caller_is_waiting():
                self._queued.update(dict.fromkeys((claim.uid for claim in claims), honest))

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        reply = honest(claims)
        for claim in claims:
            if late := self._queued.pop(claim.uid, None):
                late([claim])
        return reply
