"""Defects that show once a claim's pod has gone."""

from typing import Any, ClassVar

from msgspec.structs import replace

from fake_driver.defects.tools import refusing
from fake_driver.hooks import Claims, DriverHooks, Holdings, Prepare, Unprepare
from node_common.checkpoint import Grant
from node_common.protos import dra_pb2


class CachesAllocationByUid(DriverHooks):
    _allocations: ClassVar[dict[str, Any]] = {}

    def read_claim(self, claim: Any) -> None:
        status = claim["status"]
        status["allocation"] = self._allocations.setdefault(claim["metadata"]["uid"], status["allocation"])


class RefusesClaimOnceUnprepared(DriverHooks):
    """It takes any prepare that follows an unprepare for one that came late."""

    _ended: frozenset[str] = frozenset()

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return refusing(claims, honest, lambda claim: claim.uid in self._ended, "the claim was unprepared already")

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        self._ended |= {claim.uid for claim in claims}
        return honest(claims)


class DeviceLingers(DriverHooks):
    """While no claim is prepared, each new container gets the devices of the last."""

    needs: ClassVar[dict[str, object]] = {"nri": True}
    _last: tuple[Grant, ...] = ()

    def through_nri(self, holdings: Holdings) -> list[Grant]:
        if not holdings.node:
            return [replace(grant, cores=[]) for grant in self._last]
        self._last = tuple(holdings.node)
        return super().through_nri(holdings)
