"""A device's attributes agree with what its container gets, where both name the device."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from dra_conformance.audit.cores import parse_cpu_list
from dra_conformance.driver.devices import identifiers
from dra_conformance.driver.devices.claim_ref import ClaimRef, DeviceId
from dra_conformance.driver.devices.container_edits import CORES, DEVICE_NODE, LINK, VARIABLE, Edit, listed
from dra_conformance.driver.devices.identifiers import Identifier
from dra_conformance.kube.kinds import Object

_NUMBERS = (Identifier.INDEX, Identifier.MINOR, Identifier.CPU)
# An env var with such a word may rightly name another device, or counts something else.
_OF_SOMETHING_ELSE = {
    *("parent", "pf", "physfn", "peer", "peers", "other", "others", "neighbor", "exclude", "excluded", "reserved"),
    *("gateway", "master", "uplink", "shared", "partition", "instance", "slot", "share", "queue", "port"),
    *("numa", "socket", "node", "worker", "rank", "completion", "pod", "container", "claim", "request", "version"),
}
# What a link is called in a pod, whatever its name on the node.
_NAME_IN_A_POD = re.compile(r"(eth|net)[0-9]+")
# A shorter text may stand anywhere by chance.
_SHORTEST = 6
# That of /dev/null, which mock hardware is made of.
_MAJOR_OF_MOCKS = "1"


def disagreements(claim: ClaimRef, edits: Collection[Edit], published: Mapping[DeviceId, Object]) -> Iterator[str]:
    """The container lacks an identifier of its device, and has another in its place."""
    if any(result.get("adminAccess") for result in claim.results):
        return
    allocated = {device: published[device] for device in sorted(claim.device_names) if device in published}
    edits = [one for one in edits if one.kind != VARIABLE or not _OF_SOMETHING_ELSE & set(_words(one))]
    for (_, name), device in allocated.items():
        for attribute, (identifier, value) in identifiers.own_identifiers(device).items():
            seen = _Seen(identifier, edits, len(claim.device_names))
            # A configuration may give a link any name.
            if (
                seen.edits_with(value)
                or not seen.can_tell(value)
                or (identifier == Identifier.INTERFACE and claim.config)
            ):
                continue
            stated = f"the {attribute} of {name} is {value}"
            for other, theirs in _of_others(attribute, device, allocated.values(), published):
                if wrong := seen.edits_with(theirs):
                    yield f"{stated}, and it got that of {other}: {listed(wrong)}"
                    break
            else:
                is_whole = claim.is_exclusive and not device.get("consumesCounters") and len(allocated) == 1
                if is_whole and (wrong := seen.variables_like(value)):
                    yield f"{stated}, and it got {listed(wrong)}"


def _of_others(
    attribute: str, device: Object, allocated: Collection[Object], published: Mapping[DeviceId, Object]
) -> Iterator[tuple[str, str]]:
    """Only devices of its own sort: a partition or a virtual function may rightly show its parent."""
    mine = [identifiers.values_of(one) for one in allocated]
    own = {values.get(attribute) for values in mine}
    own.update(value for one in allocated for value in identifiers.parent_attributes(one).values())
    sort = _sort_of(device)
    for (_, name), other in published.items():
        _, value = identifiers.own_identifiers(other).get(attribute, (None, None))
        if value and value not in own and _sort_of(other) == sort:
            yield name, value


def _sort_of(device: Object) -> object:
    amounts = (one["value"] for use in device.get("consumesCounters") or [] for one in use["counters"].values())
    return identifiers.use_of(device), sorted(amounts)


class _Seen:
    """What the edits show of one sort of identifier."""

    def __init__(self, identifier: Identifier, edits: Collection[Edit], devices: int) -> None:
        self._identifier = identifier
        numbers = {edit: found for edit in edits if identifier in _NUMBERS and (found := _numbers_in(edit, identifier))}
        # A driver may number the devices anew in each container, in their nodes and in a list of the visible ones.
        local = [edit for edit in numbers if edit.kind == DEVICE_NODE or {"visible", "local"} & set(_words(edit))]
        are_renumbered = all(number < devices for edit in local for number in numbers[edit])
        self._numbers = {edit: found for edit, found in numbers.items() if not (are_renumbered and edit in local)}
        self._texts = {edit: _spelt(f"{edit.name} {edit.value}") for edit in edits if identifier not in _NUMBERS}

    def can_tell(self, own: str) -> bool:
        if self._identifier in _NUMBERS:
            return bool(self._numbers)
        return self._identifier == Identifier.INTERFACE or len(own) >= _SHORTEST

    def edits_with(self, value: str) -> list[Edit]:
        if self._identifier in _NUMBERS:
            return [edit for edit, numbers in self._numbers.items() if int(value) in numbers]
        spelt = _spelt(_core_of(value, self._identifier))
        found = [edit for edit, text in self._texts.items() if spelt in text]
        if self._identifier == Identifier.INTERFACE:
            return [] if _NAME_IN_A_POD.fullmatch(value) else [edit for edit in found if edit.kind in (LINK, VARIABLE)]
        return found

    def variables_like(self, value: str) -> list[Edit]:
        """Those that are called the device's UUID or serial, and hold one of the same form."""
        if self._identifier not in (Identifier.UUID, Identifier.SERIAL):
            return []
        named = ((edit, *identifiers.read_name(edit.name)) for edit in self._texts if edit.kind == VARIABLE)
        return [
            edit
            for edit, identifier, before in named
            if identifier == self._identifier and any(map(identifiers.means_device, before[-1:]))
            if _form(edit.value) == _form(value)
        ]


def _numbers_in(edit: Edit, identifier: Identifier) -> frozenset[int]:
    if edit.kind == DEVICE_NODE and identifier == Identifier.MINOR:
        return _minors(edit)
    if identifier == Identifier.CPU:
        is_named = edit.kind == CORES or (edit.kind == VARIABLE and "cpuset" in _words(edit))
    else:
        # Not NCCL_IB_GID_INDEX, nor the visible cores or modules, nor a virtual function's place on its card.
        words, (named, before) = _words(edit), identifiers.read_name(edit.name)
        visible = words[words.index("visible") + 1 :] if "visible" in words and identifier == Identifier.INDEX else ()
        about = before[-1:] if named == identifier else visible[:1]
        is_named = edit.kind == VARIABLE and any(
            word != "vf" and identifiers.means_device(word.removesuffix("s")) for word in about
        )
    if is_named and re.fullmatch(r"[0-9]{1,4}([,-][0-9]{1,4})*", edit.value):
        with suppress(ValueError):
            return parse_cpu_list(edit.value)
    return frozenset()


def _minors(node: Edit) -> frozenset[int]:
    """The number that its name ends in, and its own. A node that all devices have, such as nvidiactl, has none."""
    # VFIO's nodes are numbered by IOMMU group.
    if node.name.startswith("/dev/vfio/") or not (numbered := re.search(r"[0-9]{1,7}$", node.name)):
        return frozenset()
    real = re.fullmatch(r"([0-9a-f]+):([0-9a-f]+)", node.value)
    return frozenset([int(numbered[0]), *([int(real[2], 16)] if real and real[1] != _MAJOR_OF_MOCKS else [])])


def _core_of(value: str, identifier: Identifier) -> str:
    """Without what only some spellings have: the GPU- before a UUID, or the first PCI domain."""
    if identifier == Identifier.BUS_ADDRESS:
        return re.sub(r"^0+:(?=\w+:)", "", value)
    return re.sub(r"^[a-z]+-(?=[0-9a-f]{8}-)", "", value)


def _spelt(text: str) -> str:
    return f"_{re.sub(r'[^a-z0-9]+', '_', text.lower())}_"


def _form(value: str) -> str:
    return re.sub(r"[0-9a-f]", "0", value.lower())


def _words(edit: Edit) -> tuple[str, ...]:
    # A name of the claim or its pod stands in angle brackets.
    return identifiers.words_of(re.sub(r"<[a-z ]+>", " ", edit.name))
