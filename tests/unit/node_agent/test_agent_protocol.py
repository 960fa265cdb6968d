"""The node agent's requests and replies."""

import socket
import threading
from pathlib import Path
from typing import Literal

import msgspec
import pytest
from support.agent_process import LONG, REGISTRATION, shell

from dra_conformance.cluster.agent import AgentClient
from dra_conformance.waiting.deadlines import Deadline
from node_agent import agent
from node_agent import protocol as p
from node_agent.protocol import rpc
from node_agent.protocol.fault import Fault, When
from node_agent.protocol.go import CoveredFunction, GoReading, RaceReport
from node_common.calls import Call
from node_common.script import Script

SAMPLES = {
    type(None): None,
    str: "tëxt",
    bytes: b"\x00\xff\n",
    bool: True,
    int: 3,
    float: 1.5,
    str | None: "text",
    int | None: 3,
    GoReading: GoReading(["a"], [RaceReport("id", "b")], [CoveredFunction("f", "a.go", ["NRI"], {"1.1,2.2 1": True})]),
    list[int]: [0, 1],
    dict[int, str]: {1: "a"},
    list[str]: ["a"],
    dict[str, str]: {"a": "b"},
    dict[str, list[str]]: {"a": ["b"]},
    dict[str, dict[str, str]]: {"a": {"b": "c"}},
    Script: Script("fake.test"),
    list[Call]: [Call(1, "GetInfo", 1.5)],
    Literal["List", "Get"]: "Get",
    list[p.ListedDevice]: [p.ListedDevice("a.test", "pool", "dev-0", "")],
    p.Termination: p.Termination(ended=True, left_socket=False),
    p.Uptime: p.Uptime("a", "b"),
    p.RunCommand: shell("true"),
    p.CommandResult: p.CommandResult(None, "text"),
    p.CommandResult | None: p.CommandResult(0, ""),
    p.NodeState: p.NodeState({"/a": 1}, ["/"], ["lo"]),
    p.ProgramState | None: p.ProgramState(-9),
    p.StartProgram: p.StartProgram("a", ["true"], {}, "/", None),
    p.RunCommand | None: shell("true"),
    p.StandInState | None: p.StandInState([-9], keeps_exiting=False),
    p.Registration: REGISTRATION,
    list[p.Registration]: [REGISTRATION],
    p.ProcessFacts | None: p.ProcessFacts(1.5, True, "id"),
    list[p.DraCall]: [p.DraCall("NodePrepareResources", [{"uid": "a"}], 1.5)],
    list[p.DraReply]: [p.DraReply(1.5, claims={"a": {"error": "busy"}})],
    p.HealthHeard: p.HealthHeard([{"at": 1.5}], "OK"),
    list[p.TapRule]: [p.TapRule(1, "refuse", "NodePrepareResources", "default", None)],
    p.Usage | None: p.Usage(1, 2, 3, 4, 5, 6, 7),
    Fault | None: Fault("file", "kill", When(2, "write /a", lasting=True), 1.5),
    list[p.TracedCall]: [p.TracedCall("write", "/a", 1, "/a/b")],
    list[p.ApiRequest]: [p.ApiRequest("get nodes", 1)],
    list[p.ApiWrite]: [p.ApiWrite("create pods", "/api/v1/namespaces/n/pods/p", "manager", "7", True)],
    list[p.PendingUndo]: [p.PendingUndo("id", "restore /a", 0, None)],
}
REQUESTS = p.Request.__subclasses__()


@pytest.mark.parametrize("kind", REQUESTS, ids=lambda kind: kind.__name__)
def test_a_request_and_its_reply_cross_the_wire_unchanged(kind):
    request = kind(**{field.name: SAMPLES[field.type] for field in msgspec.structs.fields(kind) if field.required})
    reply, received = SAMPLES[kind.reply_type()], []
    handlers = [p.GetUndoLog.handled_by(lambda _: []), kind.handled_by(lambda got: received.append(got) or reply)]
    near, far = socket.socketpair()
    threading.Thread(target=rpc.answer, args=(far, dict(handlers)), daemon=True).start()

    def transport(method, arguments, _):
        near.sendall(rpc.encode_request(method, arguments))
        return rpc.decode_reply(replies.readline())

    with near, near.makefile("rb") as replies:
        assert AgentClient("node", transport, str).call(request) == reply
    assert received == [request]


def test_the_agent_serves_every_request(short_tmp, monkeypatch):
    monkeypatch.setattr(agent, "UNDO_FOLDER", short_tmp)
    assert set(agent.Agent().methods()) == {kind.__name__ for kind in REQUESTS}


def test_grpc_is_not_loaded_until_a_driver_is_called(node):
    def has_grpc():
        return "cygrpc" in Path(f"/proc/{node.process.pid}/maps").read_text()

    node.call(p.WriteScript(Script("fake.test")))
    node.call(p.Registrations("", get_info=False, seconds=LONG))
    assert not has_grpc()
    node.call(p.CallDriver(str(node.folder / "none.sock"), "v1", []))
    assert has_grpc()


@pytest.mark.parametrize(
    "sent",
    [
        shell("true"),
        p.RunUndoable("id", shell("true"), shell("true", seconds=1)),
        p.CallDriver("/dra.sock", "v1", [p.DraCall("", [], 1), p.DraCall("", [], LONG)]),
        p.WatchHealth("/dra.sock", "service", 1, LONG),
        p.StopProgram("driver", False, LONG),
        p.Registrations("", True, LONG),
        p.Undo("id"),
        p.UndoAll(),
    ],
    ids=lambda sent: type(sent).__name__,
)
def test_the_transport_waits_for_a_requests_own_time_too(sent):
    waits = []

    def transport(method, _, seconds):
        waits.append(seconds)
        pending = [p.PendingUndo("id", "", LONG, None)]
        return msgspec.to_builtins(pending if method == "GetUndoLog" else SAMPLES[sent.reply_type()])

    AgentClient("node", transport, str).call(sent)
    assert waits[-1] >= LONG + Deadline.CALL_TIMEOUT.seconds


def test_commands_and_the_nodes_state(node):
    folder = str(node.state.parent)
    assert node.call(shell("cat checkpoint.json; exit 3", folder)) == p.CommandResult(3, "sound")
    assert node.call(shell("sleep 600", seconds=0.01)).code is None
    assert node.call(p.FilesContaining([folder], "oun")) == [str(node.state)]
    assert node.call(p.FilesContaining([folder], "other")) == []
    state = node.call(p.GetNodeState([folder, f"{folder}/missing"]))
    assert state.files == {str(node.state): 5}
    assert "/proc" in state.mounts
    assert "lo" in state.links
