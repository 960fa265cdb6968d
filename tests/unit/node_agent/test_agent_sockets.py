"""The node agent finds a driver's sockets and process."""

import os
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import grpc
import pytest
from support.agent_process import LONG, needs_root, running

from node_agent import protocol as p
from node_agent.inspect import processes
from node_agent.protocol import rpc
from node_common.protos import registration_pb2
from node_common.serving import serve


def connector(path):
    code = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect({str(path)!r}); print('ready'); open(0).read()"
    return [sys.executable, "-uc", code]


@pytest.fixture
def nri(short_tmp):
    """The runtime's socket, with another plugin connected."""
    path = short_tmp / "nri/nri.sock"
    path.parent.mkdir()
    with rpc.listen(path), running(*connector(path)):
        yield path


@pytest.mark.parametrize("prefix", [[], pytest.param(["unshare", "--net"], marks=needs_root)], ids=["host", "netns"])
def test_an_nri_connection_is_matched_to_its_process(nri, prefix):
    other_socket = nri.with_name("other.sock")
    with (
        rpc.listen(other_socket),
        running(*prefix, *connector(nri)) as connected,
        running(*prefix, *connector(other_socket)) as other,
    ):
        facts = [processes.facts(process.pid, []) for process in (connected, other)]

    assert [found.connected_to_nri for found in facts] == [True, False]
    assert facts[0].boot_id == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert processes.facts(connected.pid, []) is None


def test_an_nri_connection_of_the_drivers_session_or_pod_counts(nri, monkeypatch):
    with running("sh", "-c", '"$@"; true', "sh", *connector(nri), start_new_session=True) as script:
        assert processes.facts(script.pid, []).connected_to_nri

    with running(*connector(nri)) as sidecar, running("sh", "-c", "echo ready; cat") as driver:
        pods = {sidecar.pid: "pod", driver.pid: "pod"}
        monkeypatch.setattr(processes, "pod_of", pods.get)
        assert processes.facts(driver.pid, []).connected_to_nri
        pods[os.getpid()] = "pod"
        assert not processes.facts(driver.pid, []).connected_to_nri


def test_a_driver_whose_backlog_is_full_is_still_found(node):
    path = node.registry / "busy.sock"
    with ExitStack() as stack:
        stack.enter_context(rpc.listen(path)).listen(0)
        stack.enter_context(rpc.connect(path, None))

        node.call(p.RemoveDeadRegistrations())

        assert node.call(p.IsListening(str(path)))
        assert [found.pid for found in node.call(p.Registrations("busy", True, 0.1))] == [os.getpid()]
    assert node.call(p.Registrations("busy", True, 0.1)) == []


def test_a_slow_driver_keeps_its_last_answer(node):
    prompt = threading.Event()
    info = registration_pb2.PluginInfo(name="driver").SerializeToString()
    get_info = grpc.unary_unary_rpc_method_handler(lambda *_: prompt.wait() and info)
    server = serve(node.registry / "slow.sock", {"pluginregistration.Registration": {"GetInfo": get_info}})
    try:
        prompt.set()
        first = node.call(p.Registrations("", True, LONG))
        prompt.clear()
        assert node.call(p.Registrations("", True, 0.1)) == first
        assert [found.name for found in first] == ["driver"]
    finally:
        prompt.set()
        server.stop(0).wait()


def test_an_empty_reply_is_valid_and_no_connection_is_unavailable(node):
    path, method = node.folder / "dra.sock", "NodeUnprepareResources"
    request = p.CallDriver(str(path), "v1", [p.DraCall(method, [{"uid": "a"}], LONG)], connect_seconds=LONG)
    empty = grpc.unary_unary_rpc_method_handler(lambda *_: b"")
    server = serve(path, {"k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {method: empty}})
    try:
        assert [(reply.code, reply.claims) for reply in node.call(request)] == [(None, {})]
    finally:
        server.stop(0).wait()

    assert [reply.code for reply in node.call(request)] == ["UNAVAILABLE"]
