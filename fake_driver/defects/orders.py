"""Defects that show only after certain events in a certain order."""

from fake_driver.defects.inventory import Slice
from fake_driver.grants import Held
from fake_driver.hooks import Choose, Claims, DriverHooks, Unprepare
from node_common.checkpoint import Grant, read_checkpoint, write_checkpoint
from node_common.protos import dra_pb2
from node_common.script import Health


class ResetsAtUnknownClaim(DriverHooks):
    """An unprepare that comes first after a start, for a claim that it does not know, makes it distrust its records."""

    _is_fresh = True

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        self._is_fresh = False
        return choose(held)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        if self._is_fresh and any(claim.uid not in read_checkpoint(self.home) for claim in claims):
            write_checkpoint(self.home, {})
        self._is_fresh = False
        return honest(claims)


class TrustsUpdatedSlice(DriverHooks):
    """Its copy of a slice that it has updated never expires, so that slice seems to be there for ever."""

    _updated: frozenset[str] = frozenset()

    def slice(self, body: Slice, *, is_new: bool) -> Slice | None:
        name = body["metadata"]["name"]
        if not is_new:
            self._updated |= {name}
        return None if is_new and name in self._updated else body


class ForgetsBrokenAtRestart(DriverHooks):
    """It notices a device that breaks, and not one that was broken before it started."""

    def on_start(self) -> None:
        self._missed = {marker.name.removeprefix("broken-") for marker in self.home.plugin_folder.glob("broken-*")}

    def health(self, states: dict[str, Health]) -> dict[str, Health]:
        return states | dict.fromkeys(self._missed, "Healthy")


class KeepsDeletedClaims(DriverHooks):
    drops_deleted_claims = False
