"""What a driver adds to a container, in CDI's word. An edit is read from a CDI spec, or seen inside the container."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

VARIABLE, DEVICE_NODE, MOUNT, LINK, CORES, OTHER_EDIT = "env var", "device node", "mount", "link", "cores", "other edit"
# An image may set these by itself.
ORDINARY_VARIABLES = ("PATH", "HOME", "LD_LIBRARY_PATH")
# Enough of a UID to tell it by. Drivers cut one short to fit it into the name of a link or a file.
_SHORT_UID = 8


class Edit(NamedTuple):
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


Edits = frozenset[Edit]


def listed(edits: Iterable[Edit]) -> str:
    return "; ".join(sorted(str(edit)[:200] for edit in edits)) or "nothing"


def kinds_of(edits: Iterable[Edit]) -> frozenset[str]:
    return frozenset(edit.kind for edit in edits)


def anonymous(edits: Iterable[Edit], names: Mapping[str, str]) -> Edits:
    """With each name of a claim or a pod replaced by what it stands for, so that the edits of two claims compare."""
    spellings = dict(names) | {name[:_SHORT_UID]: role for name, role in names.items() if role.endswith("uid")}
    patterns = [
        (re.compile("[-_.]?".join(map(re.escape, re.split(r"[-_.]", name))) + _end_of(role), re.IGNORECASE), role)
        for name, role in sorted(spellings.items(), key=lambda item: -len(item[0]))
    ]

    def replaced(text: str) -> str:
        for pattern, role in patterns:
            text = pattern.sub(f"<{role}>", text)
        return text

    return frozenset(Edit(edit.kind, replaced(edit.name), replaced(edit.value)) for edit in edits)


def _end_of(role: str) -> str:
    return "" if role.endswith("uid") else "(?![0-9])"


def masked(edits: Iterable[Edit], mask: Collection[str]) -> Edits:
    """A kind in the mask hides its edits, and a key in it hides that edit's value."""
    return frozenset(edit._replace(value="") if edit.key in mask else edit for edit in edits if edit.kind not in mask)


def devices_named(edits: Iterable[Edit], devices: Iterable[str]) -> set[str]:
    """Those of the devices whose name stands in an edit as a word of its own, in any case and with any punctuation."""
    text = " ".join(_words(part) for edit in edits for part in (edit.name, edit.value))
    return {name for name in devices if len(name) > 2 and not name.isdigit() and _words(name) in text}


def _words(text: str) -> str:
    return f"_{re.sub(r'[^a-z0-9]+', '_', text.lower())}_"


def is_numbered(edit: Edit) -> bool:
    """Whether it holds a number, as the index, address or core of one device does."""
    text = edit.name if edit.kind in (DEVICE_NODE, MOUNT) else edit.name + edit.value
    return edit.kind != OTHER_EDIT and any(map(str.isdigit, text))
