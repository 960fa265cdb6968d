"""Reads the node's CDI specs: whether an id resolves, and what it should put into a container."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import yaml

from dra_conformance.text import as_json, shown
from dra_conformance.under_test.signs import DEVICE_NODE, MOUNT, OTHER_EDIT, VARIABLE, Sign, Signs

_NAME = r"[A-Za-z]([\w.-]*[A-Za-z0-9])?"
_ID = re.compile(rf"{_NAME}/{_NAME}=[A-Za-z0-9]([\w.:-]*[A-Za-z0-9])?", re.ASCII)
# Every container has these, so they say nothing about a device.
_ALWAYS_THERE = {
    *(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "shm", "pts", "mqueue")),
    *("/dev", "/proc", "/sys", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"),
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
        # The runtime lets /run/cdi override /etc/cdi, and gives up on a tie.
        folders = [file.rpartition("/")[0] for file in files]
        return f"{cdi_id} is defined more than once, in {shown(files)}" if folders.count(max(folders)) > 1 else None

    def files_defining(self, cdi_id: str) -> list[str]:
        return [path for path, _, _ in self._definitions(cdi_id)]

    def device_count(self) -> int:
        return sum(len(_listed(spec, "devices")) for spec in self._parsed.values())

    def edits(self, cdi_ids: Iterable[str]) -> Signs:
        signs: set[Sign] = set()
        for cdi_id in cdi_ids:
            for _, spec, device in sorted(self._definitions(cdi_id), key=lambda found: found[0])[-1:]:
                signs.update(_signs(spec.get("containerEdits")), _signs(device.get("containerEdits")))
        return frozenset(signs)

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
            return yaml.load(text, yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError):
            return None


def _listed(holder: Any, key: str) -> list[Any]:
    found = holder.get(key) if isinstance(holder, dict) else None
    return found if isinstance(found, list) else []


def _signs(edits: Any) -> Iterator[Sign]:
    for variable in _listed(edits, "env"):
        yield Sign(VARIABLE, *str(variable).partition("=")[::2])
    for kind, field, key in ((DEVICE_NODE, "deviceNodes", "path"), (MOUNT, "mounts", "containerPath")):
        for entry in _listed(edits, field):
            path = str(entry.get(key) or "").rstrip("/") if isinstance(entry, dict) else ""
            if path and path not in _ALWAYS_THERE:
                numbers = f"{entry['major']}:{entry.get('minor', 0)}" if entry.get("major") else ""
                yield Sign(kind, path, str(entry.get("hostPath") or numbers))
    for field, content in edits.items() if isinstance(edits, dict) else ():
        if content and field not in ("env", "deviceNodes", "mounts"):
            yield Sign(OTHER_EDIT, str(field), json.dumps(content, sort_keys=True))
