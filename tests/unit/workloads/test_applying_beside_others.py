"""On an existing cluster, a manifest must not reach other people's pods."""

from types import SimpleNamespace

import pytest

from dra_conformance import Needs, Workloads
from dra_conformance.skips import CannotApply

RESOURCES = ("DeviceClass", "ResourceSlice", "DeviceTaintRule", "Node", "PriorityClass", "Pod")
THEIRS = {"metadata": {"name": "theirs"}, "spec": {"extendedResourceName": "their.example.com/gpu"}}


class Created(Exception):
    pass


class Api:
    def request(self, *_):
        return {"resources": [{"kind": one, "name": one.lower(), "namespaced": one == "Pod"} for one in RESOURCES]}

    def each(self, _, fields):
        return [THEIRS] if fields in ("", "spec.driver=their.example.com") else []

    def create_with_warnings(self, _, body):
        raise Created(body)


def body_of(kind, spec, namespace=None):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "mine", "namespace": namespace}, "spec": spec}


def apply(kind, spec, namespace=None, *, beside=()):
    cluster = SimpleNamespace(
        api=Api(),
        nodes=[SimpleNamespace(name="node-1", tolerations=[])],
        needs=Needs(cluster_wide=True),
        dedicated=False,
        handle=SimpleNamespace(workload_image="busybox", nodes=["node-1"]),
        owner_of_run=lambda: {"name": "run"},
    )
    Workloads(cluster, "own", "run").apply([body_of(kind, spec, namespace), *beside])


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("Node", {}),
        ("PriorityClass", {}),
        ("DeviceTaintRule", {"deviceSelector": {}}),
        ("DeviceTaintRule", {"deviceSelector": {"driver": "their.example.com"}}),
        ("ResourceSlice", {"driver": "their.example.com"}),
        ("DeviceClass", THEIRS["spec"]),
    ],
)
def test_the_check_is_skipped(kind, spec):
    with pytest.raises(CannotApply, match="could affect other people's pods"):
        apply(kind, spec)


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        ("DeviceTaintRule", {"deviceSelector": {"driver": "my.example.com"}}),
        ("ResourceSlice", {"driver": "my.example.com"}),
        ("DeviceClass", {"extendedResourceName": "my.example.com/gpu"}),
    ],
)
def test_what_concerns_only_the_run_goes_with_it(kind, spec):
    with pytest.raises(Created) as created:
        apply(kind, spec)

    assert created.value.args[0]["metadata"]["ownerReferences"] == [{"name": "run"}]


def test_a_pod_keeps_to_the_checks_namespace_and_nodes():
    with pytest.raises(Created) as created:
        apply("Pod", {"containers": [{"name": "main"}]}, "kube-system")

    pod = created.value.args[0]
    assert pod["metadata"]["namespace"] == "own"
    assert "'values': ['node-1']" in str(pod["spec"]["affinity"])
    with pytest.raises(ValueError, match="is bound to node-2, and the check's nodes are node-1"):
        apply("Pod", {"containers": [{"name": "main"}], "nodeName": "node-2"})


def slices_for(*nodes):
    return [body_of("ResourceSlice", {"driver": "my.example.com", "nodeName": node}) for node in nodes]


def test_a_pod_whose_devices_are_all_on_the_reporters_nodes_is_refused():
    with pytest.raises(ValueError, match=r"ResourceSlice mine is for kind-worker, .* replace=\{'kind-worker': node"):
        apply("Pod", {"containers": [{"name": "main"}]}, beside=slices_for("kind-worker", "kind-worker2"))


@pytest.mark.parametrize(
    ("kind", "spec", "nodes"),
    [
        ("Pod", {"containers": [{"name": "main"}]}, ["gone", "node-1"]),
        ("Pod", {"containers": [{"name": "main"}]}, ["gone", None]),
        ("DeviceClass", {}, ["gone"]),
    ],
)
def test_a_slice_may_otherwise_be_for_a_node_that_is_gone(kind, spec, nodes):
    with pytest.raises(Created):
        apply(kind, spec, beside=slices_for(*nodes))
