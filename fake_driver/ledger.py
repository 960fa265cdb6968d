"""Which claims are prepared, kept in a checkpoint, and the work of preparing and unpreparing them."""

import json
import math
import threading
from contextlib import suppress
from typing import Any

import msgspec

from fake_driver import cdi
from fake_driver.home import Home, write_atomically
from fake_driver.hooks import Hooks
from fake_driver.script import Script

MODES = ("normal", "fast", "quiet")


class Refusal(Exception):
    """The claim cannot be prepared or unprepared; the text goes to the kubelet."""


class Grant(msgspec.Struct):
    request: str
    pool: str
    device: str
    exclusive: bool
    cores: list[int] = []


class PreparedClaim(msgspec.Struct):
    name: str
    grants: list[Grant]
    namespace: str = ""
    # The UIDs of the pods that it was reserved for when it was first prepared.
    pods: list[str] = []


def read_checkpoint(home: Home) -> dict[str, PreparedClaim]:
    try:
        return msgspec.json.decode(home.checkpoint_file.read_bytes(), type=dict[str, PreparedClaim])
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(f"the checkpoint is unreadable: {error}") from error


def write_checkpoint(home: Home, prepared: dict[str, PreparedClaim]) -> None:
    write_atomically(home.checkpoint_file, msgspec.json.encode(prepared))


def own_results(driver: str, claim: Any) -> list[dict[str, Any]]:
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
    return [result for result in results if result["driver"] == driver]


def own_configs(driver: str, claim: Any) -> list[dict[str, Any]]:
    configs = claim["status"]["allocation"]["devices"].get("config") or []
    return [config["opaque"]["parameters"] for config in configs if config.get("opaque", {}).get("driver") == driver]


def configured_mode(driver: str, claim: Any) -> str:
    """The driver's one opaque setting. Of several, the last wins."""
    configs = own_configs(driver, claim)
    for config in configs:
        if set(config) != {"mode"} or config["mode"] not in MODES:
            raise Refusal(f"the only setting is mode, which is one of {', '.join(MODES)}; got {config}")
    return str(configs[-1]["mode"]) if configs else MODES[0]


class Ledger:
    def __init__(self, hooks: Hooks) -> None:
        self._home, self._hooks = hooks.home, hooks
        self._lock = threading.Lock()

    def devices_of(self, uid: str) -> list[str]:
        with suppress(Refusal, KeyError):
            return [grant.device for grant in read_checkpoint(self._home)[uid].grants]
        return []

    def prepare(self, claim: Any, script: Script) -> list[Grant]:
        metadata, uid = claim["metadata"], claim["metadata"]["uid"]
        mode = configured_mode(script.name, claim)
        with self._lock:
            prepared = read_checkpoint(self._home)
            if uid not in prepared:
                held = [grant for other in prepared.values() for grant in other.grants]
                grants: list[Grant] = []
                for result in own_results(script.name, claim):
                    grants.append(_grant(result, script, held + grants))
                pods = [user["uid"] for user in claim["status"].get("reservedFor", [])]
                prepared[uid] = PreparedClaim(metadata["name"], grants, metadata["namespace"], pods)
                write_checkpoint(self._home, prepared)
            grants = prepared[uid].grants
            # Written on every call: a reboot keeps the checkpoint and loses this file.
            if grants:
                cores = sorted({core for grant in grants for core in grant.cores})
                spec = cdi.render(script.name, uid, [grant.device for grant in grants], cores, mode)
                self._hooks.cdi_spec(spec, claim)
                write_atomically(self._home.cdi_file(uid), json.dumps(spec, indent=1).encode())
            return grants

    def unprepare(self, uid: str) -> None:
        with self._lock:
            prepared = read_checkpoint(self._home)
            if prepared.pop(uid, None):
                self._home.cdi_file(uid).unlink(missing_ok=True)
                write_checkpoint(self._home, prepared)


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
