"""Groups a driver's devices by what they are, as far as their ResourceSlices say."""

import re
from collections.abc import Iterable, Mapping
from enum import IntEnum

from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.kube.kinds import Object

MOST_GROUPS = 6
_MOST_NAMED = 3
# The last word of an attribute's name, if its value says what the device is rather than which one.
_TYPE_LIKE = re.compile(r"(^|_)(type|kind|class|model|product|product_name|profile|family|architecture)$")
_IDENTITY_LIKE = re.compile(r"(^|_)(id|uid|uuid|serial|index|minor|name|pci_address)$")

# What the devices of one group have in common, sorted.
Traits = tuple[str, ...]


class Detail(IntEnum):
    NAMES = 0
    TYPES = 1
    AMOUNTS = 2


def traits_of(device: Object, detail: Detail) -> Traits:
    attributes, capacity = device.get("attributes") or {}, device.get("capacity") or {}
    traits = [f"has {name}" for name in (*attributes, *capacity)]
    fields = ("allowMultipleAllocations", "consumesCounters", "bindingConditions")
    traits += [f"has {field}" for field in fields if device.get(field)]
    if detail >= Detail.TYPES:
        typed = {name: value for name, value in attributes.items() if "bool" in value or is_type_like(name)}
        traits += [f"{name}={_text(value)}" for name, value in typed.items()]
    if detail >= Detail.AMOUNTS:
        traits += [f"{name}={entry['value']}" for name, entry in capacity.items()]
        # Not by name: partitions of one size differ in which counters they take.
        uses = device.get("consumesCounters") or []
        amounts = sorted(one["value"] for use in uses for one in (use.get("counters") or {}).values())
        traits += [f"counters={'+'.join(amounts)}"] * bool(amounts)
    return tuple(sorted(traits))


def names_in(traits: Iterable[str]) -> frozenset[str]:
    """Those that hold no value."""
    return frozenset(trait for trait in traits if "=" not in trait)


def grouped(devices: Mapping[DeviceId, Object], detail: Detail) -> dict[Traits, list[DeviceId]]:
    """In an order that does not depend on that of the devices."""
    groups: dict[Traits, list[DeviceId]] = {}
    for name, device in sorted(devices.items()):
        groups.setdefault(traits_of(device, detail), []).append(name)
    return dict(sorted(groups.items()))


def fitting_detail(devices: Mapping[DeviceId, Object]) -> Detail:
    """The finest that gives few enough groups. Where each device has a size of its own, sizes make no kinds."""
    finest_first = sorted(Detail, reverse=True)
    return next((detail for detail in finest_first if len(grouped(devices, detail)) <= MOST_GROUPS), Detail.NAMES)


def in_words(traits: Traits, groups: list[Traits]) -> str:
    """What sets the group apart from the others. Empty if there are none."""
    own = [trait for trait in traits if not all(trait in other for other in groups)]
    own.sort(key=lambda trait: trait.startswith("has "))
    names = {trait.partition("=")[0] for trait in own if "=" in trait}
    own = [trait for trait in own if trait.removeprefix("has ") not in names]
    lacking = sorted({one for other in groups for one in other if one.startswith("has ") and one not in traits})
    words = [*own, *(f"no {trait.removeprefix('has ')}" for trait in lacking)]
    for count in range(_MOST_NAMED, len(words)):
        if not any(_fits(words[:count], other) for other in groups if other != traits):
            return ", ".join(words[:count])
    return ", ".join(words)


def _fits(words: list[str], traits: Traits) -> bool:
    return all(f"has {word[3:]}" not in traits if word.startswith("no ") else word in traits for word in words)


def is_type_like(attribute: str) -> bool:
    return bool(_TYPE_LIKE.search(_in_snake_case(attribute)))


def is_identity_like(attribute: str) -> bool:
    return bool(_IDENTITY_LIKE.search(_in_snake_case(attribute)))


def _in_snake_case(attribute: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", attribute.rpartition("/")[2]).lower()


def _text(value: Object) -> str:
    (content,) = value.values()
    return str(content).lower() if isinstance(content, bool) else str(content)
