"""Devices that do not overlap share no UUID, serial or bus address."""

from collections import defaultdict
from itertools import combinations, islice
from typing import NamedTuple

from dra_conformance.driver.devices import identifiers
from dra_conformance.driver.devices.identifiers import Identifier
from dra_conformance.kube.kinds import Object

_UNIQUE = (Identifier.UUID, Identifier.SERIAL, Identifier.BUS_ADDRESS)
# A device that is called so, or numbered by such an attribute, is one of several that a card has.
_OF_A_PART = {
    *("partition", "part", "slice", "share", "replica", "instance", "tile", "mig", "vgpu", "mdev"),
    *("vf", "function", "port", "queue", "channel", "core"),
}
# It is enough to hold the first of a great many against each of the others.
_MOST_PAIRS = 5000


class _Device(NamedTuple):
    name: str
    # None if several nodes can use it.
    node: str | None
    counter_sets: set[tuple[str, str]]
    values: dict[str, str]
    own: dict[Identifier, str]
    parents: dict[str, str]
    use: object


def shared_identifiers(slices: list[Object]) -> list[str]:
    holders: dict[tuple[str, Identifier, str, str | None], list[_Device]] = defaultdict(list)
    for spec in (found["spec"] for found in slices):
        for listing in spec.get("devices") or []:
            device = _read(listing, spec)
            for attribute, (identifier, value) in identifiers.own_identifiers(listing).items():
                # A bus address means something only on one machine.
                place = device.node if identifier == Identifier.BUS_ADDRESS else "anywhere"
                if identifier in _UNIQUE and place:
                    holders[attribute, identifier, value, place].append(device)
    problems = []
    for (attribute, identifier, value, _), devices in holders.items():
        pairs = islice(combinations(devices, 2), _MOST_PAIRS)
        if pair := next((pair for pair in pairs if not _may_share(identifier, value, *pair)), None):
            problems.append(f"{pair[0].name} and {pair[1].name} do not overlap, and both have the {attribute} {value}")
    return problems


def _read(listing: Object, spec: Object) -> _Device:
    return _Device(
        listing["name"],
        listing.get("nodeName") or spec.get("nodeName"),
        {(spec["pool"]["name"], use["counterSet"]) for use in listing.get("consumesCounters") or []},
        identifiers.values_of(listing),
        dict(identifiers.own_identifiers(listing).values()),
        identifiers.parent_attributes(listing),
        identifiers.use_of(listing),
    )


def _may_share(identifier: Identifier, value: str, one: _Device, other: _Device) -> bool:
    # A device that is listed twice breaks another rule.
    if one.name == other.name or one.counter_sets & other.counter_sets:
        return True
    if any(one.parents[name] != other.parents[name] for name in one.parents.keys() & other.parents.keys()):
        return False
    if one.parents or other.parents:
        # Where the parent's is stated beside it, a value is the device's own unless the two are the same.
        parents = (one.parents | other.parents).items()
        stated = [of_parent for name, of_parent in parents if identifiers.read_name(name)[0] == identifier]
        # Each virtual function has a bus address of its own, whatever else is said of its card.
        are_functions = any({"pf", "physfn"} & set(identifiers.own_words(name)) for name, _ in parents)
        return value in stated or not (stated or (are_functions and identifier == Identifier.BUS_ADDRESS))
    addresses = {device.own.get(Identifier.BUS_ADDRESS) for device in (one, other)}
    if identifier != Identifier.BUS_ADDRESS and len(addresses) == 2 and None not in addresses:
        # A card's ports are functions of one slot, and its virtual functions may be anywhere.
        return len({str(address)[:-1] for address in addresses}) == 1 or _are_parts(one, other)
    if one.counter_sets and other.counter_sets and one.use == other.use:
        return identifier != Identifier.UUID and _are_ports(one, other)
    return one.use != other.use or _are_parts(one, other) or (identifier != Identifier.UUID and _are_ports(one, other))


def _are_parts(one: _Device, other: _Device) -> bool:
    """Of one card, or one a part of the other."""
    differing = [name for name in one.values | other.values if one.values.get(name) != other.values.get(name)]
    kinds = [value for name, value in one.values.items() if identifiers.own_words(name)[-1:] == ("type",)]
    words = {word for text in (one.name, other.name, *kinds, *differing) for word in identifiers.own_words(text)}
    shorter, longer = sorted((one.name, other.name), key=len)
    return bool(words & _OF_A_PART) or longer.startswith(f"{shorter}-")


def _are_ports(one: _Device, other: _Device) -> bool:
    return any(one.own.get(kind) != other.own.get(kind) for kind in (Identifier.INTERFACE, Identifier.MAC))
