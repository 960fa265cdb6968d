"""Defects that keep the caller waiting."""

import time

from fake_driver import ticks
from fake_driver.hooks import Claims, Hooks, Prepare, Unprepare
from fake_driver.protos import dra_pb2


def _hang(hooks: Hooks) -> None:
    while hooks.caller_is_waiting():
        ticks.wait()


def _hang_on(hooks: Hooks, reply: dra_pb2.PrepareReply, *errors: str) -> dra_pb2.PrepareReply:
    """Hang in place of a refusal. No lock is held, so other calls go on."""
    if any(error in result.error for result in reply.claims.values() for error in errors):
        _hang(hooks)
    return reply


class TooSlow(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        time.sleep(46 if claims else 0)
        return honest(claims)


class HangsOnEmptyCall(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        if not claims:
            _hang(self)
        return honest(claims)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        if not claims:
            _hang(self)
        return honest(claims)


class HangsOnMissingClaim(Hooks):
    """It waits for its cache to have a claim of that name and UID."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _hang_on(self, honest(claims), "cannot read the claim", "was replaced")


class HangsOnOverlap(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _hang_on(self, honest(claims), "already prepared for another claim", "are wanted and")


class HangsOnBadConfig(Hooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return _hang_on(self, honest(claims), "the only setting is mode")
