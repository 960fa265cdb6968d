"""Defects that spare the first devices, or the first kind of device."""

from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from fake_driver.defects.tools import refusing
from fake_driver.grants import Held
from fake_driver.hooks import Choose, Claims, DriverHooks, Holdings, Prepare, Unprepare
from fake_driver.shape import is_virtual_function
from node_common.checkpoint import Grant, Refusal, read_checkpoint
from node_common.home import write_atomically
from node_common.protos import dra_pb2
from node_common.script import Script

_TWELVE: dict[str, object] = {"devices": 12}
_TWO_KINDS: dict[str, object] = {"virtual_functions": 2}


class CountsThroughGap(DriverHooks):
    """A device is missing, and those after it are looked up by their place in the list."""

    needs: ClassVar = {"devices": 200}

    def script(self, script: Script) -> None:
        script.devices = [device for device in script.devices if device.name != "dev-150"]

    def deliver(self, grants: list[Grant]) -> list[Grant]:
        return [replace(grant, device="dev-149") if grant.device == "dev-151" else grant for grant in grants]


class RemovesByPrefix(DriverHooks):
    """With the spec of dev-1 goes that of dev-10."""

    needs: ClassVar = _TWELVE

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        before = read_checkpoint(self.home)
        going = tuple(grant.device for claim in claims if claim.uid in before for grant in before[claim.uid].grants)
        reply = honest(claims)
        for uid, record in before.items():
            if any(grant.device.startswith(going) for grant in record.grants):
                self.remove(self.home.cdi_file(uid))
        return reply


class KeepsOneLaterDevice(DriverHooks):
    needs: ClassVar = _TWELVE

    def on_start(self) -> None:
        self._stale: Held = {}

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        grants = choose(held | self._stale)
        if kept := [grant for grant in grants if grant.device == "dev-9"]:
            self._stale = {"stale": kept}
        return grants


class ClaimHoldsFewDevices(DriverHooks):
    needs: ClassVar = _TWELVE

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        if len(grants := choose(held)) > 8:
            raise Refusal("too many devices")
        return grants


class NriSkipsLaterDevices(DriverHooks):
    needs: ClassVar = _TWELVE | {"nri_only": True}

    def through_nri(self, holdings: Holdings) -> list[Grant]:
        return [grant for grant in holdings.container if grant.device != "dev-9"]


class RefusesSecondKind(DriverHooks):
    needs: ClassVar = {"devices": 8} | _TWO_KINDS

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        if any(is_virtual_function(grant.device) for grant in choose(held)):
            raise Refusal("unknown type of device")
        return choose(held)


class SecondKindNotIdempotent(DriverHooks):
    needs: ClassVar = _TWO_KINDS

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return refusing(claims, honest, lambda claim: claim.uid in _of_second_kind(self), "already prepared")


class SecondKindLeavesCdiFile(DriverHooks):
    needs: ClassVar = _TWO_KINDS

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        specs = {file: file.read_bytes() for file in map(self.home.cdi_file, _of_second_kind(self)) if file.exists()}
        reply = honest(claims)
        for file, content in specs.items():
            write_atomically(file, content)
        return reply


class SecondKindLostAtStart(DriverHooks):
    needs: ClassVar = _TWO_KINDS

    def on_start(self) -> None:
        for uid in _of_second_kind(self):
            self.remove(self.home.cdi_file(uid))


class SecondKindIgnoresFailedWrite(DriverHooks):
    needs: ClassVar = _TWO_KINDS

    def write(self, file: Path, content: bytes) -> None:
        try:
            super().write(file, content)
        except OSError:
            if not (b"cdiVersion" in content and b"/dev/fake-vf-" in content):
                raise


class KeepsModeOfOtherClass(DriverHooks):
    """A claim of the class `passthrough` rebinds its device, and no later claim binds it back."""

    def on_start(self) -> None:
        self._rebound: set[str] = set()

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        devices = {result["device"] for result in claim["status"]["allocation"]["devices"]["results"]}
        if any(
            one.get("exactly", {}).get("deviceClassName") == "passthrough"
            for one in claim["spec"]["devices"]["requests"]
        ):
            self._rebound |= devices
        for device in spec["devices"] if devices & self._rebound else ():
            for node in device["containerEdits"].get("deviceNodes", []):
                node["path"] += "-vfio"


def _of_second_kind(hooks: DriverHooks) -> list[str]:
    """The UIDs of the prepared claims that hold a virtual function."""
    prepared = read_checkpoint(hooks.home).items()
    return [uid for uid, record in prepared if any(is_virtual_function(grant.device) for grant in record.grants)]
