"""The kind backend's configuration, images and messages."""

import io
import re
import tarfile

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.catalogue.needs import Settings
from dra_conformance.cluster.kind import definition, janitor, node_image, packages, recipe
from dra_conformance.cluster.toolchain.releases import COMPONENTS
from dra_conformance.errors import UsageError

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
    parts = definition.KindParts(GATES, ["resource.k8s.io/v1alpha3"], from_recipe=from_recipe)

    config = yaml.safe_load(definition.render(settings, parts))

    kubelet, cluster = merged(config, "KubeletConfiguration"), merged(config, "ClusterConfiguration")
    assert [node["role"] for node in config["nodes"]] == ["control-plane", *["worker"] * settings.nodes]
    assert config["runtimeConfig"] == {"resource.k8s.io/v1alpha3": "true"}
    assert kubelet.get("syncFrequency") == (None if settings.stock_sync else "1s")
    assert kubelet["featureGates"] == GATES["kubelet"]
    assert cluster["scheduler"]["extraArgs"]["feature-gates"] == "Shared=true"
    threshold = cluster["controllerManager"]["extraArgs"].get("terminated-pod-gc-threshold", "None")
    assert threshold == str(settings.pod_gc_threshold)
    assert ("imageTag" in cluster["etcd"]["local"]) == from_recipe


def test_a_binding_timeout_reaches_the_scheduler_with_no_mount_from_this_machine():
    settings = Settings(binding_timeout=6)

    config = yaml.safe_load(definition.render(settings, definition.KindParts(GATES, [])))

    scheduler = merged(config, "ClusterConfiguration")["scheduler"]
    ((path, content),) = definition.node_files(settings).items() - definition.node_files(Settings()).items()
    assert scheduler["extraArgs"]["config"] == scheduler["extraVolumes"][0]["hostPath"] == path
    assert b'"bindingTimeout": "6s"' in content
    assert [node for node in config["nodes"] if "extraMounts" in node] == []


def test_the_api_server_finds_its_audit_policy_and_keeps_its_log_on_the_node():
    config = yaml.safe_load(definition.render(Settings(), definition.KindParts(GATES, [])))

    server = merged(config, "ClusterConfiguration")["apiServer"]
    ((path, content),) = definition.node_files(Settings()).items()
    policy, log = server["extraVolumes"]
    assert server["extraArgs"]["audit-policy-file"] == policy["hostPath"] == policy["mountPath"] == path
    assert server["extraArgs"]["audit-log-path"] == f"{log['hostPath']}/audit.log" == definition.AUDIT_LOG
    assert {rule["level"] for rule in yaml.safe_load(content)["rules"]} == {"Metadata", "None"}


def test_only_a_contributors_components_are_mounted_over():
    parts = definition.KindParts(GATES, [], own_binaries=["kubelet", "kube-scheduler"])

    cluster = merged(yaml.safe_load(definition.render(Settings(), parts)), "ClusterConfiguration")

    mounted = [
        mount["mountPath"] for part in cluster.values() if "extraVolumes" in part for mount in part["extraVolumes"]
    ]
    assert [path for path in mounted if "/bin/" in path] == ["/usr/local/bin/kube-scheduler"]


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
