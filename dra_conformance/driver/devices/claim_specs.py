"""Builds the specs of claims for the driver's devices, and works out which sizes are worth trying."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from string import ascii_lowercase

import msgspec

from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.profile.model import Profile
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.quantity import format_quantity, parse_quantity

# An allocation holds no more results.
MOST_DEVICES = 32
# A capacity of up to this much is taken for a count of things, such as cores, and a larger one for bytes or bits.
_LARGEST_COUNT = 4096
_SHARES_OF_AN_AMOUNT = 8


class ClaimSize(msgspec.Struct, frozen=True):
    description: str
    # Fields of the request's `exactly`.
    fields: Object = {}


ONE_DEVICE = ClaimSize("one device")
ALL_DEVICES = ClaimSize("all devices (allocationMode: All)", {"allocationMode": "All"})
AS_IN_PROFILE = ClaimSize("the profile's claim.template")


def is_shareable(device: Object) -> bool:
    return bool(device.get("allowMultipleAllocations") and device.get("capacity"))


def smallest_share(device: Object) -> ClaimSize:
    """It names each capacity, since a claim gets all of one that it does not name."""
    return _share({name: _least(capacity) for name, capacity in device["capacity"].items()})


def whole_device(device: Object) -> ClaimSize:
    return _share({name: capacity["value"] for name, capacity in device["capacity"].items()})


def _share(amounts: dict[str, str]) -> ClaimSize:
    words = ", ".join(f"{name}: {amount}" for name, amount in amounts.items())
    return ClaimSize(f"a share of a device ({words})", {"capacity": {"requests": amounts}})


def _least(capacity: Object) -> str:
    policy, value = capacity.get("requestPolicy") or {}, parse_quantity(capacity["value"])
    allowed = policy.get("validRange") or {}
    stated = [*policy.get("validValues", []), allowed.get("min"), allowed.get("step")]
    if least := next((amount for amount in stated if amount and parse_quantity(amount)), None):
        return str(least)
    if policy.get("default") and 0 < parse_quantity(policy["default"]) < value:
        return str(policy["default"])
    return format_quantity(min(value, Decimal(1)) if value <= _LARGEST_COUNT else value // _SHARES_OF_AN_AMOUNT)


def claim_spec(
    profile: Profile, size: ClaimSize, copies: int = 1, configs: Sequence[Object] = (), selector: str | None = None
) -> Object:
    """`copies` repeats the requests. `selector` narrows them further than the profile does."""
    shape = profile.claim
    spec = copy.deepcopy(shape.template or {"devices": {"requests": [{"name": "device", "exactly": size.fields}]}})
    requests = spec["devices"]["requests"]
    for exactly in (part for request in requests for part in alternatives(request)):
        exactly.setdefault("deviceClassName", profile.device_class)
        for expression in filter(None, [shape.selector, selector]):
            exactly.setdefault("selectors", []).append({"cel": {"expression": expression}})
        if shape.tolerations:
            exactly.setdefault("tolerations", []).extend(shape.tolerations)
    requests += [one | {"name": copy_name(one["name"], number)} for number in range(1, copies) for one in requests]
    for entry in (entry for entry in spec["devices"].get("config") or [] if entry.get("requests")):
        entry["requests"] += [copy_name(name, number) for number in range(1, copies) for name in entry["requests"]]
    for parameters in configs:
        opaque = {"driver": profile.driver, "parameters": parameters}
        spec["devices"]["config"] = [*(spec["devices"].get("config") or []), {"opaque": opaque}]
    return spec


def joined(claims: Sequence[ClaimRef]) -> ClaimRef:
    """One claim for all that these hold, with each one's requests renamed. It exists only as a twin or a successor."""
    parts: dict[str, list[Object]] = {"requests": [], "constraints": [], "config": []}
    results, allocated_config = list[Object](), list[Object]()
    for number, claim in enumerate(claims):
        devices = claim.spec["devices"]
        names = [request["name"] for request in devices["requests"]]

        def scoped(entry: Object, number: int = number, names: list[str] = names) -> Object:
            return entry | {"requests": [copy_name(name, number) for name in entry.get("requests") or names]}

        parts["requests"] += [one | {"name": copy_name(one["name"], number)} for one in devices["requests"]]
        for part in ("constraints", "config"):
            parts[part] += map(scoped, devices.get(part) or [])
        results += [one | {"request": copy_name(one["request"], number)} for one in claim.results]
        allocated_config += map(scoped, claim.config)
    spec = {"devices": {name: entries for name, entries in parts.items() if entries}}
    return replace(claims[0], spec=spec, results=tuple(results), config=tuple(allocated_config))


def alternatives(request: Object) -> list[Object]:
    """The parts of a request that ask for devices."""
    return request.get("firstAvailable") or [request["exactly"]]


def copy_name(request: str, number: int) -> str:
    # Letters, since a name such as device-1 could be a device's too.
    tens, ones = divmod(number, len(ascii_lowercase))
    main, slash, subrequest = request.partition("/")
    return f"{main}-{'z' * tens}{ascii_lowercase[ones]}{slash}{subrequest}" if number else request


def as_prioritized_list(spec: Object) -> Object:
    """Each request gets another choice, which no device meets."""
    requests = []
    for request in spec["devices"]["requests"]:
        if exactly := request.get("exactly"):
            never = [{"cel": {"expression": 'device.driver == ""'}}]
            first = {"name": "unmet", "deviceClassName": exactly["deviceClassName"], "selectors": never}
            fallback = {"name": "fallback"} | {key: value for key, value in exactly.items() if key != "adminAccess"}
            # Before 1.36, a later choice for all devices gets just one, which the driver may rightly refuse.
            choices = [fallback, first] if exactly.get("allocationMode") == "All" else [first, fallback]
            request = {"name": request["name"], "firstAvailable": choices}
        requests.append(request)
    return {"devices": spec["devices"] | {"requests": requests}}


def asks_for_admin_access(profile: Profile) -> bool:
    requests = claim_spec(profile, ONE_DEVICE)["devices"]["requests"]
    return any(part.get("adminAccess") for request in requests for part in alternatives(request))
