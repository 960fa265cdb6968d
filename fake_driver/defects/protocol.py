"""Defects in which calls it accepts, and in what a call does to other claims."""

import threading
import time

import grpc

from fake_driver.defects.tools import crash, fetch, refusing
from fake_driver.grants import Held, Overlap
from fake_driver.hooks import Choose, Claims, DriverHooks, Prepare, Unprepare
from node_common.api import claim_path
from node_common.checkpoint import Grant, Refusal, read_checkpoint
from node_common.protos import dra_pb2
from node_common.script import Script


def _forgive(reply: dra_pb2.PrepareReply, containing: str) -> dra_pb2.PrepareReply:
    for result in reply.claims.values():
        if containing in result.error:
            result.error = ""
    return reply


class NotIdempotent(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return refusing(claims, honest, lambda claim: claim.uid in read_checkpoint(self.home), "already prepared")


class UnprepareNeedsRecord(DriverHooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return refusing(claims, honest, lambda claim: claim.uid not in read_checkpoint(self.home), "not prepared")


class UnprepareFetchesClaim(DriverHooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        def lost(claim: dra_pb2.Claim) -> bool:
            return claim.uid in read_checkpoint(self.home) and not fetch(self, claim)

        return refusing(claims, honest, lost, "cannot read the claim")


class AnswersFirstClaimOnly(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return honest(claims[:1])

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return honest(claims[:1])


class CrashesOnEmptyCall(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        if not claims:
            crash()
        return honest(claims)


class SwallowsMissingClaim(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _forgive(honest(claims), "cannot read the claim")


class IgnoresUid(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _forgive(honest(claims), "replaced")


class TripsOnForeignDevices(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        def mixed(claim: dra_pb2.Claim) -> bool:
            found = fetch(self, claim)
            results = found["status"]["allocation"]["devices"]["results"] if found else []
            return any(result["driver"] != self.home.name for result in results)

        return refusing(claims, honest, mixed, "requested device is not allocatable")


class OverwritesClaimStatus(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        for claim in claims:
            if (found := fetch(self, claim)) and found["status"].pop("devices", None):
                self.api.request("PUT", f"{claim_path(claim.namespace, claim.name)}/status", found)
        return honest(claims)


class CrashesOnConcurrentCalls(DriverHooks):
    _busy = threading.Lock()

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        if not self._busy.acquire(blocking=False):
            crash()
        try:
            time.sleep(0.3)
            return honest(claims)
        finally:
            self._busy.release()


class NoOverlapCheck(DriverHooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        try:
            return choose(held)
        except Overlap:
            return choose({})


class FailsEmptyCall(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        self._require(claims)
        return honest(claims)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        self._require(claims)
        return honest(claims)

    def _require(self, claims: Claims) -> None:
        if not claims:
            self.serving.context.abort(grpc.StatusCode.INVALID_ARGUMENT, "no claims")


class UnpreparesEveryClaim(DriverHooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        for file in self.home.cdi_files():
            file.unlink(missing_ok=True)
        return honest(claims)


class NeverPrepares(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return refusing(claims, honest, lambda _: True, "no firmware")


class NeverUnprepares(DriverHooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return refusing(claims, honest, lambda _: True, "device busy")


class UnprepareSpoilsPrepare(DriverHooks):
    """An unprepare takes the CDI spec of any prepare that is under way for a left-over."""

    _unprepared_at = 0.0

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        began = time.monotonic()
        reply = honest(claims)
        time.sleep(0.5)
        for claim in claims if self._unprepared_at > began else ():
            self.home.cdi_file(claim.uid).unlink(missing_ok=True)
        return reply

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        time.sleep(0.2)
        self._unprepared_at = time.monotonic()
        return honest(claims)


class RefusesLastDevice(DriverHooks):
    """Its count of free devices is one short."""

    def script(self, script: Script) -> None:
        self._devices = len(script.devices)

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        if sum(map(len, held.values())) >= self._devices - 1:
            raise Refusal("no device is free")
        return choose(held)
