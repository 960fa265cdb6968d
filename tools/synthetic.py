"""Made-up cluster objects, and a loopback server that pages them as an API server does."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Json = dict[str, Any]
# A status, a body and perhaps headers.
Reply = tuple[Any, ...]

DRIVER = "gpu.example.com"
LONG_AGO = 1_700_000_000


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def metadata(name: str, **more: object) -> Json:
    own = {"name": name, "namespace": "team", "uid": f"uid-{name}", "resourceVersion": "7"}
    return own | {"creationTimestamp": stamp(LONG_AGO)} | more


def pod(
    name: str,
    *,
    node: str = "node",
    claims: Sequence[str] = (),
    requests: Json | None = None,
    phase: str = "Running",
    health: Mapping[str, str] | None = None,
    due_to_go: float | None = None,
    **status: object,
) -> Json:
    """`health` is that of the first claim's devices, by resource ID."""
    container = {"name": "main", "resources": {"requests": requests or {}}}
    entries = [{"name": f"alias-{claim}", "resourceClaimName": claim} for claim in claims]
    state: Json = {"name": "main", "state": {"running": {"startedAt": stamp(LONG_AGO)}} if phase == "Running" else {}}
    if health:
        resources = [{"resourceID": device, "health": value} for device, value in health.items()]
        state["allocatedResourcesStatus"] = [{"name": f"claim:alias-{claims[0]}/request", "resources": resources}]
    return {
        "metadata": metadata(name, **({"deletionTimestamp": stamp(due_to_go)} if due_to_go else {})),
        "spec": {"nodeName": node, "containers": [container], "resourceClaims": entries},
        "status": {"phase": phase, "containerStatuses": [state], **status},
    }


def rejected_pod(name: str, at: float = LONG_AGO, **more: Any) -> Json:
    rejected: Json = {"phase": "Failed", "reason": "UnexpectedAdmissionError"}
    made = pod(name, **rejected | more)
    made["metadata"]["managedFields"] = [{"manager": "kubelet", "subresource": "status", "time": stamp(at)}]
    return made


def claim(
    name: str, devices: Sequence[str] = ("gpu-0",), *, users: Sequence[str] = (), pool: str = "node", **result: object
) -> Json:
    results = [{"request": "request", "driver": DRIVER, "pool": pool, "device": device, **result} for device in devices]
    reserved = [{"resource": "pods", "name": user, "uid": f"uid-{user}"} for user in users]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": reserved}
    return {"metadata": metadata(name), "status": status}


def resource_slice(devices: list[Json], *, node: str = "node", generation: int = 1) -> Json:
    pool = {"name": node, "generation": generation, "resourceSliceCount": 1}
    return {"metadata": metadata(node), "spec": {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}}


def node(name: str = "node", cpu: str = "8", memory: str = "60Gi") -> Json:
    status = {"allocatable": {"cpu": cpu, "memory": memory}, "capacity": {"cpu": cpu, "memory": "62Gi"}}
    return {"metadata": metadata(name), "status": status}


def event(
    pod_name: str,
    first: float,
    last: float,
    count: int = 1,
    reason: str = "FailedPrepareDynamicResources",
    message: str = "firmware busy",
) -> Json:
    subject = {"kind": "Pod", "namespace": "team", "name": pod_name, "uid": f"uid-{pod_name}"}
    times = {"firstTimestamp": stamp(first), "lastTimestamp": stamp(last), "count": count}
    return {"involvedObject": subject, "reason": reason, "message": message, **times}


def selected(items: Sequence[Json], fields: str) -> Sequence[Json]:
    """The one field selector that the rules rest on is an event's reason."""
    for term in fields.split(","):
        if term.startswith("reason"):
            return [item for item in items if (item["reason"] == term.partition("=")[2]) != ("!=" in term)]
    return items


class Server(ThreadingHTTPServer):
    def __init__(self, handler: type["Handler"], lists: dict[str, Sequence[Json]], kubeconfig: Path) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.lists, self.kubeconfig = lists, kubeconfig
        # The status that a plural, or DELETE, gets.
        self.refusals: dict[str, int] = {}
        # The next replies to those, or to a "later page".
        self.mishaps: dict[str, Iterator[Reply]] = {}
        self.requests: list[tuple[str, str, Json]] = []


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query, plural = dict(parse_qsl(url.query)), url.path.rpartition("/")[2]
        self.server.requests.append(("GET", url.path, query))
        if mishap := self._mishap(plural, query):
            return self._reply(*mishap)
        if plural in self.server.refusals:
            return self._reply(self.server.refusals[plural], {"message": "refused"})
        if "limit" not in query:
            return self._reply(200, {"groups": []})
        items = selected(self.server.lists.get(plural, []), query.get("fieldSelector", ""))
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        more = {"continue": str(end)} if end < len(items) else {}
        return self._reply(200, {"metadata": more, "items": items[start:end]})

    def do_DELETE(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(("DELETE", self.path, body))
        self._reply(*self._mishap("DELETE", {}) or (self.server.refusals.get("DELETE", 200), {"message": "refused"}))

    def _mishap(self, what: str, query: Json) -> Reply | None:
        return next(self.server.mishaps.get("later page" if "continue" in query else what, iter(())), None)

    def _reply(self, status: int, body: Json | bytes, headers: dict[str, str] | None = None) -> None:
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(content))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(folder: Path, handler: type[Handler] = Handler, **lists: Any) -> Iterator[Server]:
    with Server(handler, lists, folder / "kubeconfig") as server:
        config = {
            "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "it", "user": {}}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "current-context": "it",
        }
        server.kubeconfig.write_text(json.dumps(config))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
