"""Defects in the answers to prepare and unprepare."""

import itertools
import json
import threading
import time
from contextlib import suppress
from typing import Any

from fake_driver import cdi
from fake_driver.defects.tools import claim_path, crash, fetch, refusing
from fake_driver.home import write_atomically
from fake_driver.hooks import Claims, Hooks, Prepare, Unprepare
from fake_driver.ledger import MODES, own_configs, read_checkpoint, write_checkpoint
from fake_driver.protos import dra_pb2


def _forgive(reply: dra_pb2.PrepareReply, containing: str) -> dra_pb2.PrepareReply:
    for result in reply.claims.values():
        if containing in result.error:
            result.error = ""
    return reply


class NotIdempotent(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return refusing(claims, honest, lambda claim: claim.uid in read_checkpoint(self.home), "already prepared")


class UnprepareNeedsRecord(Hooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return refusing(claims, honest, lambda claim: claim.uid not in read_checkpoint(self.home), "not prepared")


class UnprepareFetchesClaim(Hooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        def lost(claim: dra_pb2.Claim) -> bool:
            return claim.uid in read_checkpoint(self.home) and not fetch(self, claim)

        return refusing(claims, honest, lost, "cannot read the claim")


class AnswersFirstClaimOnly(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return honest(claims[:1])

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return honest(claims[:1])


class CrashesOnEmptyCall(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        if not claims:
            crash()
        return honest(claims)


class SwallowsMissingClaim(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _forgive(honest(claims), "cannot read the claim")


class IgnoresUid(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _forgive(honest(claims), "replaced")


class NoPoolName(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for device in (device for result in reply.claims.values() for device in result.devices):
            device.pool_name = ""
        return reply


class DanglingCdiId(Hooks):
    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        spec["kind"] += "s"


class ReusesCdiNames(Hooks):
    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        for device in spec["devices"]:
            device["name"] = device["name"].replace(claim["metadata"]["uid"], "any")

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for device in (device for result in reply.claims.values() for device in result.devices):
            device.cdi_device_ids[:] = [cdi.device_id(self.home.name, "any", device.device_name)]
        return reply


class TripsOnForeignDevices(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        def mixed(claim: dra_pb2.Claim) -> bool:
            found = fetch(self, claim)
            results = found["status"]["allocation"]["devices"]["results"] if found else []
            return any(result["driver"] != self.home.name for result in results)

        return refusing(claims, honest, mixed, "requested device is not allocatable")


class OverwritesClaimStatus(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        for claim in claims:
            if (found := fetch(self, claim)) and found["status"].pop("devices", None):
                self.api.request("PUT", f"{claim_path(claim)}/status", found)
        return honest(claims)


class CrashesOnConcurrentCalls(Hooks):
    _busy = threading.Lock()

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        if not self._busy.acquire(blocking=False):
            crash()
        try:
            time.sleep(0.3)
            return honest(claims)
        finally:
            self._busy.release()


class FinishesCancelledCallLate(Hooks):
    """The work of a call that was given up goes on in the background, and lands after the claim was unprepared."""

    _abandoned: frozenset[str] = frozenset()

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        time.sleep(0.3)
        if not self.caller_is_waiting():
            self._abandoned |= {claim.uid for claim in claims}
        return honest(claims)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        before = read_checkpoint(self.home)
        if any(claim.uid in self._abandoned and claim.uid in before for claim in claims):
            self._abandoned = frozenset()
            threading.Timer(0.05, write_checkpoint, (self.home, before)).start()
        return honest(claims)


class NoOverlapCheck(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _forgive(honest(claims), "already prepared for another claim")


class LeavesCdiFile(Hooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        specs = {file: file.read_bytes() for file in self.home.cdi_files()}
        reply = honest(claims)
        for file, content in specs.items():
            write_atomically(file, content)
        return reply


class TooSlow(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        time.sleep(46 if claims else 0)
        return honest(claims)


class UnpreparesEveryClaim(Hooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        for file in self.home.cdi_files():
            file.unlink(missing_ok=True)
        return honest(claims)


class AcceptsAnyConfig(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _forgive(honest(claims), "the only setting is mode")


class LeaksOnFailure(Hooks):
    """Each failed prepare takes something that nothing gives back."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        if any("the only setting" in result.error for result in reply.claims.values()):
            (self.home.plugin_folder / f"lease-{time.monotonic_ns()}").touch()
        return reply


class RandomConfigWins(Hooks):
    _turns = itertools.count()

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        with suppress(ZeroDivisionError):
            modes = [config["mode"] for config in own_configs(self.home.name, claim)]
            chosen = modes[next(self._turns) % len(modes)]
            text = json.dumps(spec)
            for mode in MODES:
                text = text.replace(f"FAKE_MODE={mode}", f"FAKE_MODE={chosen}")
            spec.update(json.loads(text))
