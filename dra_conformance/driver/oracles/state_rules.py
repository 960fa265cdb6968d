"""The rules of the state oracle: which differences between two snapshots of the node are the driver's leavings."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from dra_conformance.audit.inventory import wrong_slice_counts
from dra_conformance.driver.devices.cdi import Specs
from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.footprint import Footprint, matches
from dra_conformance.failures import Cause
from dra_conformance.kube.kinds import Object
from dra_conformance.options.table import STOCK_KUBELET_ROOT
from dra_conformance.text import as_json, shown
from node_agent.faults.file_syscalls import pattern_of
from node_agent.inspect.node_files import is_log

PARTS = ("CDI specs", "files", "mounts", "links", "routing", "traced files", "hooks.inspect", "ResourceSlices")
SPECS, FILES, MOUNTS, LINKS, ROUTING, TRACED, INSPECT, SLICES = PARTS
_OF_KUBERNETES = ("/run/containerd/", "/var/lib/containerd/", "/run/netns/")
# What a process leaves when it is killed in mid-write does no harm.
_TEMPORARY = re.compile(r"/\.[^/]*$|\.(tmp|temp)[^/]*$")


@dataclass(frozen=True)
class Snapshot:
    specs: dict[str, str] = field(default_factory=dict)
    files: frozenset[str] = frozenset()
    mounts: frozenset[str] = frozenset()
    links: frozenset[str] = frozenset()
    inspect: str = ""
    devices: dict[DeviceId, Object] = field(default_factory=dict)
    # Addresses, routes and rules.
    routing: frozenset[str] = frozenset()
    link_settings: dict[str, str] = field(default_factory=dict)
    # The values of the footprint's files. None while the driver is down, as they are read through its root.
    traced: dict[str, str] | None = None
    footprint: Footprint = field(default_factory=Footprint)


@dataclass(frozen=True)
class Comparison:
    # What only this check's claims are called: their namespace, UIDs and share ids.
    marks: Collection[str]
    # Nobody else's workloads change the node.
    dedicated: bool = True
    # The driver has done the same once before, so it has made all that it makes only once.
    repeated: bool = False
    changing_attributes: Collection[str] = ()
    changing_inspect_lines: Collection[str] = ()
    # After injected faults: the names of files that are only litter. So is then any file that names no claim.
    litter: Collection[str] | None = None
    kubelet_root: str = STOCK_KUBELET_ROOT

    def differences(self, before: Snapshot, now: Snapshot) -> dict[str, list[str]]:
        """By part of the node. Both snapshots are of a time when none of the check's claims is prepared."""
        found: dict[str, Iterable[str]] = {
            SPECS: self._specs(before, now),
            FILES: self._files(before, now),
            MOUNTS: self._mounts(before, now),
            LINKS: self._links(before, now),
            ROUTING: changed_routing(before, now, of_links=now.footprint.sets_links) if self._counts_growth else (),
            TRACED: self._traced(before, now),
            INSPECT: self._inspect(before, now),
            SLICES: self._slices(before, now),
        }
        return {part: texts for part, lines in found.items() if (texts := sorted(lines))}

    def _is_marked(self, text: str) -> bool:
        return any(mark in text for mark in self.marks)

    @property
    def _counts_growth(self) -> bool:
        return self.dedicated and self.repeated

    def _specs(self, before: Snapshot, now: Snapshot) -> Iterator[str]:
        changed = {path: text for path, text in now.specs.items() if before.specs.get(path) != text}
        grew = self._counts_growth and Specs(now.specs).device_count() > Specs(before.specs).device_count()
        for path, text in changed.items():
            if self._is_marked(path + text):
                yield f"{path} still names a claim"
            elif grew and Specs({path: text}).device_count() > Specs({path: before.specs.get(path, "")}).device_count():
                yield f"{path} has gained devices"

    def _files(self, before: Snapshot, now: Snapshot) -> Iterator[str]:
        was, has = ({path for path in one.files if not is_log(path)} for one in (before, now))
        grew = self._counts_growth and len(has) > len(was) and self.litter is None
        yield from (f"{path} is left" for path in has - was if grew or self._is_lasting_file_of_a_claim(path))

    def _is_lasting_file_of_a_claim(self, path: str) -> bool:
        is_litter = _TEMPORARY.search(path) or path.rpartition("/")[2] in (self.litter or ())
        return self._is_marked(path) and not is_litter

    def _mounts(self, before: Snapshot, now: Snapshot) -> Iterator[str]:
        of_kubernetes = (f"{self.kubelet_root}/pods/", *_OF_KUBERNETES)
        for path in now.mounts - before.mounts:
            if not path.startswith(of_kubernetes) and (self._counts_growth or self._is_marked(path)):
                yield f"{path} is still mounted"

    def _links(self, before: Snapshot, now: Snapshot) -> Iterator[str]:
        if self.dedicated:
            yield from (f"{name} has not come back" for name in before.links - now.links)
        if self._counts_growth:
            yield from (f"{name} is left" for name in now.links - before.links)

    def _traced(self, before: Snapshot, now: Snapshot) -> Iterator[str]:
        if before.traced is None or now.traced is None:
            return
        grew = len(now.traced) > len(before.traced) and self.litter is None
        for path in now.traced.keys() - before.traced.keys():
            counts = self._counts_growth and (now.footprint.is_undone(path) or grew)
            if counts or self._is_lasting_file_of_a_claim(path):
                yield f"{path} is left"
        if self._counts_growth:
            yield from changed_values(before, now, now.footprint)

    def _inspect(self, before: Snapshot, now: Snapshot) -> Iterator[str]:
        was, has = (
            [_form(line) if _form(line) in self.changing_inspect_lines else line for line in one.inspect.splitlines()]
            for one in (before, now)
        )
        if was != has:
            yield f"it printed {as_json(before.inspect[-1000:])} before, and now {as_json(now.inspect[-1000:])}"

    def _slices(self, before: Snapshot, now: Snapshot) -> Iterator[str]:
        yield from (f"{name} is no longer published" for _, name in before.devices.keys() - now.devices.keys())
        if not self._counts_growth:
            return
        yield from (f"{name} is new" for _, name in now.devices.keys() - before.devices.keys())
        for device in before.devices.keys() & now.devices.keys():
            was, has = (lasting_facts(one.devices[device], self.changing_attributes) for one in (before, now))
            # A taint that has gone was the driver's start-up, or the device's recovery.
            changed = [name for name in was | has if was.get(name) != has.get(name) and not _is_lifted(name, has)]
            yield from (
                f"{name} of {device[1]} was {shown(was.get(name))}, and is {shown(has.get(name))}" for name in changed
            )


def changed_routing(before: Snapshot, now: Snapshot, *, of_links: bool) -> Iterator[str]:
    for name, was in before.link_settings.items() if of_links else ():
        if (has := now.link_settings.get(name, was)) != was:
            yield f"link {name} was {as_json(was)}, and is {as_json(has)}"
    yield from (f"{entry} is left" for entry in now.routing - before.routing)
    yield from (f"{entry} has not come back" for entry in before.routing - now.routing)


def changed_values(before: Snapshot, now: Snapshot, footprint: Footprint) -> Iterator[str]:
    was, has = before.traced or {}, now.traced or {}
    for path in was.keys() & has.keys():
        if _is_another_value(was[path], has[path]) and footprint.is_undone(path):
            yield f"{path} was {as_json(was[path])}, and is {as_json(has[path])}"
    # A device that is bound to no kernel driver has no such link.
    for path in was.keys() - has.keys() if now.traced is not None else ():
        if path.endswith("/driver") and footprint.is_undone(path):
            yield f"{path} was {as_json(was[path])}, and is gone"


def _is_another_value(was: str, has: str) -> bool:
    """A fake tree keeps the last command that was written, with the claim or the device that it named."""
    are_numbers = re.fullmatch(r"(?:-?(?:0x)?[0-9a-f]{1,16}(?:[\s,]+|$))*", f"{was} {has}".strip())
    return was != has and bool(are_numbers or pattern_of(was) != pattern_of(has))


def changing_files(first: Snapshot, second: Snapshot) -> frozenset[str]:
    """The patterns of the traced files whose value differs after two clean runs."""
    was, has = first.traced or {}, second.traced or {}
    differing = [path for path in was.keys() & has.keys() if was[path] != has[path]]
    return frozenset(one for one in second.footprint.undone if any(matches(path, [one]) for path in differing))


def _is_lifted(name: str, facts: Object) -> bool:
    return name.startswith("taint ") and name not in facts


def lasting_facts(device: Object, changing_attributes: Collection[str]) -> Object:
    """All that a slice says of a device, less what changes by itself."""
    facts = {name: value for name, value in device.items() if name not in ("attributes", "taints")}
    attributes = (device.get("attributes") or {}).items()
    facts |= {f"attribute {name}": value for name, value in attributes if name not in changing_attributes}
    return facts | {f"taint {taint['key']}": taint["effect"] for taint in device.get("taints", [])}


def listing(slices: list[Object], changing: Collection[str]) -> list[list[tuple[str, Object]]]:
    """Each slice's devices in their order, which is the order in which the scheduler tries them."""
    found = [
        [(f"{spec['pool']['name']}/{one['name']}", lasting_facts(one, changing)) for one in spec.get("devices") or []]
        for spec in (one["spec"] for one in slices)
    ]
    return sorted(found, key=lambda devices: [name for name, _ in devices])


def listing_difference(was: list[list[tuple[str, Object]]], now: list[list[tuple[str, Object]]]) -> str | None:
    before, after = ({name: facts for devices in one for name, facts in devices} for one in (was, now))
    if changed := sorted(name for name in before | after if before.get(name) != after.get(name)):
        old, new = (shown(one.get(changed[0], "absent")) for one in (before, after))
        return f"{changed[0]} was {old}, and is {new}"
    first, second = ([[name for name, _ in devices] for devices in one] for one in (was, now))
    moved = next(((one, other) for one, other in zip_longest(first, second, fillvalue=()) if one != other), None)
    return moved and f"the order of the devices was {_some(moved[0])}, and is {_some(moved[1])}"


def inventory_difference(was: list[Object], now: list[Object], changing: Collection[str]) -> str | None:
    """As `listing_difference`, in whichever slices and order the devices are."""
    before, after = ([entry for devices in listing(one, changing) for entry in devices] for one in (was, now))
    first, second = (Counter(name for name, _ in one) for one in (before, after))
    if twice := sorted(name for name in second if second[name] > max(first[name], 1)):
        return f"{twice[0]} is listed {second[twice[0]]} times"
    if missing := sorted(first.keys() - second.keys()):
        return f"{len(missing)} of {len(first)} devices are missing: {_some(missing)}"
    in_order = ([sorted(dict(one).items())] for one in (before, after))
    return listing_difference(*in_order) or next(iter(wrong_slice_counts(now)), None)


def changing_attributes(first: Snapshot, second: Snapshot) -> frozenset[str]:
    """Those whose value differs after two clean runs."""
    pairs = (
        [one.devices[device].get("attributes") or {} for one in (first, second)]
        for device in first.devices.keys() & second.devices.keys()
    )
    return frozenset(name for was, has in pairs for name in was.keys() & has.keys() if was[name] != has[name])


def changing_lines(first: str, second: str) -> frozenset[str]:
    """The forms of the lines whose numbers differ between two looks at an idle node, as a clock's do."""
    return frozenset(map(_form, set(first.splitlines()) ^ set(second.splitlines())))


def _form(line: str) -> str:
    return re.sub(r"[0-9]+", "0", line)


def cause_of(differences: Collection[str]) -> Cause:
    """Of the parts that differ."""
    alone = {SPECS: Cause.CDI_SPEC_LEFT, FILES: Cause.FILE_LEFT, MOUNTS: Cause.MOUNT_LEFT}
    return next((cause for part, cause in alone.items() if set(differences) == {part}), Cause.STATE_LEFT)


def in_words(differences: dict[str, list[str]]) -> str:
    return "".join(f"\n  {part}: {_some(lines)}" for part, lines in differences.items())


def _some(lines: Iterable[str], most: int = 8) -> str:
    every = list(lines)
    return "; ".join(every[:most]) + (f"; and {len(every) - most} more" if len(every) > most else "")
