"""Which attributes and env vars identify a device. Kubernetes names only pciBusID, so this goes by their words."""

import re
from enum import StrEnum
from functools import lru_cache

from dra_conformance.kube.kinds import Object


class Identifier(StrEnum):
    UUID = "UUID"
    SERIAL = "serial"
    BUS_ADDRESS = "bus address"
    MAC = "MAC address"
    INTERFACE = "interface name"
    INDEX = "index"
    MINOR = "minor number"
    CPU = "CPU id"


# How a name ends, with its words joined by a space.
_ENDINGS = {
    Identifier.UUID: r"(uuid|guid|uid)s?|unique ?id",
    Identifier.SERIAL: r"serial( ?(number|num|no))?s?",
    Identifier.BUS_ADDRESS: r"(pcie? ?)?(bus ?(id|addr|address)|bdf)|pcie? ?(addr|address)",
    Identifier.MAC: r"mac( ?(addr|address))?|(hardware|hw) ?(addr|address)",
    Identifier.INTERFACE: r"(if|interface|netdev) ?name|netdev",
    Identifier.INDEX: r"index|idx|indexes|indices",
    Identifier.MINOR: r"minor( ?number)?s?",
    Identifier.CPU: r"cpu ?id|cpu",
}
_DEVICE = re.compile(r"dev|device|[gtnxd]pu|fpga|nic|accel|accelerator|chip|mig|vf")
_PARENT = re.compile(r"parent|pf|physfn")
_UNKNOWN = re.compile(
    r"n/?a|none|null|nil|unknown|unset|undefined|unavailable|unsupported|not .*|default string|to be filled.*|-1"
    r"|([g-z][a-z]*[-_])?[0x\W_]*|[fx\W_]*|0xf+"
)


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """Of camelCase, snake_case or a path, in lower case. Numbers are left out."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name.replace("PCIe", "Pcie"))
    return tuple(re.findall(r"[a-z]+", spaced.lower()))


@lru_cache(maxsize=4096)
def read_name(name: str) -> tuple[Identifier | None, tuple[str, ...]]:
    """What the name ends in, and the words before that."""
    text = " ".join(words_of(name.rpartition("/")[2]))
    for identifier, ending in _ENDINGS.items():
        if found := re.search(rf"\b({ending})$", text):
            return identifier, tuple(text[: found.start()].split())
    return None, ()


def means_device(word: str) -> bool:
    return bool(_DEVICE.fullmatch(word))


def values_of(device: Object) -> dict[str, str]:
    """Its attributes that have one value, as text in lower case."""
    attributes = (device.get("attributes") or {}).items()
    single = ("string", "int", "bool", "version")
    return {name: str(value[kind]).strip().lower() for name, value in attributes for kind in single if kind in value}


def own_identifiers(device: Object) -> dict[str, tuple[Identifier, str]]:
    """By attribute. One with a further word, as in parentUUID or boardSerial, is about something else."""
    found = {}
    for name, value in values_of(device).items():
        identifier, before = read_name(name)
        if identifier and all(map(means_device, before)) and not _is_placeholder(identifier, value):
            found[name] = identifier, value
    return found


def parent_attributes(device: Object) -> dict[str, str]:
    """Those that say what it is a part of."""
    values = values_of(device).items()
    return {name: value for name, value in values if value and any(map(_PARENT.fullmatch, own_words(name)))}


def own_words(attribute: str) -> tuple[str, ...]:
    """Without those of its domain."""
    return words_of(attribute.rpartition("/")[2])


def use_of(device: Object) -> object:
    """It differs between a GPU and its partition, or the same GPU as a VFIO device."""
    uses = {"type", "kind", "mode", "driver", "usage", "profile"}
    stated = {name: value for name, value in values_of(device).items() if uses & set(own_words(name)[-1:])}
    return sorted(device.get("attributes") or ()), stated


def _is_placeholder(identifier: Identifier, value: str) -> bool:
    if identifier in (Identifier.INDEX, Identifier.MINOR, Identifier.CPU):
        return not value.isdecimal()
    return bool(_UNKNOWN.fullmatch(value))
