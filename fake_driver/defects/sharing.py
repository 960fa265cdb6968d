"""Defects in the shares and the partitions of a device."""

from typing import Any, ClassVar

from msgspec.structs import replace

from fake_driver.defects.tools import devices_in
from fake_driver.grants import Held
from fake_driver.hooks import Choose, Claims, DriverHooks, Prepare, Unprepare
from node_common.checkpoint import Grant, read_checkpoint
from node_common.protos import dra_pb2
from node_common.script import Device

SHARES: dict[str, object] = {"shares": 3}
PARTITIONS: dict[str, object] = {"partitions": True}


class SharesHaveOneCdiName(DriverHooks):
    needs: ClassVar[dict[str, object]] = SHARES

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        return [replace(grant, cdi_name=f"{uid}-{grant.device}") for grant in choose(held)]


class WrongShareId(DriverHooks):
    needs: ClassVar[dict[str, object]] = SHARES

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for device in devices_in(reply):
            device.share_id = claims[0].uid
        return reply


class EndsEveryShare(DriverHooks):
    needs: ClassVar[dict[str, object]] = SHARES

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        prepared = read_checkpoint(self.home)
        ending = {grant.device for claim in claims if claim.uid in prepared for grant in prepared[claim.uid].grants}
        for uid, record in prepared.items():
            if ending & {grant.device for grant in record.grants}:
                self.remove(self.home.cdi_file(uid))
        return honest(claims)


class UnknownCounter(DriverHooks):
    needs: ClassVar[dict[str, object]] = PARTITIONS

    def slice(self, body: dict[str, Any], *, is_new: bool) -> dict[str, Any]:
        for counter_set in body["spec"].get("sharedCounters", []):
            counter_set["counters"].pop("half-1")
        return body


class KeepsPartitions(DriverHooks):
    """A partition that it has made is never destroyed."""

    needs: ClassVar[dict[str, object]] = PARTITIONS

    def on_start(self) -> None:
        self._made: list[Grant] = []

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        grants = choose(held | {"made": [replace(grant, exclusive=False) for grant in self._made]})
        self._made += [grant for grant in grants if len(grant.counters) == 1]
        return grants


class IgnoresCounters(DriverHooks):
    needs: ClassVar[dict[str, object]] = PARTITIONS

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        return choose({other: [replace(grant, counters=[]) for grant in grants] for other, grants in held.items()})


class PartitionsOutliveDevice(DriverHooks):
    needs: ClassVar[dict[str, object]] = PARTITIONS

    def is_broken(self, device: Device, broken: set[str]) -> bool:
        return device.name in broken


class SharesOverwriteOneSpec(DriverHooks):
    """A device has one CDI name, which means whichever of its shares came last."""

    needs: ClassVar[dict[str, object]] = SHARES

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        grants = choose(held)
        for other, theirs in held.items():
            if {grant.device for grant in theirs} & {grant.device for grant in grants}:
                self.remove(self.home.cdi_file(other))
        return [replace(grant, cdi_name=f"any-{grant.device}") for grant in grants]
