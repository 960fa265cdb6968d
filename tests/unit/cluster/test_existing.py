"""The rules of the existing backend, and what it says of a bad kubeconfig."""

import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.catalogue.needs import Feature, Needs
from dra_conformance.cluster.agent_pod import DEVICE_STATUS_RULE, RULES
from dra_conformance.cluster.existing import discovery, nodes, permissions
from dra_conformance.cluster.existing.backend import refusal
from dra_conformance.cluster.existing.runs import RunNamespace
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.skips import SkipKind

CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
GPU = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
SECRET = "hunter2hunter2"


def node(name, *, ready="True", labels=None, system="linux", kubelet="v1.34.3-gke.1", architecture="amd64", **spec):
    info = {"operatingSystem": system, "kubeletVersion": kubelet, "architecture": architecture}
    status = {"conditions": [{"type": "Ready", "status": ready}], "nodeInfo": info}
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": spec, "status": status}


def chosen(listed, *asked):
    return [found["metadata"]["name"] for found in nodes.choose(listed, asked)]


def test_the_default_is_two_open_workers():
    listed = [node("z"), node("y"), node("x"), node("a", labels=CONTROL_PLANE), node("b", taints=[GPU])]
    assert chosen(listed) == ["x", "y"]
    assert chosen(listed[3:]) == ["a"]
    assert chosen(listed, "b", "a", "b") == ["b", "a"]


def test_the_nodes_of_a_run_have_one_architecture():
    listed = [node("a", architecture="arm64"), node("b"), node("c", architecture="arm64")]
    assert chosen(listed) == ["a", "c"]
    with pytest.raises(UsageError, match="amd64 and arm64"):
        chosen(listed, "a", "b")


@pytest.mark.parametrize(
    ("unfit", "why"),
    [
        ({"ready": "Unknown"}, "not Ready"),
        ({"unschedulable": True}, "cordoned"),
        ({"system": "windows"}, "windows"),
        ({"kubelet": "v1.33.9"}, "too old"),
        ({"taints": [{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}]}, "disk-pressure"),
    ],
)
def test_an_unfit_node_is_never_used(unfit, why):
    with pytest.raises(HarnessError, match=why):
        chosen([node("a", **unfit)], "a")
    with pytest.raises(HarnessError, match="Name one with --node"):
        chosen([node("a", **unfit)])


def test_a_mistyped_node():
    with pytest.raises(UsageError, match="Did you mean worker-1"):
        chosen([node("worker-1")], "worker1")


def test_only_taints_that_reserve_a_node_are_tolerated():
    trouble = {"key": "node.kubernetes.io/memory-pressure", "effect": "NoSchedule"}
    tolerated = nodes.tolerations_for(node("a", taints=[GPU, trouble]))
    assert tolerated == [{"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}]


@pytest.mark.parametrize(
    ("needs", "kind"),
    [
        (Needs(reboots=True), SkipKind.NO_NODE_CONTROL),
        (Needs(restarts_kubelet=True, stops_kubelet=True), SkipKind.NO_NODE_CONTROL),
        (Needs(pod_gc_threshold=1), SkipKind.CLUSTER_SETTING),
        (Needs(stock_sync=True), SkipKind.CLUSTER_SETTING),
        (Needs(nodes=2), SkipKind.TOO_FEW_NODES),
        (Needs(fills_node=True), SkipKind.DISRUPTIVE),
        (Needs(restarts_kubelet=True), SkipKind.DISRUPTIVE),
    ],
)
def test_typed_skips(needs, kind):
    assert refusal(needs, node_count=1, stock_sync=False, may_disrupt=False).kind == kind
    with_everything = refusal(needs, node_count=2, stock_sync=True, may_disrupt=True)
    assert (with_everything is None) == (kind != SkipKind.NO_NODE_CONTROL and needs.pod_gc_threshold is None)


@given(st.dictionaries(st.from_regex(r"[A-Z][A-Za-z0-9]{0,12}", fullmatch=True), st.booleans()))
def test_gates_are_read_from_metrics(gates):
    lines = [f'kubernetes_feature_enabled{{name="{name}",stage="BETA"}} {int(on)}' for name, on in gates.items()]
    noise = ["# TYPE kubernetes_feature_enabled gauge", 'other_kubernetes_feature_enabled{name="other"} 1']
    assert discovery.parse_gates("\n".join(noise + lines)) == gates


@pytest.mark.parametrize(
    ("components", "verdict"),
    [
        ([{"A": True}, {"A": True}], True),
        ([{"A": True}, {"A": False}], False),
        ([{}, {"A": False}], False),
        ([{}, {"A": True}], None),
        ([{"B": False}], True),
    ],
)
def test_a_gate_that_cannot_be_read_is_not_taken_as_on(components, verdict):
    assert discovery.all_on(["A"], components) is verdict


def test_only_a_disruptive_run_on_the_same_node_clashes():
    gentle, rough = RunNamespace("1", ["a", "b"], False), RunNamespace("2", ["b"], True)
    assert gentle.clashes_with(rough)
    assert rough.clashes_with(gentle)
    assert not rough.clashes_with(rough)
    assert not gentle.clashes_with(RunNamespace("3", ["a"], False))
    assert not rough.clashes_with(RunNamespace("3", ["a"], True))


def test_the_users_role_holds_all_that_it_must_grant_to_the_agent():
    def granted(*rules):
        return {
            (rule["apiGroups"][0], name, verb) for rule in rules for name in rule["resources"] for verb in rule["verbs"]
        }

    older, newer = (set(permissions.needed(features)) for features in ([], [Feature.CLAIM_STATUS_PERMISSION]))
    assert granted(*RULES) <= older
    assert granted(DEVICE_STATUS_RULE) <= newer - older


PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", f"echo {SECRET} >&2; false"]}


@pytest.mark.parametrize(
    ("user", "server", "code", "cause"),
    [
        ({"token": f"{SECRET}\nmore"}, "https://127.0.0.1:{port}", 2, "line break"),
        ({"token": SECRET}, f"https://me:{SECRET}@127.0.0.1:port", 2, "Cannot use the kubeconfig"),
        ({"token": SECRET}, f"https://me:{SECRET}@127.0.0.1:{{port}}", 3, "does not answer"),
        ({"exec": PLUGIN}, "https://127.0.0.1:{port}", 3, "credential plugin failed"),
    ],
)
def test_a_bad_kubeconfig_gets_one_message_without_its_secret(cli, closed_port, user, server, code, cause):
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": server.format(port=closed_port)}}],
        "users": [{"name": "it", "user": user}],
    }
    (cli.folder / "kubeconfig").write_text(json.dumps(config))

    done = cli("clean", "--kubeconfig=kubeconfig")

    done.expect_error(code, cause)
    assert SECRET not in repr(done)


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_clean_never_reads_the_default_kubeconfig(cli):
    (cli.folder / "default").touch()
    cli("clean", env={"KUBECONFIG": "default"}).expect_error(2, "--kubeconfig")
