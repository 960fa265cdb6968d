"""What goes to the API server, by which path, and what its refusals of `exec` mean."""

import base64
import errno
import hashlib
import json
import socket
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.kubeconfigs import lab_in

from dra_conformance.errors import ClusterDown, HarnessError
from dra_conformance.kube import go_json, kinds
from dra_conformance.kube.api import Api
from dra_conformance.kube.streams import STDOUT
from dra_conformance.waiting import deadlines
from dra_conformance.workloads.pod import Pod
from tools import synthetic

NOT_RUNNING = [
    (404, 'pods "p" not found'),
    (400, "pod p does not have a host assigned"),
    (500, 'unable to upgrade connection: container not found ("main")'),
    (101, 'Internal error occurred: unable to upgrade connection: container not found ("main")'),
    (101, "Internal error occurred: unable to upgrade connection: pod does not exist"),
    (101, "error executing command in container: failed to exec in container: container is in CONTAINER_EXITED state"),
    (500, "error dialing backend: dial tcp 10.0.0.2:10250: connect: connection refused"),
    (101, None),
    (101, {"metadata": {}}),
]
BROKEN = [
    (401, "Unauthorized"),
    (403, 'pods "p" is forbidden: pods "p" not found'),
    (404, "the server could not find the requested resource"),
    (400, "container main is not valid for pod p"),
    (502, "connection refused"),
    (101, "unable to upgrade connection: Forbidden (user=kubernetes, verb=create, resource=nodes)"),
    (101, "error dialing backend: No agent available"),
    (500, "error dialing backend: dial tcp 10.0.0.2:10250: i/o timeout"),
]


class Handler(synthetic.Handler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.server.requests.append(self.rfile.read(int(self.headers["Content-Length"])))
        self._reply(200, {})

    def do_CONNECT(self):
        self.server.requests.append(("CONNECT", self.path))
        self._reply(502, {})

    def do_GET(self):
        """For `exec`, status 101 opens the stream, and the message then comes through it."""
        if "/exec" not in self.path:
            return super().do_GET()
        status, message = self.server.exec_reply
        if status != 101:
            return self._reply(status, {"message": message})
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        self.end_headers()
        self.close_connection = True
        if message is not None:
            ending = {"message": message} if message else {"status": "Success"}
            ending = message if isinstance(message, dict) else ending
            for frame in (b"\x01alive\n", b"\x03" + json.dumps(ending).encode()):
                self.wfile.write(b"\x82\x7e" + len(frame).to_bytes(2) + frame)
            self.wfile.write(b"\x88\x00")
            self.rfile.read(2)
        return None


@pytest.fixture
def server(tmp_path, monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with synthetic.serving(tmp_path, Handler) as serving:
        serving.exec_reply = (101, "")
        yield serving


@pytest.fixture
def dead_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def pod_at(server, diagnose=str):
    return Pod(SimpleNamespace(api=Api(server.kubeconfig, diagnose=diagnose)), synthetic.pod("p"))


def move(server, address):
    server.kubeconfig.write_text(server.kubeconfig.read_text().replace(f"127.0.0.1:{server.server_port}", address))


def test_a_body_goes_out_as_go_writes_it(server):
    body = {"z": "é <a> & \u2028\u2029\n", "metadata": {}, "n": [1.0, 0.00001, 1e-7, 1e20, 1e21, None], "3": True}

    with closing(Api(server.kubeconfig)) as api:
        api.create(kinds.NAMESPACE, body)

    assert server.requests[0].decode() == (
        r'{"3":true,"metadata":{},"n":[1,0.00001,1e-7,100000000000000000000,1e+21,null],'
        r'"z":"é \u003ca\u003e \u0026 \u2028\u2029\n"}'
    )


scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e15, 1e15) | st.text()


@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8))
def test_the_encoding_loses_nothing(value):
    assert json.loads(go_json.encode(value)) == value


def test_exec_to_a_loopback_server_passes_the_proxy_by(server, dead_port, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{dead_port}")

    assert pod_at(server).container_answers()


def test_exec_takes_the_proxy_that_other_calls_take(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{server.server_port}")
    move(server, "api.invalid:6443")
    pod = pod_at(server)

    pod.events()
    with pytest.raises(HarnessError, match="502"):
        pod.container_answers()

    assert [request[0] for request in server.requests] == ["GET", "CONNECT"]


@pytest.mark.parametrize("reply", NOT_RUNNING)
def test_a_container_that_is_not_there_does_not_answer(server, reply):
    server.exec_reply = reply

    assert pod_at(server).container_answers() is False


@pytest.mark.parametrize("reply", BROKEN)
def test_a_broken_path_to_exec_is_an_error(server, reply):
    server.exec_reply = reply

    with pytest.raises(HarnessError) as raised:
        pod_at(server).container_answers()

    assert reply[1] in str(raised.value)


def test_an_api_server_that_is_down_is_an_error(server, dead_port):
    move(server, f"127.0.0.1:{dead_port}")

    with pytest.raises(HarnessError, match="refused"):
        pod_at(server).container_answers()
    with pytest.raises(ClusterDown, match="etcd exited"):
        pod_at(server, lambda: "etcd exited").container_answers()


@pytest.mark.parametrize(
    "error", [ConnectionResetError(errno.ECONNRESET, "reset"), BrokenPipeError(errno.EPIPE, "pipe")]
)
def test_a_connection_that_breaks_in_its_handshake_is_an_error(server, monkeypatch, error):
    server.kubeconfig.write_text(server.kubeconfig.read_text().replace("http:", "https:"))
    monkeypatch.setattr(ssl.SSLContext, "wrap_socket", Mock(side_effect=error))

    with closing(Api(server.kubeconfig)) as api, pytest.raises(ClusterDown, match=error.strerror):
        api.raw("GET", "/version")


@pytest.mark.parametrize("sound_calls", [1, 2])
def test_a_path_that_breaks_during_a_restart_is_an_error(sound_calls):
    replies = [(0, "")] * sound_calls

    def exec_(*_):
        if not replies:
            raise HarnessError("Unauthorized")
        return replies.pop()

    api = SimpleNamespace(exec=exec_, get=lambda *_: synthetic.pod("p"))
    cluster = SimpleNamespace(api=api, dedicated=True, needs=SimpleNamespace(stock_sync=False))

    with pytest.raises(HarnessError, match="Unauthorized"):
        Pod(cluster, synthetic.pod("p")).restart_container()


class Burst(Handler):
    def do_GET(self):
        """Opens the stream, answers the first input with many messages at once, and then is silent."""
        self.server.exec_reply = (101, None)
        super().do_GET()
        self.rfile.read(1)
        for _ in range(100):
            self.wfile.write(b"\x82\x02\x01x" * 3)
        self.rfile.read()


@pytest.mark.parametrize("scheme", ["", "http", "https", "socks5"])
def test_no_output_of_exec_is_left_in_a_buffer(tmp_path, scheme):
    with lab_in(tmp_path) as lab:
        lab.server.RequestHandlerClass = Burst
        api = Api(Path(lab.config(proxy_url=scheme and lab.proxy(scheme))))
        with closing(api.open_exec("team", "p", "main", ["cat"], stdin=True)) as channels:
            channels.send(b"go")
            output, give_up = b"", time.monotonic() + 10
            while len(output) < 300 and time.monotonic() < give_up:
                channels.wait(1)
                output += channels.take(STDOUT)

    assert output == b"x" * 300


def test_the_official_clients_generated_classes_are_not_imported(server):
    """They take a second."""
    script = f"""
import pathlib, sys
from dra_conformance.kube import api, kinds
assert "kubernetes" not in sys.modules
client = api.Api(pathlib.Path({str(server.kubeconfig)!r}))
client.all(kinds.POD)
client.exec("n", "p", "main", ["true"])
print([name for name in sys.modules if name.startswith(("kubernetes.client.api.", "kubernetes.client.models."))])
"""

    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_once_the_client_is_loaded_a_cluster_start_makes_no_logger(server):
    script = f"""
import logging, pathlib
from dra_conformance.kube import api, kinds
api.load_client()
before = set(logging.root.manager.loggerDict)
client = api.Api(pathlib.Path({str(server.kubeconfig)!r}))
client.all(kinds.POD)
client.exec("n", "p", "main", ["true"])
print(sorted(set(logging.root.manager.loggerDict) - before))
"""

    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"], ids=["headers", "body"])
def test_a_reply_that_drips_is_given_up(tmp_path, monkeypatch, start):
    def drip():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(start)
            while True:
                connection.sendall(b" ")
                time.sleep(0.02)

    monkeypatch.setattr(deadlines, "_scale", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        cluster = {"name": "c", "cluster": {"server": f"http://127.0.0.1:{listener.getsockname()[1]}"}}
        config = {"clusters": [cluster], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}
        (tmp_path / "config").write_text(json.dumps(config))

        with pytest.raises(ClusterDown, match="its reply is too slow"):
            Api(tmp_path / "config", "c").raw("GET", "/api")
