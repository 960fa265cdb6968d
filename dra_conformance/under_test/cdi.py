"""Reads the node's CDI specs: whether an id resolves, and what it should put into a container."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

_NAME = r"[A-Za-z]([\w.-]*[A-Za-z0-9])?"
_ID = re.compile(rf"{_NAME}/{_NAME}=[A-Za-z0-9]([\w.:-]*[A-Za-z0-9])?", re.ASCII)
# Every container has these, so they say nothing about a device.
_ALWAYS_THERE = {
    *(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "shm", "pts", "mqueue")),
    *("/dev", "/proc", "/sys", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf"),
}


@dataclass
class Edits:
    """Those that can be seen from inside a container."""

    # Several devices may set one variable. Any of their values will do.
    env: dict[str, set[str]] = field(default_factory=dict)
    device_nodes: set[str] = field(default_factory=set)
    mounts: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return bool(self.env or self.device_nodes or self.mounts)

    def add(self, edits: Any) -> None:
        for variable in _listed(edits, "env"):
            name, _, value = str(variable).partition("=")
            self.env.setdefault(name, set()).add(value)
        self.device_nodes |= _paths(_listed(edits, "deviceNodes"), "path")
        self.mounts |= _paths(_listed(edits, "mounts"), "containerPath")


class Specs:
    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` holds each spec file's content, by path."""
        self._texts = texts
        self._parsed = {path: _parse(text) for path, text in texts.items()}

    def problem_with(self, cdi_id: str) -> str | None:
        if not _ID.fullmatch(cdi_id):
            return f"{cdi_id!r} is not of the form vendor/class=name"
        files = self.files_defining(cdi_id)
        if not files:
            return f"{cdi_id} is in none of the spec files {list(self._texts)}"
        # The runtime lets /run/cdi override /etc/cdi, and gives up on a tie.
        folders = [file.rpartition("/")[0] for file in files]
        return f"{cdi_id} is defined more than once, in {files}" if folders.count(max(folders)) > 1 else None

    def files_defining(self, cdi_id: str) -> list[str]:
        return [path for path, _, _ in self._definitions(cdi_id)]

    def files_mentioning(self, text: str) -> list[str]:
        return [path for path, content in self._texts.items() if text in path or text in content]

    def edits(self, cdi_ids: list[str]) -> Edits:
        edits = Edits()
        for cdi_id in cdi_ids:
            for _, spec, device in sorted(self._definitions(cdi_id), key=lambda found: found[0])[-1:]:
                edits.add(spec.get("containerEdits"))
                edits.add(device.get("containerEdits"))
        return edits

    def _definitions(self, cdi_id: str) -> Iterator[tuple[str, Any, Any]]:
        kind, _, name = cdi_id.partition("=")
        for path, spec in self._parsed.items():
            for device in _listed(spec, "devices"):
                if spec.get("kind") == kind and isinstance(device, dict) and str(device.get("name")) == name:
                    yield path, spec, device


def ids_in_kubelet_checkpoint(checkpoint: str, driver: str, claim_uids: set[str]) -> list[str]:
    """The CDI ids that the driver gave the kubelet for these claims. Some kubelets hold one twice."""
    claims = json.loads(json.loads(checkpoint)["Data"]).get("ClaimInfoStateList") if checkpoint else None
    states = (claim["DriverState"].get(driver, {}) for claim in claims or [] if claim["ClaimUID"] in claim_uids)
    return [
        cdi_id for state in states for device in state.get("Devices") or [] for cdi_id in device["CDIDeviceIDs"] or []
    ]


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


def _paths(entries: list[Any], key: str) -> set[str]:
    return {
        str(entry[key]).rstrip("/") for entry in entries if isinstance(entry, dict) and entry.get(key)
    } - _ALWAYS_THERE
