"""Made-up cluster objects, and a loopback server that pages them as an API server does."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

DRIVER = "gpu.example.com"
LONG_AGO = 1_700_000_000


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def metadata(name, **more):
    own = {"name": name, "namespace": "team", "uid": f"uid-{name}", "resourceVersion": "7"}
    return own | {"creationTimestamp": stamp(LONG_AGO)} | more


def pod(name, *, node="node", claims=(), requests=None, phase="Running", health=None, due_to_go=None, **status):
    """`health` is that of the first claim's devices, by resource ID."""
    container = {"name": "main", "resources": {"requests": requests or {}}}
    entries = [{"name": f"alias-{claim}", "resourceClaimName": claim} for claim in claims]
    state = {"name": "main", "state": {"running": {"startedAt": stamp(LONG_AGO)}} if phase == "Running" else {}}
    if health:
        resources = [{"resourceID": device, "health": value} for device, value in health.items()]
        state["allocatedResourcesStatus"] = [{"name": f"claim:alias-{claims[0]}/request", "resources": resources}]
    return {
        "metadata": metadata(name, **({"deletionTimestamp": stamp(due_to_go)} if due_to_go else {})),
        "spec": {"nodeName": node, "containers": [container], "resourceClaims": entries},
        "status": {"phase": phase, "containerStatuses": [state], **status},
    }


def rejected_pod(name, at=LONG_AGO, **more):
    made = pod(name, **{"phase": "Failed", "reason": "UnexpectedAdmissionError"} | more)
    made["metadata"]["managedFields"] = [{"manager": "kubelet", "subresource": "status", "time": stamp(at)}]
    return made


def claim(name, devices=("gpu-0",), *, users=(), pool="node", **result):
    results = [{"request": "request", "driver": DRIVER, "pool": pool, "device": device, **result} for device in devices]
    reserved = [{"resource": "pods", "name": user, "uid": f"uid-{user}"} for user in users]
    status = {"allocation": {"devices": {"results": results}}, "reservedFor": reserved}
    return {"metadata": metadata(name), "status": status}


def resource_slice(devices, *, node="node", generation=1):
    pool = {"name": node, "generation": generation, "resourceSliceCount": 1}
    return {"metadata": metadata(node), "spec": {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}}


def node(name="node", cpu="8", memory="60Gi"):
    status = {"allocatable": {"cpu": cpu, "memory": memory}, "capacity": {"cpu": cpu, "memory": "62Gi"}}
    return {"metadata": metadata(name), "status": status}


def event(pod_name, first, last, count=1, reason="FailedPrepareDynamicResources", message="firmware busy"):
    subject = {"kind": "Pod", "namespace": "team", "name": pod_name, "uid": f"uid-{pod_name}"}
    times = {"firstTimestamp": stamp(first), "lastTimestamp": stamp(last), "count": count}
    return {"involvedObject": subject, "reason": reason, "message": message, **times}


def selected(items, fields):
    """The one field selector that the rules rest on is an event's reason."""
    for term in fields.split(","):
        if term.startswith("reason"):
            return [item for item in items if (item["reason"] == term.partition("=")[2]) != ("!=" in term)]
    return items


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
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

    def do_DELETE(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(("DELETE", self.path, body))
        self._reply(*self._mishap("DELETE", {}) or (self.server.refusals.get("DELETE", 200), {"message": "refused"}))

    def _mishap(self, what, query):
        return next(self.server.mishaps.get("later page" if "continue" in query else what, iter(())), None)

    def _reply(self, status, body, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(content))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, handler=Handler, **lists):
    """`refusals` maps a plural, or DELETE, to the status that it gets.

    `mishaps` maps those, or "later page", to an iterator of the next replies: status, body and perhaps headers.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.lists, server.refusals, server.requests, server.kubeconfig = lists, {}, [], folder / "kubeconfig"
        server.mishaps = {}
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
