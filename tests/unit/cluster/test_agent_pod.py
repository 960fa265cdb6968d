"""The stream to an agent, through a real relay, and the name of the agent's image."""

import re
import sys
import threading
from contextlib import closing, suppress

import pytest

from dra_conformance.cluster import agent_image, agent_stream, workload_image
from dra_conformance.cluster.agent_pod import AgentPods
from dra_conformance.cluster.agent_stream import ProcessStream, StreamTransport
from dra_conformance.errors import UsageError
from dra_conformance.waiting import deadlines
from node_agent.protocol import rpc

SECONDS = deadlines.Deadline.CALL_TIMEOUT.seconds


class Relayed:
    def __init__(self, address):
        self.address, self.streams, self.cuts = address, [], 0
        self.transport = StreamTransport(self.open)
        self.methods = {"Clock": lambda: 0, "echo": lambda text: text, "cut": self.cut}

    def open(self):
        self.streams.append(ProcessStream([sys.executable, "-m", "node_agent", "relay", str(self.address)]))
        return self.streams[-1]

    def cut(self):
        self.cuts += 1
        self.streams[-1]._process.kill()
        self.streams[-1]._process.wait()


@pytest.fixture
def relayed(short_tmp):
    relayed = Relayed(short_tmp / "agent.sock")

    def serve():
        with suppress(OSError):
            rpc.serve(listener, relayed.methods)

    with rpc.listen(relayed.address) as listener, closing(relayed.transport):
        threading.Thread(target=serve, daemon=True).start()
        yield relayed


def test_calls_share_one_stream_whatever_their_size_or_outcome(relayed):
    long = "line\n" * 100_000
    assert relayed.transport("echo", {"text": long}, SECONDS) == long
    with pytest.raises(rpc.RemoteError):
        relayed.transport("unknown", {}, SECONDS)
    assert relayed.transport("echo", {"text": "again"}, SECONDS) == "again"
    assert len(relayed.streams) == 1


def test_a_stream_that_was_cut_while_quiet_is_replaced(relayed, monkeypatch):
    monkeypatch.setattr(agent_stream, "_TRUSTED_SECONDS", 0)
    relayed.transport.connect()
    relayed.cut()

    assert relayed.transport("echo", {"text": "back"}, SECONDS) == "back"
    assert len(relayed.streams) == 2


def test_a_call_whose_reply_is_lost_is_not_sent_again(relayed):
    with pytest.raises(ConnectionError):
        relayed.transport("cut", {}, SECONDS)

    assert relayed.transport("echo", {"text": "back"}, SECONDS) == "back"
    assert relayed.cuts == 1


def test_a_stream_that_ends_says_why():
    with closing(ProcessStream(["sh", "-c", "echo no such container >&2"])) as stream:
        stream.send(b"{}\n")
        with pytest.raises(ConnectionError, match="no such container"):
            stream.receive(deadlines.Deadline.API_CALL.seconds)


def test_pods_of_nodes_with_long_names_have_valid_names_of_their_own():
    names = {AgentPods(None, "run").pod_name(f"{'a' * 39}.{'b' * 200}{end}") for end in "12"}
    assert len(names) == 2
    assert all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) and len(name) < 64 for name in names)


def test_the_tag_follows_the_sources(monkeypatch):
    before, sources = agent_image.name(), agent_image._sources()
    monkeypatch.setattr(agent_image, "_sources", lambda: sources | {"fake_driver/agent.py": b"changed"})
    assert agent_image.name() != before


@pytest.mark.parametrize("registry", ["https://registry.example", "me:hunter2@registry.example", "a b", "host/UPPER"])
def test_a_bad_registry_is_refused_and_not_quoted(registry):
    with pytest.raises(UsageError, match="--image-registry") as refused:
        agent_image.name(registry)
    assert registry not in str(refused.value)


@pytest.mark.parametrize(("platform", "ending"), [("linux/amd64", "amd64"), ("linux/arm64/v8", "arm64")])
def test_images_are_listed_under_the_registry_and_for_the_nodes_architecture(cli, platform, ending):
    listed = cli("images", "list", "--image-registry=registry.example:5000/team/", f"--platform={platform}").expect(0)
    assert re.fullmatch(rf"registry\.example:5000/team/agent:[0-9a-f]{{12}}-{ending}\n", listed.stdout)


def test_a_platform_that_no_node_can_have_is_refused(cli):
    cli("images", "build", "--platform=darwin/arm64").expect_error(2, "such as linux/amd64")
    cli("images", "build", "--platform=linux/s390x").expect_error(3, "pinned for s390x", "--engine docker")


def test_applets_are_read_without_running_busybox():
    busybox = b"\0[\0[[\0]]\0 [\0[[\0busybox\0mkfs.vfat\0run-init\0sh\0\0other\0"
    assert workload_image.applets(busybox) == ["[", "[[", "mkfs.vfat", "run-init", "sh"]
