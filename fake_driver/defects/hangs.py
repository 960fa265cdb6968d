"""Defects that keep the caller waiting."""

import time

from fake_driver.hooks import Claims, DriverHooks, Prepare, Unprepare
from node_common import ticks
from node_common.protos import dra_pb2


def _hang(hooks: DriverHooks) -> None:
    while hooks.caller_is_waiting():
        ticks.wait()


def _hang_on(hooks: DriverHooks, reply: dra_pb2.PrepareReply, *errors: str) -> dra_pb2.PrepareReply:
    """Hang in place of a refusal. No lock is held, so other calls go on."""
    if any(error in result.error for result in reply.claims.values() for error in errors):
        _hang(hooks)
    return reply


class TooSlow(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        time.sleep(46 if claims else 0)
        return honest(claims)


class HangsOnEmptyCall(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        if not claims:
            _hang(self)
        return honest(claims)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        if not claims:
            _hang(self)
        return honest(claims)


class HangsOnMissingClaim(DriverHooks):
    """It waits for its cache to have a claim of that name and UID."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _hang_on(self, honest(claims), "cannot read the claim", "was replaced")


class HangsOnOverlap(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _hang_on(self, honest(claims), "already prepared for another claim", "are wanted and")


class HangsOnBadConfig(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _hang_on(self, honest(claims), "bad configuration")
