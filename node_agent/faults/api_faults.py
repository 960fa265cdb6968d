"""Names the driver's API requests as the API server does, and picks those that the fault meets."""

import threading
import time
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import msgspec

from node_agent.protocol import ApiRequest
from node_agent.protocol.fault import Fault

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_MOST_KEPT = 10_000


def resource_parts(path: str) -> list[str]:
    """The resource, the name and the subresource, as far as the path has them."""
    parts = path.strip("/").split("/")
    parts = parts[{"api": 2, "apis": 3}.get(parts[0], len(parts)) :]
    return parts[2:] if parts[:1] == ["namespaces"] and len(parts) > 2 else parts


def name_of(method: str, target: str) -> str:
    """Such as `list resourceslices` or `patch resourceclaims/status`."""
    address = urlsplit(target)
    if not (parts := resource_parts(address.path)):
        return f"{method.lower()} {address.path}"
    watches = parse_qs(address.query).get("watch", [""])[0] in ("1", "true")
    verb = _VERBS.get(method) or ("watch" if watches else "get" if parts[1:] else "list")
    return f"{verb} {'/'.join(parts[:1] + parts[2:3])}"


def resumes_watch(name: str, target: str) -> bool:
    query = parse_qs(urlsplit(target).query)
    has_version = query.get("resourceVersion", ["0"]) != ["0"]
    return name.startswith("watch ") and has_version and "sendInitialEvents" not in query


def _as_any_write(name: str) -> list[str]:
    """A fault for `write resourceclaims/status` meets an update and a patch alike."""
    verb, _, resource = name.partition(" ")
    return [f"write {resource}"] if verb in ("update", "patch") else []


class ApiFaults:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self.set(None)

    def set(self, fault: Fault | None) -> None:
        """Counting starts anew, and a stall ends."""
        with self._changed:
            self._fault, self._resume_at = fault, float("inf")
            # A kill has fired. The harness has yet to end the process, which must get nothing more done.
            self.is_killed = False
            self._counts: Counter[str] = Counter()
            self.requests: list[ApiRequest] = []
            self._changed.notify_all()

    def meet(self, name: str, program: str = "", *, resumes: bool = False) -> Fault | None:
        with self._changed:
            self._counts[name] += 1
            fault = self._fault
            known_as = [name, *_as_any_write(name)]
            of_all = self._counts.total()
            if fault and not any(fault.when.meets(one, self._count_of(one), of_all) for one in known_as):
                fault = None
            if len(self.requests) < _MOST_KEPT:
                self.requests.append(ApiRequest(name, self._counts[name], bool(fault), program, resumes))
            self.is_killed |= fault is not None and fault.action in ("kill", "kill-after")
            return fault

    def _count_of(self, known_as: str) -> int:
        return sum(count for name, count in self._counts.items() if known_as in (name, *_as_any_write(name)))

    def stall(self, fault: Fault) -> None:
        until = time.monotonic() + fault.seconds
        with self._changed:
            while self._fault is fault and (left := min(until, self._resume_at) - time.monotonic()) > 0:
                self._changed.wait(left)

    def hold_while_killed(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.is_killed)

    def end_stall(self, after_seconds: float) -> None:
        with self._changed:
            self._resume_at = time.monotonic() + after_seconds
            self._changed.notify_all()

    def has_fired(self) -> bool:
        return any(request.disturbed for request in self.requests)


def expiry() -> bytes:
    """The event by which a watch says that its resourceVersion is too old."""
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410}
    return msgspec.json.encode({"type": "ERROR", "object": status | {"message": "too old resource version"}}) + b"\n"


def refusal() -> bytes:
    """With no Retry-After, so that client-go leaves the retry to the driver."""
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "InternalError", "code": 500}
    return msgspec.json.encode(status | {"message": "refused by dra-conformance"})
