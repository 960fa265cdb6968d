"""The node agent as a process of its own, with a folder for a node."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

import grpc
import msgspec
import pytest
from support.cli import CHECKOUT

from dra_conformance.cluster.agent import AgentClient
from dra_conformance.errors import HarnessError
from dra_conformance.kube.waiting import Deadline, wait_for
from fake_driver.calls import Call
from fake_driver.protos import registration_pb2
from fake_driver.script import Script
from fake_driver.serving import serve
from node_agent import agent, damage, node_files, processes, rpc
from node_agent import protocol as p
from node_agent.silence import Silence
from node_agent.undo_log import UndoLog

LONG = 600
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="namespaces need root")


def shell(script, folder="/", seconds=LONG):
    return p.RunCommand(["sh", "-ec", script], {}, str(folder), seconds)


class Node:
    def __init__(self, folder):
        self.folder, self.homes, self.registry = folder, folder / "homes", folder / "plugins_registry"
        self.state = folder / "plugins/driver/checkpoint.json"
        self.registry.mkdir()
        self.state.parent.mkdir(parents=True)
        self.state.write_text("sound")
        self.environment = os.environ | {
            "PYTHONPATH": str(CHECKOUT),
            "NODE_NAME": "node",
            "KUBECONFIG": "none",
            "FAKE_DRIVER_HOMES": str(self.homes),
            "KUBELET_ROOT": str(folder),
            "CDI_ROOT": str(folder / "cdi"),
        }
        self.call = AgentClient("node", self._transport, str).call

    def _transport(self, method, arguments, seconds):
        return rpc.call(self.folder / "agent.sock", method, seconds, **arguments)

    def start(self):
        with rpc.listen(self.folder / "agent.sock") as listener:
            command = [sys.executable, "-m", "node_agent", "serve", f"--fd={listener.fileno()}"]
            self.process = subprocess.Popen(command, env=self.environment, pass_fds=[listener.fileno()])
        self.call(p.Clock())

    def end(self):
        self.process.terminate()
        self.process.wait()

    def break_things(self):
        """The undo command notes what it finds, which shows the order of the replay."""
        self.call(p.DamageFiles("state", [str(self.state.parent)]))
        undo = shell(f"grep -c damaged {self.state} > seen; rm broken", self.folder)
        self.call(p.RunUndoable("device", shell("touch broken", self.folder), undo))
        assert b"damaged" in self.state.read_bytes()
        assert (self.folder / "broken").exists()

    def is_repaired(self):
        return not list(self.homes.glob("*")) and self.state.read_bytes() == b"sound" and self._undone_newest_first()

    def _undone_newest_first(self):
        return not (self.folder / "broken").exists() and (self.folder / "seen").read_text() == "1\n"


@pytest.fixture
def node(short_tmp):
    node = Node(short_tmp)
    node.start()
    yield node
    node.end()


@contextmanager
def running(*command, **options):
    """A process that says when it is ready, and ends with its standard input."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


# The protocol

REGISTRATION = p.Registration("/reg.sock", 7, 1.5, None, "/dra.sock", "DRAPlugin", "driver", ("v1.DRAPlugin",))
SAMPLES = {
    type(None): None,
    str: "tëxt",
    bytes: b"\x00\xff\n",
    bool: True,
    int: 3,
    float: 1.5,
    str | None: "text",
    list[int]: [0, 1],
    list[str]: ["a"],
    dict[str, str]: {"a": "b"},
    dict[str, list[str]]: {"a": ["b"]},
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
    p.Registration: REGISTRATION,
    list[p.Registration]: [REGISTRATION],
    p.ProcessFacts | None: p.ProcessFacts(1.5, True, "id"),
    list[p.DraCall]: [p.DraCall("NodePrepareResources", [{"uid": "a"}], 1.5)],
    list[p.DraReply]: [p.DraReply(1.5, claims={"a": {"error": "busy"}})],
    p.HealthHeard: p.HealthHeard([{"at": 1.5}], "OK"),
    list[p.TapRule]: [p.TapRule(1, "refuse", "NodePrepareResources", "default", None)],
    p.Usage | None: p.Usage(1, 2, 3, 4, 5, 6, 7),
    p.FileFault | None: p.FileFault("kill", 1),
    list[p.FileOperation]: [p.FileOperation("write", "/a", 1, "/a/b")],
    p.ApiFault | None: p.ApiFault("refuse", 1),
    list[p.ApiRequest]: [p.ApiRequest("get nodes", 1)],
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


# The undo log


def test_the_log_is_replayed_on_request(node):
    node.break_things()
    node.call(p.UndoAll())
    assert node.is_repaired()


def test_the_log_is_replayed_and_the_tap_closed_on_silence(node):
    node.call(p.OpenTap(REGISTRATION, 0))
    node.break_things()
    assert list(node.registry.iterdir())

    node.call(p.Heartbeat(0.01))

    wait_for("the replay", node.is_repaired)
    assert list(node.registry.iterdir()) == []


def test_the_log_is_replayed_when_an_agent_starts(node):
    node.break_things()
    node.process.kill()
    node.process.wait()
    assert not node.is_repaired()

    node.start()

    assert node.is_repaired()


def test_an_agent_that_ends_replays_the_log_and_leaves_no_files(node):
    node.break_things()
    node.call(p.StartProgram("driver", ["sleep", "600"], {}, "/", None))
    node.call(p.StopProgram("driver", True, 0))

    node.end()

    assert node.is_repaired()
    assert not node.homes.exists()


def test_a_request_in_hand_is_no_silence():
    now = [0]
    silence = Silence(lambda: now[0])
    silence.allow(10)
    with silence.request():
        pass
    with silence.request():
        now[0] = 1000
        assert not silence.has_fallen()
    now[0] = 1009
    assert not silence.has_fallen()
    now[0] = 1010
    assert [silence.has_fallen(), silence.has_fallen()] == [True, False]


def test_a_long_command_is_no_silence(node):
    node.break_things()
    script = f"touch begun; until test -e go-on; do sleep 0.05; done; sleep 1; grep -q damaged {node.state}"
    results = []
    command = threading.Thread(target=lambda: results.append(node.call(shell(script, node.folder))))
    command.start()
    wait_for("the command", (node.folder / "begun").exists)

    node.call(p.Heartbeat(0.01))
    (node.folder / "go-on").touch()
    command.join()

    assert results == [p.CommandResult(0, "")]
    wait_for("the replay", node.is_repaired)


def test_an_entry_whose_undo_fails_stays_and_holds_up_no_other(node):
    node.break_things()
    node.call(p.RunUndoable("stuck", shell("true"), shell("test -e cured || { echo jammed; exit 4; }", node.folder)))

    node.call(p.UndoAll())
    node.end()
    node.start()

    assert node.state.read_text() == "sound"
    assert [(left.undo_id, left.failure) for left in node.call(p.GetUndoLog())] == [
        ("stuck", "it exited with 4: jammed")
    ]
    (node.folder / "cured").touch()
    assert node.call(p.Undo("stuck")) == p.CommandResult(0, "")
    assert node.is_repaired()


def test_forgotten_unknown_and_reused_ids(node):
    node.break_things()
    with pytest.raises(HarnessError, match="already has an entry"):
        node.call(p.DamageFiles("state", [str(node.state)]))

    for request in (p.Undo("unknown"), p.Forget("unknown"), p.Forget("device"), p.UndoAll()):
        assert node.call(request) is None

    assert (node.folder / "broken").exists()
    assert node.state.read_text() == "sound"


def test_only_state_is_damaged_and_it_is_restored_whatever_the_driver_did(node):
    folder = node.state.parent
    for name, text in {"removed": "a", "a.lock": "b", "a.log": "c", "empty": "", "tool": "d"}.items():
        (folder / name).write_text(text)
    (folder / "tool").chmod(0o755)
    node.state.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(node.state, 12, 34)

    def contents():
        return {file.name: (file.read_bytes(), *ownership(file)) for file in folder.iterdir()}

    def ownership(file):
        return file.stat().st_mode, file.stat().st_uid, file.stat().st_gid

    before = contents()
    assert node.call(p.DamageFiles("id", [str(folder), str(node.state)])) == [str(node.state), str(folder / "removed")]
    assert contents().keys() == before.keys()
    assert ownership(node.state) == before[node.state.name][1:]
    (folder / "removed").unlink()
    node.state.unlink()
    node.state.write_text("afresh")

    node.call(p.Undo("id"))

    assert contents() == before


def test_only_cdi_specs_that_are_still_missing_are_restored_also_from_a_copy(short_tmp, monkeypatch):
    def cannot_link(*_):
        raise OSError("another file system")

    monkeypatch.setattr(os, "link", cannot_link)
    monkeypatch.setattr(node_files, "CDI_FOLDERS", (str(short_tmp),))
    specs = [short_tmp / "a.json", short_tmp / "b.json"]
    for spec in specs:
        spec.write_text("old")
    log = UndoLog(short_tmp / "log", run=None)

    damage.Damage(log, None).remove_cdi_specs(p.RemoveCdiSpecs("id", list(map(str, specs))))
    assert not any(spec.exists() for spec in specs)
    specs[1].write_text("new")
    log.undo_all()

    assert {file.name: file.read_text() for file in short_tmp.iterdir()} == {"a.json": "old", "b.json": "new"}


@needs_root
def test_a_folder_is_read_only_wherever_the_process_has_it(node):
    folder, elsewhere = node.state.parent, node.folder / "else where"
    elsewhere.mkdir()
    script = f"mount --bind {folder.parent} '{elsewhere}'; echo ready; exec cat"
    with running("unshare", "--mount", "sh", "-ec", script) as driver:

        def writable():
            return [os.access(f"/proc/{driver.pid}/root{path}", os.W_OK) for path in (folder, elsewhere / "driver")]

        node.call(p.MakeReadOnly("first", driver.pid, str(folder)))
        assert writable() == [False, False]
        assert os.access(folder, os.W_OK)
        node.call(p.Undo("first"))
        assert writable() == [True, True]
        node.call(p.MakeReadOnly("second", driver.pid, str(folder)))

    node.call(p.Undo("second"))
    assert node.call(p.GetUndoLog()) == []


# The driver's sockets and process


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
