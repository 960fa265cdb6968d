"""The kind backend's parts that need no engine. A script stands in for the engine's command."""

import io
import re
import tarfile

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.cluster import backends
from dra_conformance.cluster.kind import definition, engine, janitor, node_image, packages, plan, recipe
from dra_conformance.cluster.native.backend import NativeBackend
from dra_conformance.cluster.needs import Settings
from dra_conformance.cluster.options import ClusterOptions
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.cluster.toolchain.kubernetes import COMPONENTS
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.kube import waiting

GATES = {name: {"Shared": True} for name in COMPONENTS} | {"kubelet": {"Shared": True, "Patched": False}}


def merged(config, kind):
    """What kind makes of the patches of one kind: each is a JSON merge patch."""

    def merge(old, new):
        both = isinstance(old, dict) and isinstance(new, dict)
        return old | {key: merge(old.get(key), value) for key, value in new.items()} if both else new

    result = {}
    for patch in map(yaml.safe_load, config["kubeadmConfigPatches"]):
        result = merge(result, patch) if patch["kind"] == kind else result
    return result


@given(st.builds(Settings, st.integers(1, 20), st.booleans(), st.none() | st.integers(0, 100)), st.booleans())
def test_settings_reach_the_configuration(settings, from_recipe):
    parts = definition.Parts(GATES, ["resource.k8s.io/v1alpha3"], from_recipe=from_recipe)

    config = yaml.safe_load(definition.render(settings, parts, None))

    kubelet, cluster = merged(config, "KubeletConfiguration"), merged(config, "ClusterConfiguration")
    assert [node["role"] for node in config["nodes"]] == ["control-plane", *["worker"] * settings.nodes]
    assert config["runtimeConfig"] == {"resource.k8s.io/v1alpha3": "true"}
    assert kubelet.get("syncFrequency") == (None if settings.stock_sync else "1s")
    assert kubelet["featureGates"] == GATES["kubelet"]
    assert cluster["scheduler"]["extraArgs"]["feature-gates"] == "Shared=true"
    threshold = cluster["controllerManager"]["extraArgs"].get("terminated-pod-gc-threshold", "None")
    assert threshold == str(settings.pod_gc_threshold)
    assert ("imageTag" in cluster["etcd"]["local"]) == from_recipe


def test_a_binding_timeout_reaches_the_scheduler(tmp_path):
    file = tmp_path / "scheduler.json"

    config = yaml.safe_load(definition.render(Settings(binding_timeout=6), definition.Parts(GATES, []), file))

    scheduler, (mount,) = merged(config, "ClusterConfiguration")["scheduler"], config["nodes"][0]["extraMounts"]
    assert mount["hostPath"] == str(file)
    assert scheduler["extraArgs"]["config"] == scheduler["extraVolumes"][0]["hostPath"] == mount["containerPath"]
    assert '"bindingTimeout": "6s"' in file.read_text()


def test_only_a_contributors_components_are_mounted_over():
    parts = definition.Parts(GATES, [], own_binaries=["kubelet", "kube-scheduler"])

    cluster = merged(yaml.safe_load(definition.render(Settings(), parts, None)), "ClusterConfiguration")

    mounted = [
        mount["mountPath"] for part in cluster.values() if "extraVolumes" in part for mount in part["extraVolumes"]
    ]
    assert mounted == ["/usr/local/bin/kube-scheduler"]


def test_published_images_are_pinned_to_their_version_and_a_digest():
    assert packages.published_images()
    for release, image in packages.published_images().items():
        assert re.fullmatch(rf"docker\.io/kindest/node:v{release}@sha256:[0-9a-f]{{64}}", image)


@pytest.mark.parametrize(
    ("asked", "image", "words"),
    [("1.20", None, "not pinned"), (None, "--privileged", "image's name"), ("1.34", "mine:1", "decides the version")],
)
def test_choices_that_cannot_be_meant(asked, image, words):
    with pytest.raises(UsageError, match=words):
        node_image.read_choice(asked, image)


def test_an_archive_does_not_show_who_unpacked_its_files(tmp_path):
    (tmp_path / "script").touch(0o600)
    output = io.BytesIO()

    recipe.write_tar(output, {"usr/bin/a": tmp_path / "script", "etc/a": tmp_path / "script", "b": recipe.Link("a")})

    with tarfile.open(fileobj=io.BytesIO(output.getvalue())) as tar:
        found = [(entry.name, entry.mode, entry.uid, entry.linkname) for entry in tar]
    assert found == [("usr/bin/a", 0o755, 0, ""), ("etc/a", 0o644, 0, ""), ("b", 0o755, 0, "a")]


def test_the_cause_is_picked_from_kinds_output():
    log = f"Creating\nERROR: failed to init {'x' * 900} exit 1\nI0101 noise\nerror: the kubelet is down\nmain.main\n"

    first, second = janitor.cause_in(log).splitlines()

    assert (first[:12], first[-6:], second) == ("ERROR: faile", "exit 1", "error: the kubelet is down")
    assert len(first) < 500
    assert janitor.cause_in("killed\n") == "killed"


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
    monkeypatch.setattr(waiting, "_scale", 0.1)
    monkeypatch.setattr(NativeBackend, "obstacles", lambda _: [])
    monkeypatch.setattr(NativeBackend, "prepare", lambda _: None)

    assert backends.choose(ClusterOptions(), "run").name == "native"

    assert words in capsys.readouterr().err


@pytest.mark.parametrize("private", [False, True])
def test_a_folder_outlives_a_sweep_while_its_containers_may(engines, state, tmp_path, private):
    engines(docker="exit 1")
    variables = {"PATH": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/absent.sock"}
    docker = engine.Engine("docker", variables | ({engine.PRIVATE_VARIABLE: "true"} if private else {}))
    folder = ClusterFolder.named("left")
    folder.create("kind")
    plan.plan_file(folder).write_bytes(msgspec.json.encode(plan.Plan("dra-0", docker, str(tmp_path / "kind"), "i", 1)))
    folder.owner.release()

    assert backends.sweep_abandoned() == (["left"] if private else [])

    assert folder.path.exists() != private
    # pytest-kind would have downloaded to a path that does not exist.
    assert not (tmp_path / "kind").exists()
