"""Which claims are prepared, kept in a checkpoint, and the work of preparing and unpreparing them."""

import math
import threading
from typing import Any

import msgspec

from fake_driver import cdi
from fake_driver.home import Home, write_atomically
from fake_driver.script import Script


class Refusal(Exception):
    """The claim cannot be prepared; the text goes to the kubelet."""


class Grant(msgspec.Struct):
    request: str
    pool: str
    device: str
    exclusive: bool
    cores: list[int] = []


class PreparedClaim(msgspec.Struct):
    name: str
    grants: list[Grant]


def read_checkpoint(home: Home) -> dict[str, PreparedClaim]:
    try:
        return msgspec.json.decode(home.checkpoint_file.read_bytes(), type=dict[str, PreparedClaim])
    except FileNotFoundError:
        return {}


def own_results(driver: str, claim: Any) -> list[dict[str, Any]]:
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
    return [result for result in results if result["driver"] == driver]


class Ledger:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()

    def devices_of(self, uid: str) -> list[str]:
        prepared = read_checkpoint(self._home).get(uid)
        return [grant.device for grant in prepared.grants] if prepared else []

    def prepare(self, claim: Any, script: Script) -> list[Grant]:
        uid = claim["metadata"]["uid"]
        with self._lock:
            prepared = read_checkpoint(self._home)
            if uid not in prepared:
                held = [grant for other in prepared.values() for grant in other.grants]
                grants: list[Grant] = []
                for result in own_results(script.name, claim):
                    grants.append(_grant(result, script, held + grants))
                prepared[uid] = PreparedClaim(claim["metadata"]["name"], grants)
                self._save(prepared)
            grants = prepared[uid].grants
            # Written on every call: a reboot keeps the checkpoint and loses this file.
            if grants:
                cores = sorted({core for grant in grants for core in grant.cores})
                spec = cdi.render(script.name, uid, [grant.device for grant in grants], cores)
                write_atomically(self._home.cdi_file(uid), spec)
            return grants

    def unprepare(self, uid: str) -> None:
        with self._lock:
            prepared = read_checkpoint(self._home)
            if prepared.pop(uid, None):
                self._home.cdi_file(uid).unlink(missing_ok=True)
                self._save(prepared)

    def _save(self, prepared: dict[str, PreparedClaim]) -> None:
        write_atomically(self._home.checkpoint_file, msgspec.json.encode(prepared))


def _grant(result: dict[str, Any], script: Script, held: list[Grant]) -> Grant:
    try:
        device = script.device(result["device"])
    except LookupError as error:
        raise Refusal(str(error)) from error
    exclusive = not (device.capacity or result.get("adminAccess"))
    if exclusive and any(grant.exclusive and grant.device == device.name for grant in held):
        raise Refusal(f"{device.name} is already prepared for another claim")
    request = result["request"].partition("/")[0]
    return Grant(request, result["pool"], device.name, exclusive, _pick_cores(result, script, held))


def _pick_cores(result: dict[str, Any], script: Script, held: list[Grant]) -> list[int]:
    device = script.device(result["device"])
    if not device.cores:
        return []
    portion = result.get("consumedCapacity", {}).get("cpu")
    wanted = _whole_cores(portion) if portion else len(device.cores)
    if script.double_book_cpus:
        return sorted({core for any_device in script.devices for core in any_device.cores})[:wanted]
    taken = {core for grant in held for core in grant.cores}
    free = [core for core in device.cores if core not in taken]
    if len(free) < wanted:
        raise Refusal(f"{wanted} cores are wanted and {len(free)} are free")
    return free[:wanted]


def _whole_cores(quantity: str) -> int:
    return math.ceil(int(quantity[:-1]) / 1000) if quantity.endswith("m") else int(quantity)
