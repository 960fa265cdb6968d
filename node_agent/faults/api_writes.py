"""Notes which objects a controller's requests have written."""

import threading
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import parse_qs, urlsplit

import msgspec

from node_agent.faults.api_faults import resource_parts
from node_agent.protocol import ApiWrite


class _Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    uid: str = ""
    resource_version: str = ""


class _Reply(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


def asking_for_json(headers: Mapping[str, str]) -> dict[str, str]:
    """The name of a new object is only in the reply. client-go decodes a reply by its Content-Type."""
    accepted = next((value for key, value in headers.items() if key.lower() == "accept"), "").split(",")
    as_json = ",".join(one for one in accepted if one.strip().startswith("application/json"))
    others = {key: value for key, value in headers.items() if key.lower() not in ("accept", "accept-encoding")}
    return others | {"Accept": as_json or "application/json"}


def write_of(name: str, target: str, user_agent: str, status: int, content: bytes) -> ApiWrite | None:
    """None if nothing was stored, as for a dry run or a review."""
    address = urlsplit(target)
    query, parts = parse_qs(address.query), resource_parts(address.path)
    if status >= HTTPStatus.MULTIPLE_CHOICES or "dryRun" in query or not parts:
        return None
    try:
        stored = msgspec.json.decode(content, type=_Reply).metadata
    except msgspec.DecodeError:
        stored = _Metadata()
    if not (parts[1:] or stored.uid):
        return None
    collection = address.path.rstrip("/").rsplit("/", len(parts) - 1)[0]
    path = f"{collection}/{parts[1] if parts[1:] else stored.name}"
    manager = query.get("fieldManager", [manager_of(user_agent)])[0]
    return ApiWrite(name, path, manager, stored.resource_version, status == HTTPStatus.CREATED and not parts[2:])


def manager_of(user_agent: str) -> str:
    """As the API server names a writer that gives no fieldManager."""
    return user_agent.partition("/")[0]


class ApiWrites:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._writes: list[ApiWrite] = []

    def add(self, write: ApiWrite | None) -> None:
        with self._lock:
            self._writes += [write] if write else []

    def take(self) -> list[ApiWrite]:
        with self._lock:
            taken, self._writes = self._writes, []
            return taken
