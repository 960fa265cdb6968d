"""A sign is one thing by which a device shows: in its CDI edits, or inside a container."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

VARIABLE, DEVICE_NODE, MOUNT, LINK, CORES, OTHER_EDIT = "variable", "device node", "mount", "link", "cores", "edit"
# An image may set these by itself.
ORDINARY_VARIABLES = ("PATH", "HOME", "LD_LIBRARY_PATH")
# Enough of a UID to tell it by. Drivers cut one short to fit it into the name of a link or a file.
_SHORT_UID = 8


class Sign(NamedTuple):
    kind: str
    name: str
    value: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind} {self.name}".strip()

    def __str__(self) -> str:
        if self.kind == VARIABLE:
            return f"{self.key}={self.value}"
        return f"{self.key} ({self.value})" if self.value else self.key


Signs = frozenset[Sign]


def listed(signs: Iterable[Sign]) -> str:
    return "; ".join(sorted(str(sign)[:200] for sign in signs)) or "nothing"


def kinds_of(signs: Iterable[Sign]) -> frozenset[str]:
    return frozenset(sign.kind for sign in signs)


def anonymous(signs: Iterable[Sign], names: Mapping[str, str]) -> Signs:
    """With each name of a claim or a pod replaced by what it stands for, so that the signs of two claims compare."""
    spellings = dict(names) | {name[:_SHORT_UID]: role for name, role in names.items() if role.endswith("uid")}
    patterns = [
        (re.compile("[-_.]?".join(map(re.escape, re.split(r"[-_.]", name))) + _end_of(role), re.IGNORECASE), role)
        for name, role in sorted(spellings.items(), key=lambda item: -len(item[0]))
    ]

    def replaced(text: str) -> str:
        for pattern, role in patterns:
            text = pattern.sub(f"<{role}>", text)
        return text

    return frozenset(Sign(sign.kind, replaced(sign.name), replaced(sign.value)) for sign in signs)


def _end_of(role: str) -> str:
    return "" if role.endswith("uid") else "(?![0-9])"


def masked(signs: Iterable[Sign], mask: Collection[str]) -> Signs:
    """A kind in the mask hides its signs, and a key in it hides that sign's value."""
    return frozenset(sign._replace(value="") if sign.key in mask else sign for sign in signs if sign.kind not in mask)


def devices_named(signs: Iterable[Sign], devices: Iterable[str]) -> set[str]:
    """Those of the devices whose name stands in a sign as a word of its own, in any case and with any punctuation."""
    text = " ".join(_words(part) for sign in signs for part in (sign.name, sign.value))
    return {name for name in devices if len(name) > 2 and not name.isdigit() and _words(name) in text}


def _words(text: str) -> str:
    return f"_{re.sub(r'[^a-z0-9]+', '_', text.lower())}_"


def is_numbered(sign: Sign) -> bool:
    """Whether it holds a number, as the index, address or core of one device does."""
    text = sign.name if sign.kind in (DEVICE_NODE, MOUNT) else sign.name + sign.value
    return sign.kind != OTHER_EDIT and any(map(str.isdigit, text))
