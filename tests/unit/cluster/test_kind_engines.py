"""The kind backend on each kind of engine. A script stands in for the engine's command."""

import json
import shutil
import tarfile
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.cluster import agent_image, backends
from dra_conformance.cluster.kind import engine, packages, plan
from dra_conformance.cluster.kind.backend import KindBackend
from dra_conformance.cluster.kind.engine_info import EngineInfo, parse_info
from dra_conformance.cluster.native.backend import NativeBackend
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.errors import HarnessError
from dra_conformance.options.table import ClusterOptions
from dra_conformance.waiting import deadlines
from tools.private_engine.published_ports import loopback_ports

EVERY_CONTROLLER = "cpu cpuset memory pids"


def podman_info(version="5.4.2", rootless=False, cgroups=2, controllers=EVERY_CONTROLLER):
    host = {"cgroupVersion": f"v{cgroups}", "cgroupControllers": controllers.split() or None}
    return json.dumps({"host": host | {"security": {"rootless": rootless}}, "version": {"Version": version}})


def docker_info(version="26.1.5+dfsg1", rootless=False, cgroups=2, controllers=EVERY_CONTROLLER):
    flags = {"cpu": "CPUShares", "cpuset": "CPUSet", "memory": "MemoryLimit", "pids": "PidsLimit"}
    return json.dumps(
        {
            "ServerVersion": version,
            "CgroupVersion": str(cgroups),
            "CgroupDriver": "systemd" if controllers else "none",
            "SecurityOptions": ["name=seccomp,profile=builtin", *["name=rootless"] * rootless],
            **{flag: name in controllers.split() or not controllers for name, flag in flags.items()},
        }
    )


def answering(info):
    return f"""case "$1" in info) echo '{info}';; image) exit 1;; esac"""


@pytest.fixture
def engines(tmp_path, monkeypatch):
    """Puts scripts of the given names and bodies on an otherwise empty PATH, with an empty cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DRA_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv(engine.PROVIDER_VARIABLE, raising=False)

    def install(**bodies):
        for name, body in bodies.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)

    return install


def test_the_first_engine_that_answers_is_taken(engines):
    with pytest.raises(HarnessError, match="needs Docker or Podman"):
        engine.find()
    engines(docker="echo daemon is down >&2; exit 1")
    with pytest.raises(HarnessError, match=r"start Docker or Podman.*daemon is down"):
        engine.find()
    engines(podman="true")
    assert engine.find().program == "podman"


def test_a_cluster_keeps_to_the_engine_that_it_began_on(engines, monkeypatch):
    engines(docker='echo "$DOCKER_HOST/$DOCKER_CONTEXT"')
    monkeypatch.setenv("DOCKER_HOST", "first")
    monkeypatch.delenv("DOCKER_CONTEXT", raising=False)
    found = engine.find()

    monkeypatch.setenv("DOCKER_HOST", "second")
    monkeypatch.setenv("DOCKER_CONTEXT", "other")

    assert found.run("ps") == "first/"


@pytest.mark.parametrize(
    ("pull", "words"), [("echo no route >&2; exit 1", "no route"), ("exec /bin/sleep 600", "the registry was silent")]
)
def test_auto_passes_over_kind_when_the_image_cannot_be_pulled(engines, monkeypatch, capsys, pull, words):
    engines(docker=f'case "$1" in image) exit 1;; pull) {pull};; esac', kind="echo kind v0.31.0")
    monkeypatch.setattr(deadlines, "_scale", 0.1)
    monkeypatch.setattr(NativeBackend, "obstacles", lambda _: [])
    monkeypatch.setattr(NativeBackend, "prepare", lambda _: None)

    assert backends.choose(ClusterOptions(), "run").name == "native"

    assert words in capsys.readouterr().err


@pytest.mark.parametrize("first_lines", ["v1: Pulling from kindest/node", "Trying to pull x\\nCopying blob 1"])
def test_a_pull_that_the_registry_has_answered_may_take_its_time(engines, monkeypatch, first_lines):
    engines(docker=f'[ "$1" = pull ] || exit 0; printf "{first_lines}\\n"; until [ -e $0.go ]; do /bin/sleep 0.1; done')
    found = engine.installed()[0]
    monkeypatch.setattr(deadlines, "_scale", 0.05)
    monkeypatch.setattr("builtins.print", lambda *_, **__: Path(f"{shutil.which('docker')}.go").touch())

    found.pull("image")

    assert Path(f"{shutil.which('docker')}.go").exists()


def test_an_engine_that_sees_none_of_our_folders_saves_and_builds(engines, tmp_path):
    """As snap's Docker, which has a /tmp of its own."""
    engines(docker='case "$*" in *\\ /*|*=/*) exit 1;; save*) echo archive;; build*) /bin/cat > "$0.context";; esac')

    engine.installed()[0].save("image", tmp_path / "saved")
    agent_image.build_with_engine(["docker"])

    assert (tmp_path / "saved").read_text() == "archive\n"
    with tarfile.open(tmp_path / "docker.context") as context:
        assert {"Dockerfile", "node_agent/agent.py"} <= set(context.getnames())


@pytest.mark.parametrize("private", [False, True])
def test_a_folder_outlives_a_sweep_while_its_containers_may(engines, state, tmp_path, private):
    engines(docker="exit 1")
    variables = {"PATH": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/absent.sock"}
    docker = engine.Engine("docker", variables | ({engine.PRIVATE_VARIABLE: "true"} if private else {}))
    folder = ClusterFolder.named("left")
    folder.create("kind")
    plan.plan_file(folder).write_bytes(
        msgspec.json.encode(plan.KindPlan("dra-0", docker, str(tmp_path / "kind"), "i", 1))
    )
    folder.owner.release()

    assert backends.sweep_abandoned() == (["left"] if private else [])

    assert folder.path.exists() != private
    # pytest-kind would have downloaded to a path that does not exist.
    assert not (tmp_path / "kind").exists()


def test_a_docker_that_is_podman_is_called_podman(engines, monkeypatch):
    engines(docker=f"echo Emulate Docker CLI using podman >&2; {answering(podman_info())}")
    with pytest.raises(HarnessError, match="`docker` is Podman under another name: put `podman` on PATH"):
        engine.find()

    engines(podman=answering(podman_info()))
    assert engine.find().environment()[engine.PROVIDER_VARIABLE] == "podman"

    monkeypatch.setenv(engine.PROVIDER_VARIABLE, "docker")
    with pytest.raises(HarnessError, match=f"set {engine.PROVIDER_VARIABLE} to podman"):
        engine.find()


def test_docker_itself_comes_before_podman(engines):
    engines(docker=answering(docker_info()), podman=answering(podman_info()))

    assert engine.find().program == "docker"


@pytest.mark.parametrize(
    ("kubernetes", "info", "kind"),
    [
        ("1.34.3", docker_info("28.2.2"), "0.31.0"),
        ("1.34.3", podman_info("5.8.6"), "0.31.0"),
        ("1.34.3", podman_info("6.0.0-rc1"), "0.33.0"),
        ("1.37.0", podman_info("4.9.3"), "0.33.0"),
    ],
)
def test_the_release_of_kind_suits_kubernetes_and_the_engine(kubernetes, info, kind):
    assert str(packages.kind_for(kubernetes, parse_info(info))) == kind


@pytest.mark.parametrize(("program", "info"), [("docker", docker_info), ("podman", podman_info)])
@pytest.mark.parametrize(
    ("facts", "obstacle", "note"),
    [
        ({"cgroups": 1}, None, "cgroup v1"),
        ({"rootless": True}, None, "rootless, cgroup v2"),
        ({"rootless": True, "controllers": "cpu memory pids"}, None, "checks that hand out cores are skipped"),
        ({"rootless": True, "controllers": "memory pids"}, "lacks the cgroup controllers cpu. ", None),
        ({"rootless": True, "controllers": ""}, "lacks the cgroup controllers cpu, memory, pids", None),
        ({"rootless": True, "cgroups": 1, "controllers": ""}, "rootless on cgroup v1", None),
    ],
)
def test_what_a_rootless_engine_lacks_is_named(engines, program, info, facts, obstacle, note):
    engines(**{program: answering(info(**facts))})
    backend = KindBackend(ClusterOptions("kind"), "run")

    assert [obstacle in found for found in backend.obstacles()] == ([True] if obstacle else [])
    if note:
        assert note in "\n".join(backend.notes())
        assert ("skipped" in "\n".join(backend.notes())) == ("skipped" in note)


KEYS = st.sampled_from(["host", "version", "Version", "security", "rootless", "CgroupDriver", "ServerVersion"])


@given(st.text() | st.recursive(st.none() | st.text(), lambda inner: st.dictionaries(KEYS, inner)).map(json.dumps))
def test_a_strange_reply_to_info_holds_nothing_against_the_engine(text):
    assert parse_info(text) == EngineInfo()


def test_only_listeners_on_loopback_are_brought_to_the_host():
    table = """  sl  local_address rem_address   st
   0: 0100007F:9C41 00000000:0000 0A
   1: 0100590A:0035 00000000:0000 0A
   2: 0100007F:9C42 0100007F:9C41 01
"""
    assert loopback_ports(table) == {40001}
