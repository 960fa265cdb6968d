"""A kubelet whose folder is not the stock one, and what the smoke test makes of a cluster's replies."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from dra_conformance.cluster.agent_pod import AgentPods
from dra_conformance.cluster.existing import smoke
from dra_conformance.driver.oracles.state_rules import Comparison, Snapshot
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.kube import kinds
from dra_conformance.options.table import ClusterOptions
from node_common import node_root


@pytest.mark.parametrize("folder", ["kubelet", "/", "~/kubelet", "/var/../kubelet", "/a b", "/a\n", "C:\\kubelet"])
def test_a_folder_that_is_no_plain_absolute_path_is_refused(folder):
    with pytest.raises(UsageError, match="--kubelet-root-dir takes"):
        ClusterOptions(kubelet_root_dir=folder)


def test_kind_takes_only_the_stock_folder():
    assert ClusterOptions("kind", kubelet_root_dir="/var/lib/kubelet/").kubelet_root == "/var/lib/kubelet"
    with pytest.raises(UsageError, match="existing or native"):
        ClusterOptions("kind", kubelet_root_dir="/data/kubelet")


def test_the_state_oracle_spares_the_kubelets_mounts_and_no_others():
    mounts = {f"{root}/pods/1/volumes/a" for root in ("/data/kubelet", "/data/kubelet/plugins/driver")}
    comparison = Comparison([], repeated=True, kubelet_root="/data/kubelet")

    assert comparison.differences(Snapshot(), Snapshot(mounts=frozenset(mounts))) == {
        "mounts": ["/data/kubelet/plugins/driver/pods/1/volumes/a is still mounted"]
    }


def test_a_link_to_the_kubelets_folder_is_followed_on_the_node(tmp_path, monkeypatch, request):
    for folder in ("var/lib", "snap/7"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "var/lib/kubelet").symlink_to("/snap/current/kubelet")
    (tmp_path / "snap/current").symlink_to("7")
    for name, value in {"NODE_ROOT": tmp_path, "IN_POD": True, "KUBELET_ROOT": Path("/var/lib/kubelet")}.items():
        monkeypatch.setattr(node_root, name, value)
    node_root.real_kubelet_root.cache_clear()
    request.addfinalizer(node_root.real_kubelet_root.cache_clear)

    assert node_root.on_node("/var/lib/kubelet/plugins") == tmp_path / "snap/7/kubelet/plugins"


def test_the_folder_is_told_by_the_agents_own_volumes():
    mounts = ["/", "/data/pods/kubelet/pods/own/volumes/token", "/nested/kubelet/pods/other/volumes/token"]

    assert smoke.kubelet_roots(mounts, "own") == ["/data/pods/kubelet"]


def pod(phase="Pending", **state):
    return {
        "metadata": {"name": "pod", "uid": "1"},
        "spec": {"nodeName": "node", "containers": [{"image": "agent"}]},
        "status": {"phase": phase, "containerStatuses": [{"name": "one", "state": state}]},
    }


@pytest.mark.parametrize(
    ("seen", "words"),
    [
        (pod(waiting={"message": "CDI device injection failed: unresolvable CDI devices"}), "cdi_spec_dirs"),
        (pod("Failed", terminated={"exitCode": 137, "reason": "OOMKilled"}), "cannot run.*OOMKilled"),
        (None, "is gone"),
    ],
)
def test_a_smoke_test_that_cannot_pass_ends_at_once(seen, words):
    assert not smoke.verdict(pod(waiting={"reason": "ContainerCreating"}))
    with pytest.raises(HarnessError, match=words):
        smoke.verdict(seen)


@pytest.mark.parametrize(
    ("reason", "event", "words"),
    [
        ("ErrImagePull", "", "--platform linux/arm64"),
        ("ContainerCreating", 'SetUp failed for volume "plugins" : read-only file system', "--kubelet-root-dir"),
    ],
)
def test_an_agent_that_will_never_start_is_not_waited_for(reason, event, words):
    found = {
        kinds.POD: pod(waiting={"reason": reason}),
        kinds.NODE: {"status": {"nodeInfo": {"architecture": "arm64"}}},
    }
    api = SimpleNamespace(get=lambda kind, *_: found[kind], all=lambda *_, **__: [{"message": event}])

    with pytest.raises(HarnessError, match=words):
        AgentPods(api, "run").wait_until_running(["node"])
