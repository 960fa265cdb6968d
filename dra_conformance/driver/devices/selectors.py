"""CEL expressions that choose certain devices. CEL sees attributes and capacity, and never a device's name."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.traits import is_identity_like, is_type_like
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.quantity import parse_quantity

# The API server's limit is 10 KiB.
_LONGEST = 10_000


class Fact(NamedTuple):
    """Something that CEL can ask of a device."""

    # "attributes" or "capacity".
    part: str
    name: str
    # Only whether the device has it.
    is_presence: bool

    @property
    def is_lasting(self) -> bool:
        """Whether it says what the device is, or which one."""
        return self.is_presence or self.part == "capacity" or is_type_like(self.name) or is_identity_like(self.name)

    def of(self, device: Object) -> str | bool:
        """A CEL literal, or whether it is there."""
        entry = (device.get(self.part) or {}).get(self.name)
        if entry is None or self.is_presence:
            return entry is not None
        if self.part == "capacity":
            return json.dumps(f"{parse_quantity(entry['value']).normalize():f}")
        plain = [entry[kind] for kind in ("string", "int", "bool") if kind in entry]
        return json.dumps(plain[0], ensure_ascii=False) if plain else True

    def test(self, driver: str, values: Collection[str | bool]) -> str:
        domain, _, name = self.name.rpartition("/")
        holder = f"device.{self.part}[{json.dumps(domain or driver)}]"
        is_there, value = f'"{name}" in {holder}', f'{holder}["{name}"]'
        literals = sorted(one for one in values if isinstance(one, str))
        tests = [is_there if one else f"!({is_there})" for one in sorted(values, key=str) if isinstance(one, bool)]
        if literals and self.part == "capacity":
            tests += [f"{is_there} && {value}.compareTo(quantity({one})) == 0" for one in literals]
        elif literals:
            tests.append(f"{is_there} && {value} in [{', '.join(f'dyn({one})' for one in literals)}]")
        return " || ".join(tests)


def selector_for(
    driver: str, chosen: Sequence[DeviceId], devices: Mapping[DeviceId, Object], changing: Collection[str] = ()
) -> str:
    """It matches the chosen devices, and of the others only those that CEL cannot tell from one of them.

    If that takes too long an expression, it matches the first of the chosen. No attribute in `changing` is used.
    """
    others = [devices[name] for name in devices.keys() - set(chosen)]
    wanted = [devices[name] for name in chosen]
    facts = _telling_facts(wanted, others, changing)
    while len((expression := _expression(driver, facts, wanted)).encode()) > _LONGEST and len(wanted) > 1:
        wanted = wanted[: len(wanted) // 2]
    return expression


def look_alike(one: Object, other: Object) -> bool:
    """Whether every selector that matches one matches the other."""
    return all(one.get(part) == other.get(part) for part in ("attributes", "capacity", "allowMultipleAllocations"))


def _telling_facts(wanted: list[Object], others: list[Object], changing: Collection[str]) -> list[Fact]:
    """Few, taken one by one: each time the one that rules out most of the others, with the fewest values."""
    parts = ("attributes", "capacity")
    names = {(part, name) for one in (*wanted, *others) for part in parts for name in one.get(part) or ()}
    every = [Fact(*named, is_presence) for named in sorted(names) for is_presence in (True, False)]
    every = [fact for fact in every if fact.name not in changing]
    facts: list[Fact] = []

    def matching(more: list[Fact]) -> tuple[list[Object], int]:
        rows = {_row(facts + more, device) for device in wanted}
        return [device for device in others if _row(facts + more, device) in rows], len(rows)

    # Other attributes may change with use, as the kernel driver does that a device is bound to.
    for candidates in ([fact for fact in every if fact.is_lasting], every):
        while len(matching(candidates)[0]) < len(others):
            tried = {fact: matching([fact]) for fact in candidates if fact not in facts}
            best = min(tried, key=lambda fact: (len(tried[fact][0]), tried[fact][1]))
            if len(tried[best][0]) == len(others):
                # It takes several together to rule out another.
                best = max(tried, key=lambda fact: tried[fact][1])
            others = tried[best][0]
            facts.append(best)
    return facts


def _row(facts: list[Fact], device: Object) -> tuple[str | bool, ...]:
    return tuple(fact.of(device) for fact in facts)


def _expression(driver: str, facts: list[Fact], wanted: list[Object]) -> str:
    own = f"device.driver == {json.dumps(driver)}"
    if not facts:
        return own
    last_values: dict[tuple[str | bool, ...], set[str | bool]] = {}
    for *first, last in (_row(facts, device) for device in wanted):
        last_values.setdefault(tuple(first), set()).add(last)
    terms = [
        " && ".join(f"({fact.test(driver, values)})" for fact, values in zip(facts, [*zip(first), last], strict=True))
        for first, last in last_values.items()
    ]
    return f"{own} && ({' || '.join(terms)})"
