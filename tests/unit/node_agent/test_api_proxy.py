"""The API proxy, between a client and a server of the test's own on loopback."""

import http.client
import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.cluster.pki import Authority
from dra_conformance.driver.launch.routing import route_through
from node_agent.faults.api_faults import ApiFaults, name_of
from node_agent.faults.api_proxy import ApiProxy
from node_agent.faults.api_writes import asking_for_json, write_of
from node_agent.protocol import ApiRoute, ApiWrite, OpenApiProxy
from node_agent.protocol.fault import Fault, When
from node_common.api import SERVICE_ACCOUNT

SLICES = "/apis/resource.k8s.io/v1/resourceslices"


@pytest.fixture
def rig(tmp_path, monkeypatch):
    arrived, ending = [], threading.Event()

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            arrived.append((body, self.headers["Authorization"]))
            self.send_response(201)
            self.end_headers()
            self.wfile.write(body or b"event\n")
            if "watch" in self.path:
                ending.wait()

        do_GET = do_POST

    authority = Authority(tmp_path)
    identity = authority.issue("server", "server", hosts=("127.0.0.1",))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*identity)
    with ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"https://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("KUBECONFIG", str(authority.kubeconfig(tmp_path / "config", address, identity)))
        proxy = ApiProxy(OpenApiProxy("127.0.0.1", "".join(file.read_text() for file in identity), False), ApiFaults())
        trust, connections = ssl.create_default_context(cafile=authority.certificate), []

        def send(method="POST", path=SLICES, body=b"slice"):
            connections.append(http.client.HTTPSConnection("127.0.0.1", proxy.port, context=trust))
            connections[-1].request(method, path, body, {"Authorization": "Bearer own"})
            return connections[-1].getresponse()

        yield SimpleNamespace(proxy=proxy, send=send, arrived=arrived)
        ending.set()
        proxy.go_away()
        server.shutdown()
        for connection in connections:
            connection.close()


@pytest.mark.parametrize(
    ("method", "target", "name"),
    [
        ("GET", f"{SLICES}?limit=500", "list resourceslices"),
        ("GET", f"{SLICES}?watch=true", "watch resourceslices"),
        ("GET", "/api/v1/nodes/node-1", "get nodes"),
        ("GET", "/api/v1/namespaces/one", "get namespaces"),
        ("PATCH", "/apis/resource.k8s.io/v1/namespaces/n/resourceclaims/c/status", "patch resourceclaims/status"),
        ("GET", "/version", "get /version"),
    ],
)
def test_requests_are_named_as_the_api_server_names_them(method, target, name):
    assert name_of(method, target) == name


def test_a_fault_for_a_write_meets_an_update_and_a_patch_alike():
    faults, names = ApiFaults(), ["update a/status", "get a/status", "patch a", "patch a/status", "update a/status"]
    faults.set(Fault("api", "stall", When(2, "write a/status")))

    assert [bool(faults.meet(name)) for name in names] == [False, False, False, True, False]


def test_a_request_passes_with_the_drivers_own_token(rig):
    reply = rig.send()

    assert (reply.status, reply.read()) == (201, b"slice")
    assert rig.arrived == [(b"slice", "Bearer own")]


def test_a_refused_request_does_not_arrive_and_only_that_one_is_refused(rig):
    rig.proxy.faults.set(Fault("api", "fail", When(2, "create resourceslices")))

    assert [rig.send().status for _ in range(3)] == [201, 500, 201]
    assert len(rig.arrived) == 2


def test_a_request_whose_reply_is_lost_does_arrive(rig):
    rig.proxy.faults.set(Fault("api", "lose-reply"))

    with pytest.raises(OSError, match=r"closed|reset|EOF"):
        rig.send()

    assert len(rig.arrived) == 1


def test_a_watch_streams_until_it_is_cut(rig):
    reply = rig.send("GET", f"{SLICES}?watch=1", None)
    assert reply.readline() == b"event\n"

    assert rig.proxy.cut_watches() == 1

    assert reply.read1() == b""


def test_an_outage_refuses_connections_until_it_ends(rig):
    rig.proxy.go_away()
    with pytest.raises(ConnectionRefusedError):
        rig.send()

    rig.proxy.listen()

    assert rig.send().status == 201


@pytest.mark.parametrize(("action", "landed"), [("kill", []), ("kill-after", [f"{SLICES}/new"])])
def test_from_a_kill_on_nothing_lands_and_nothing_is_answered(rig, action, landed):
    rig.proxy.notes_writes = True
    rig.proxy.faults.set(Fault("api", action))

    with ThreadPoolExecutor() as threads:
        sent = []
        for name in ("new", "later"):
            sent.append(threads.submit(rig.send, body=json.dumps({"metadata": {"name": name, "uid": "u"}})))
            while len(rig.proxy.faults.requests) < len(sent):
                time.sleep(0.01)
        time.sleep(0.2)
        assert not any(one.done() for one in sent)
        rig.proxy.faults.set(None)

    assert all(isinstance(one.exception(), OSError) for one in sent)
    assert [write.path for write in rig.proxy.writes.take()] == landed
    assert len(rig.arrived) == len(landed)


def test_after_a_cut_off_a_watch_is_told_once_that_it_cannot_go_on(rig):
    watch = ("GET", f"{SLICES}?watch=1&resourceVersion=7", None)
    assert rig.send(*watch).readline() == b"event\n"
    rig.proxy.faults.set(Fault("api", "cut-off"))
    with pytest.raises(OSError, match=r"closed|reset|EOF"):
        rig.send()
    with pytest.raises(ConnectionRefusedError):
        rig.send()

    rig.proxy.listen()

    assert json.loads(rig.send(*watch).read())["object"]["code"] == 410
    assert rig.send(*watch).readline() == b"event\n"


@pytest.mark.parametrize(
    ("target", "status", "expected"),
    [
        ("/api/v1/namespaces/n/pods", 201, ("/api/v1/namespaces/n/pods/p", "prog", True)),
        ("/api/v1/namespaces/n/pods/p/status?fieldManager=own", 200, ("/api/v1/namespaces/n/pods/p", "own", False)),
        ("/api/v1/namespaces/n/pods/p/eviction", 201, ("/api/v1/namespaces/n/pods/p", "prog", False)),
        ("/api/v1/namespaces/n/pods", 409, None),
        ("/api/v1/namespaces/n/pods?dryRun=All", 201, None),
    ],
)
def test_a_write_names_its_object(target, status, expected):
    stored = b'{"metadata": {"name": "p", "uid": "u", "resourceVersion": "3"}}'

    found = write_of("a write", target, "prog/v1 (linux)", status, stored)

    assert found == (expected and ApiWrite("a write", *expected[:2], "3", expected[2]))


@given(st.binary() | st.just(b'{"metadata": {"creationTimestamp": null}}'))
def test_a_create_whose_reply_names_no_stored_object_is_no_write(content):
    assert write_of("create reviews", "/apis/a.test/v1/reviews", "", 201, content) is None


def test_a_write_asks_for_json_in_the_form_that_the_client_wanted():
    partial = "application/json;as=PartialObjectMetadata"
    headers = {"accept": f"application/vnd.kubernetes.protobuf,{partial}", "Accept-Encoding": "gzip", "Other": "kept"}

    assert asking_for_json(headers) == {"Accept": partial, "Other": "kept"}
    assert asking_for_json({"Accept": "application/cbor"}) == {"Accept": "application/json"}


def test_a_routed_pod_keeps_what_it_had_but_for_its_way_to_the_api_server():
    env = [{"name": "KUBERNETES_SERVICE_HOST", "value": "old"}, {"name": "OWN", "value": "kept"}]
    mounts = [{"name": "token", "mountPath": str(SERVICE_ACCOUNT)}, {"name": "cdi", "mountPath": "/run/cdi"}]
    pod = {"metadata": {"annotations": None}, "spec": {"containers": [{"env": env, "volumeMounts": mounts}]}}

    route_through(ApiRoute("10.0.0.2", 4443, "PEM"), pod)

    (container,) = pod["spec"]["containers"]
    assert [entry["value"] for entry in container["env"]] == ["10.0.0.2", "4443", "kept"]
    assert [mount["name"] for mount in container["volumeMounts"]] == ["cdi", pod["spec"]["volumes"][0]["name"]]
    assert list(pod["metadata"]["annotations"].values()) == ["PEM"]
