"""Reads the node's CDI specs: whether an id resolves, and what it should put into a container."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from packaging.version import Version

from dra_conformance.driver.devices.container_edits import DEVICE_NODE, MOUNT, OTHER_EDIT, VARIABLE, Edit, Edits
from dra_conformance.kube import go_yaml
from dra_conformance.text import as_json, shown

_NAME = r"[A-Za-z]([\w.-]*[A-Za-z0-9])?"
_ID = re.compile(rf"{_NAME}/{_NAME}=[A-Za-z0-9]([\w.:-]*[A-Za-z0-9])?", re.ASCII)
# Every container has these, so they say nothing about a device.
_ALWAYS_THERE = {
    *(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "shm", "pts", "mqueue")),
    *("/dev", "/proc", "/sys", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"),
}
# The edits that have a path in the container: their kind, their list, and the field with that path.
_PLACED = ((DEVICE_NODE, "deviceNodes", "path"), (MOUNT, "mounts", "containerPath"))

_NEWEST_KNOWN = (1, 1, 0)
_VERSIONS = {*((0, minor, 0) for minor in range(3, 9)), (1, 0, 0), _NEWEST_KNOWN}
# In lower case, since the runtime matches the names of fields in any case.
_FIELDS = {
    "spec": "cdiversion kind annotations devices containeredits",
    "device": "name annotations containeredits",
    "edits": "env devicenodes netdevices hooks mounts intelrdt additionalgids",
    "devicenodes": "path hostpath type major minor filemode permissions uid gid",
    "mounts": "hostpath containerpath options type",
    "hooks": "hookname path args env timeout",
    "netdevices": "hostinterfacename name",
}
# The pattern that a field's value must have. A field that is absent counts as empty.
_FORMS = {
    "devicenodes": {"path": ".+", "type": "[bcup]?", "permissions": "[rwm]*|none"},
    "mounts": {"hostpath": ".+", "containerpath": ".+"},
    "hooks": {"hookname": "prestart|createRuntime|createContainer|startContainer|poststart|poststop", "path": ".+"},
    "netdevices": {"hostinterfacename": ".+", "name": ".+"},
}


class Specs:
    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` holds each spec file's content, by path."""
        self.texts = texts
        self._parsed = {path: _parse(text) for path, text in texts.items()}

    def problem_with(self, cdi_id: str) -> str | None:
        if not _ID.fullmatch(cdi_id):
            return f"{as_json(cdi_id)} is not of the form vendor/class=name"
        files = self.files_defining(cdi_id)
        if not files:
            return f"{cdi_id} is in none of the spec files: {shown(list(self.texts))}"
        return None if self._resolved(cdi_id) else f"{cdi_id} is defined more than once, in {shown(files)}"

    def rejections(self, cdi_id: str) -> list[str]:
        """Why a runtime would not load the spec that defines the id. One bad device spoils the whole file."""
        files = sorted(self.files_defining(cdi_id))[-1:]
        return [f"{path}: {fault}" for path in files for fault in _faults(self._parsed[path])]

    def files_defining(self, cdi_id: str) -> list[str]:
        return [path for path, _, _ in self._definitions(cdi_id)]

    def published_version(self, path: str) -> Version | None:
        """The spec's cdiVersion, if the CDI project has released such a version."""
        version = _stated_version(_fields(self._parsed[path]))
        return Version(".".join(map(str, version))) if version in _VERSIONS else None

    def device_count(self) -> int:
        return sum(len(_listed(spec, "devices")) for spec in self._parsed.values())

    def edits(self, cdi_ids: Iterable[str]) -> Edits:
        edits: set[Edit] = set()
        for cdi_id in cdi_ids:
            for holder in self._resolved(cdi_id):
                edits.update(_each_of(holder.get("containerEdits")))
        return frozenset(edits)

    def options(self, cdi_ids: Iterable[str]) -> Edits:
        """What `edits` leaves out of each device node and mount, such as whether it can be written."""
        return frozenset(
            Edit(kind, f"{entry.get(key)} {name}", json.dumps(value))
            for cdi_id in cdi_ids
            for holder in self._resolved(cdi_id)
            for kind, field, key in _PLACED
            for entry in _listed(holder.get("containerEdits"), field)
            for name, value in _fields(entry).items()
            if name not in (key.lower(), "hostpath")
        )

    def _resolved(self, cdi_id: str) -> tuple[Any, ...]:
        """The spec and the device that the runtime takes. It lets /run/cdi override /etc/cdi, and gives up on a tie."""
        found = [(path.rpartition("/")[0], (spec, device)) for path, spec, device in self._definitions(cdi_id)]
        last = max((folder for folder, _ in found), default=None)
        winners = [holders for folder, holders in found if folder == last]
        return winners[0] if len(winners) == 1 else ()

    def _definitions(self, cdi_id: str) -> Iterator[tuple[str, Any, Any]]:
        kind, _, name = cdi_id.partition("=")
        for path, spec in self._parsed.items():
            for device in _listed(spec, "devices"):
                if spec.get("kind") == kind and isinstance(device, dict) and str(device.get("name")) == name:
                    yield path, spec, device


@lru_cache(maxsize=256)
def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        try:
            # Every scalar stays text, as it does for the runtime.
            return next(go_yaml.documents(text.encode(), lambda _: True, strict=False), go_yaml.Document()).content
        except go_yaml.Mistake:
            return None


def _listed(holder: Any, key: str) -> list[Any]:
    found = holder.get(key) if isinstance(holder, dict) else None
    return found if isinstance(found, list) else []


def _each_of(edits: Any) -> Iterator[Edit]:
    for variable in _listed(edits, "env"):
        yield Edit(VARIABLE, *str(variable).partition("=")[::2])
    for kind, field, key in _PLACED:
        for entry in _listed(edits, field):
            path = str(entry.get(key) or "").rstrip("/") if isinstance(entry, dict) else ""
            if path and path not in _ALWAYS_THERE:
                numbers = f"{entry['major']}:{entry.get('minor', 0)}" if entry.get("major") else ""
                yield Edit(kind, path, str(entry.get("hostPath") or numbers))
    for field, content in edits.items() if isinstance(edits, dict) else ():
        if content and field not in ("env", "deviceNodes", "mounts"):
            yield Edit(OTHER_EDIT, str(field), json.dumps(content, sort_keys=True))


def _fields(holder: Any) -> dict[str, Any]:
    """Those that are set, by their names in lower case."""
    found = holder.items() if isinstance(holder, dict) else ()
    return {str(name).lower(): value for name, value in found if value not in (None, "", "null", [], {})}


def _stated_version(spec: dict[str, Any]) -> tuple[int, ...]:
    numbers = re.fullmatch(r"v?([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})", str(spec.get("cdiversion", "")))
    return tuple(map(int, numbers.groups())) if numbers else ()


def _faults(parsed: Any) -> Iterator[str]:
    spec = _fields(parsed)
    stated = str(spec.get("cdiversion", ""))
    version = _stated_version(spec)
    if version > _NEWEST_KNOWN:
        # Its rules are not known here, and to be new is no fault.
        return
    devices = list(map(_fields, _listed(spec, "devices")))
    all_edits = [_fields(holder.get("containeredits")) for holder in (spec, *devices)]
    if version not in _VERSIONS:
        yield f"cdiVersion {as_json(stated)} is no version that a runtime loads"
    elif version < (needed := _version_needed(spec, devices, all_edits)):
        yield f"cdiVersion is {stated}, and what the spec uses needs {'.'.join(map(str, needed))}"
    yield from _unknown_fields("spec", spec)
    names = [str(device.get("name", "")) for device in devices]
    for name, device in zip(names, devices, strict=True):
        yield from _unknown_fields("device", device)
        if not _ID.fullmatch(f"a/a={name}"):
            yield f"{as_json(name)} is no valid name for a device"
        if names.count(name) > 1:
            yield f"the device {name} is defined more than once"
        if not _fields(device.get("containeredits")):
            yield f"the device {name} has no containerEdits"
    for edits in all_edits:
        yield from _faults_of_edits(edits)


def _faults_of_edits(edits: dict[str, Any]) -> Iterator[str]:
    yield from _unknown_fields("edits", edits)
    for holder in (edits, *map(_fields, _listed(edits, "hooks"))):
        for variable in _listed(holder, "env"):
            if str(variable).find("=") < 1:
                yield f"the env entry {as_json(variable)} is not of the form NAME=value"
    for kind, forms in _FORMS.items():
        for entry in _listed(edits, kind):
            yield from _unknown_fields(kind, fields := _fields(entry))
            for name, pattern in forms.items():
                if not re.fullmatch(pattern, str(fields.get(name, "")), re.DOTALL):
                    yield f"{as_json(entry)} has no valid {name}"


def _unknown_fields(kind: str, fields: dict[str, Any]) -> list[str]:
    return [f"CDI has no field {as_json(name)} in that place" for name in fields if name not in _FIELDS[kind].split()]


def _version_needed(
    spec: dict[str, Any], devices: list[dict[str, Any]], edits: list[dict[str, Any]]
) -> tuple[int, ...]:
    def uses(kind: str, field: str) -> bool:
        return any(field in _fields(entry) for one in edits for entry in _listed(one, kind))

    has_dotted_class = "." in str(spec.get("kind")).partition("/")[2]
    needs = {
        (0, 3, 0): True,
        (0, 4, 0): uses("mounts", "type"),
        (0, 5, 0): uses("devicenodes", "hostpath") or any(str(one.get("name"))[:1].isdigit() for one in devices),
        (0, 6, 0): has_dotted_class or any("annotations" in holder for holder in (spec, *devices)),
        (0, 7, 0): any(one.keys() & {"intelrdt", "additionalgids"} for one in edits),
        (1, 1, 0): any("netdevices" in one for one in edits),
    }
    return max(version for version, is_needed in needs.items() if is_needed)
