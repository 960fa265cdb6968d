"""Defects in the shares and the partitions of a device."""

from typing import Any, ClassVar

from msgspec.structs import replace

from fake_driver.checkpoint import read_checkpoint
from fake_driver.defects.tools import devices_in
from fake_driver.grants import Grant, Held
from fake_driver.hooks import Choose, Claims, Hooks, Prepare, Unprepare
from fake_driver.protos import dra_pb2
from fake_driver.script import Device

SHARES: dict[str, object] = {"shares": 3}
PARTITIONS: dict[str, object] = {"partitions": True}


class SharesHaveOneCdiName(Hooks):
    needs: ClassVar[dict[str, object]] = SHARES

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        return [replace(grant, cdi_name=f"{uid}-{grant.device}") for grant in choose(held)]


class WrongShareId(Hooks):
    needs: ClassVar[dict[str, object]] = SHARES

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for device in devices_in(reply):
            device.share_id = claims[0].uid
        return reply


class EndsEveryShare(Hooks):
    needs: ClassVar[dict[str, object]] = SHARES

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        prepared = read_checkpoint(self.home)
        ending = {grant.device for claim in claims if claim.uid in prepared for grant in prepared[claim.uid].grants}
        for uid, record in prepared.items():
            if ending & {grant.device for grant in record.grants}:
                self.remove(self.home.cdi_file(uid))
        return honest(claims)


class UnknownCounter(Hooks):
    needs: ClassVar[dict[str, object]] = PARTITIONS

    def slice(self, body: dict[str, Any], *, is_new: bool) -> dict[str, Any]:
        for counter_set in body["spec"].get("sharedCounters", []):
            counter_set["counters"].pop("half-1")
        return body


class KeepsPartitions(Hooks):
    """A partition that it has made is never destroyed."""

    needs: ClassVar[dict[str, object]] = PARTITIONS

    def on_start(self) -> None:
        self._made: list[Grant] = []

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        grants = choose(held | {"made": [replace(grant, exclusive=False) for grant in self._made]})
        self._made += [grant for grant in grants if len(grant.counters) == 1]
        return grants


class IgnoresCounters(Hooks):
    needs: ClassVar[dict[str, object]] = PARTITIONS

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        return choose({other: [replace(grant, counters=[]) for grant in grants] for other, grants in held.items()})


class PartitionsOutliveDevice(Hooks):
    needs: ClassVar[dict[str, object]] = PARTITIONS

    def is_broken(self, device: Device, broken: set[str]) -> bool:
        return device.name in broken


class SharesOverwriteOneSpec(Hooks):
    """A device has one CDI name, which means whichever of its shares came last."""

    needs: ClassVar[dict[str, object]] = SHARES

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        grants = choose(held)
        for other, theirs in held.items():
            if {grant.device for grant in theirs} & {grant.device for grant in grants}:
                self.remove(self.home.cdi_file(other))
        return [replace(grant, cdi_name=f"any-{grant.device}") for grant in grants]
