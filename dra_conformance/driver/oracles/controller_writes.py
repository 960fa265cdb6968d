"""What a controller has made or marked in the API. Its own requests say which objects to look at."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from dra_conformance.driver.node_client import NodeClient
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Object
from node_agent import protocol
from node_agent.protocol import ApiWrite

_FINALIZERS = "finalizers"
_PARTS = ("labels", "annotations", _FINALIZERS)
_MOST_NAMED = 4


class Mark(NamedTuple):
    """An object that the controller created, or one key that it put into a part of another's metadata."""

    path: str
    part: str = ""
    key: str = ""

    @property
    def sort(self) -> str:
        """Names and keys differ from claim to claim, so marks are compared by their number in each sort."""
        resource = self.path.split("/")[-2]
        return f"{self.part} of {resource}" if self.part else resource

    def __str__(self) -> str:
        name = self.path.rpartition("/")[2]
        return f"{self.key} on {name}" if self.part else name


def counted(marks: Collection[Mark]) -> Counter[str]:
    return Counter(mark.sort for mark in marks)


def beyond(marks: Collection[Mark], most: Counter[str]) -> list[str]:
    return [
        f"{sort}: {count}, and not {most[sort]} ({_some(mark for mark in marks if mark.sort == sort)})"
        for sort, count in sorted(counted(marks).items())
        if count > most[sort]
    ]


def short_of(marks: Collection[Mark], least: Counter[str]) -> list[str]:
    found = counted(marks)
    return [f"{sort}: {found[sort]}, and not {count}" for sort, count in sorted(least.items()) if found[sort] < count]


def marks_on(path: str, found: Object, managers: Collection[str]) -> Iterator[Mark]:
    """The API server notes which writer each key is from."""
    for entry in found["metadata"].get("managedFields") or []:
        owned = entry.get("fieldsV1", {}).get("f:metadata", {}) if entry.get("manager") in managers else {}
        for part in _PARTS:
            for field in owned.get(f"f:{part}", {}).keys() - {"."}:
                yield Mark(path, part, json.loads(field[2:]) if field.startswith("v:") else field[2:])


def pools_created(slices: Collection[Object], writes: Collection[ApiWrite]) -> set[str]:
    names = {one.path.rpartition("/")[2] for one in writes if one.created and one.name.endswith(" resourceslices")}
    return {found["spec"]["pool"]["name"] for found in slices if found["metadata"]["name"] in names}


class ControllerWrites:
    def __init__(self, client: NodeClient) -> None:
        self._client, self._api = client, client.api
        self.writes: list[ApiWrite] = []
        # By the path of each written object that was there at the last look.
        self.managers: dict[str, set[str]] = {}
        self._created: set[str] = set()

    def catch_up(self) -> list[ApiWrite]:
        """All writes since the proxy was opened, but for events."""
        for write in self._client.call(protocol.TakeApiWrites()):
            if not write.name.endswith(" events"):
                self.writes.append(write)
                self.managers.setdefault(write.path, set()).add(write.manager)
                self._created |= {write.path} if write.created else set()
        return self.writes

    def marks(self) -> set[Mark]:
        self.catch_up()
        marks: set[Mark] = set()
        for path, managers in list(self.managers.items()):
            if (found := self._read(path)) is None:
                del self.managers[path]
                self._created.discard(path)
            else:
                marks.update([Mark(path)] if path in self._created else marks_on(path, found, managers))
        return marks

    def remove(self, marks: Collection[Mark]) -> None:
        """With the controller down."""
        for path, part, key in marks:
            with _unless_gone():
                if part == _FINALIZERS:
                    finalizers = self._api.request("GET", path)["metadata"].get(part, [])
                    self._patch(path, {"metadata": {part: [one for one in finalizers if one != key]}})
                elif part:
                    self._patch(path, {"metadata": {part: {key: None}}})
                else:
                    self._patch(path, {"metadata": {_FINALIZERS: None}})
                    self._api.raw("DELETE", path, {"propagationPolicy": "Background"})

    def give_up_leases(self) -> None:
        """Those that it has renewed, as a leader does that is told to end. Its successor then need not wait."""
        for path in {write.path for write in self.catch_up() if write.name in ("update leases", "patch leases")}:
            if (lease := self._read(path)) and {"holderIdentity", "leaseDurationSeconds"} <= lease["spec"].keys():
                with _unless_gone():
                    self._patch(path, {"spec": {"holderIdentity": ""}})

    def _read(self, path: str) -> Object | None:
        with _unless_gone():
            return dict(self._api.request("GET", path))
        return None

    def _patch(self, path: str, changes: Object) -> None:
        self._api.raw("PATCH", path, changes, content_type="application/merge-patch+json")


def _some(marks: Iterator[Mark]) -> str:
    return ", ".join(sorted(map(str, marks))[:_MOST_NAMED])


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise
