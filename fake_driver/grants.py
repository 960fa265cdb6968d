"""What a claim gets for each result of its allocation, given what other claims hold."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from fake_driver.settings import Settings
from fake_driver.shape import CPU, SLOTS, Shape
from node_common.checkpoint import Grant, Refusal
from node_common.script import Device, Script

EXTENDED_RESOURCE_CLAIM = "resource.kubernetes.io/extended-resource-claim"
_SUFFIXES = {"": 1, "m": Decimal("0.001"), "k": 1000, "Ki": 1024}


class Overlap(Refusal):
    """Another claim holds what this one was allocated."""


# By the UID of the claim.
Held = dict[str, list[Grant]]


def own_results(driver: str, claim: Any) -> list[dict[str, Any]]:
    results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
    return [result for result in results if result["driver"] == driver]


def own_config_entries(driver: str, claim: Any) -> list[dict[str, Any]]:
    entries = claim["status"]["allocation"]["devices"].get("config") or []
    return [entry for entry in entries if entry.get("opaque", {}).get("driver") == driver]


def own_configs(driver: str, claim: Any) -> list[dict[str, Any]]:
    return [entry["opaque"]["parameters"] for entry in own_config_entries(driver, claim)]


def choose(claim: Any, script: Script, shape: Shape, settings: Mapping[str, Settings], held: Held) -> list[Grant]:
    """`settings` is by request."""
    results = own_results(script.name, claim)
    if shape.plain_claims:
        _refuse_unless_plain(claim, results)
    if shape.all_or_nothing and {device.name for device in script.devices} - {result["device"] for result in results}:
        raise Refusal(f"a claim must hold all {len(script.devices)} devices")
    others = [grant for grants in held.values() for grant in grants]
    grants: list[Grant] = []
    for result in results:
        grant = _grant(result, script, others + grants)
        grant.mode, grant.tuning = settings[result["request"]].mode, settings[result["request"]].tuning()
        grant.share_id = result.get("shareID") if shape.shares else None
        grant.cdi_name = f"{grant.share_id or claim['metadata']['uid']}-{grant.device}"
        grants.append(grant)
    return grants


def _refuse_unless_plain(claim: Any, results: list[dict[str, Any]]) -> None:
    if EXTENDED_RESOURCE_CLAIM in claim["metadata"].get("annotations", {}):
        raise Refusal("extended resources are not supported")
    if any(result.get("adminAccess") or "/" in result["request"] for result in results):
        raise Refusal("admin access and prioritized lists are not supported")


def _grant(result: dict[str, Any], script: Script, held: list[Grant]) -> Grant:
    try:
        device = script.device(result["device"])
    except LookupError as error:
        raise Refusal(str(error)) from error
    grant = Grant(result["request"].partition("/")[0], result["pool"], device.name, exclusive=False)
    if result.get("adminAccess"):
        return grant
    grant.exclusive = not device.capacity
    grant.counters = [f"{device.counter_set}/{counter}" for counter in device.counters]
    for other in held:
        if other.device == device.name and other.exclusive and grant.exclusive:
            raise Overlap(f"{device.name} is already prepared for another claim")
        if other.device != device.name and set(other.counters) & set(grant.counters):
            raise Overlap(f"{device.name} overlaps {other.device}, which is already prepared for another claim")
    grant.cores, grant.slots = _pick_cores(result, device, script, held), _pick_slots(result, device, held)
    return grant


def _pick_cores(result: dict[str, Any], device: Device, script: Script, held: list[Grant]) -> list[int]:
    if not device.cores:
        return []
    wanted = _consumed(result, CPU, len(device.cores))
    if script.double_book_cpus:
        return sorted({core for any_device in script.devices for core in any_device.cores})[:wanted]
    return _first_free("cores", wanted, device.cores, {core for grant in held for core in grant.cores})


def _pick_slots(result: dict[str, Any], device: Device, held: list[Grant]) -> list[int]:
    if SLOTS not in device.capacity:
        return []
    slots = list(range(_whole(device.capacity[SLOTS])))
    taken = {slot for grant in held if grant.device == device.name for slot in grant.slots}
    return _first_free(SLOTS, _consumed(result, SLOTS, len(slots)), slots, taken)


def _first_free(what: str, wanted: int, every: list[int], taken: set[int]) -> list[int]:
    free = [one for one in every if one not in taken]
    if len(free) < wanted:
        raise Overlap(f"{wanted} {what} are wanted and {len(free)} are free")
    return free[:wanted]


def _consumed(result: dict[str, Any], capacity: str, everything: int) -> int:
    portion = result.get("consumedCapacity", {}).get(capacity)
    return _whole(portion) if portion else everything


def _whole(quantity: str) -> int:
    parts = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?(?:e-?[0-9]{1,2})?)(m|k|Ki|)", quantity)
    if not parts:
        raise Refusal(f"{quantity} is not an amount that a device can give")
    return math.ceil(Decimal(parts[1]) * Decimal(str(_SUFFIXES[parts[2]])))
