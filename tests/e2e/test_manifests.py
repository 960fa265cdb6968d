"""Checks that apply manifests, one after another on a cluster that outlives them."""

from contextlib import closing
from types import SimpleNamespace

import pytest
import yaml
from support.cli import Results
from support.kept import attach, kept_cluster

from dra_conformance import Deadline, Feature, wait_for
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Kind
from tools.checkout import BIN, CHECKOUT

SCENARIO = CHECKOUT / "tests/e2e/scenarios/manifests.py"
DEFINITION = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")


def identities(cluster, *of_kinds):
    found = ((kind, one["metadata"]) for kind in of_kinds for one in cluster.api.each(kind))
    return {(kind.name, metadata["name"], metadata["uid"]) for kind, metadata in found}


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    with kept_cluster(tmp_path_factory.mktemp("m")) as cli:
        yield cli


@pytest.fixture(scope="module")
def run(kept):
    with closing(attach(kept)) as cluster:
        bystander = cluster.api.create(kinds.DEVICE_CLASS, kinds.DEVICE_CLASS.new("bystander", spec={}))
        rules = kinds.taint_rule_kind(cluster.handle.features[Feature.TAINT_RULES])
        watched = (kinds.NODE, kinds.DEVICE_CLASS, kinds.SLICE, kinds.POD, kinds.CLAIM, rules, DEFINITION, LEASE)
        wait_for("the Lease of node-1", lambda: cluster.api.get(LEASE, "node-1", "kube-node-lease"))
        before, namespaces = identities(cluster, *watched), identities(cluster, kinds.NAMESPACE)
        options = ["--dra-cluster=dev", f"--dra-out={kept.out}", "-pno:cacheprovider"]
        print(kept(SCENARIO, *options, program=[BIN / "pytest"]))
        changed = identities(cluster, *watched) ^ before
        yield SimpleNamespace(
            cluster=cluster, results=kept.results(), changed=changed, namespaces=namespaces, bystander=bystander
        )


def test_each_check_ends_as_it_should(run):
    unusual = {"OWN-2": "failed", "OWN-5": "error", "OWN-6": "error", "OWN-7": "known-gap"}

    assert run.results.outcomes == {f"OWN-{number}": "passed" for number in range(1, 9)} | unusual


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("OWN-2", "Last seen: status.allocatable.gpus: none"),
        ("OWN-5", "DeviceClass bystander exists already, and is left as it is"),
        ("OWN-6", "must declare Needs(cluster_wide=True)"),
        ("OWN-7", "Names are strict (https://github.com/example/project/issues/1)"),
    ],
)
def test_the_reason(run, check, said):
    assert said in run.results.checks[check]["reason"]


def test_the_evidence_has_the_objects_that_the_failure_rests_on(run):
    def objects_in(file):
        found = yaml.safe_load_all((run.results.folder / "evidence/OWN-2" / file).read_text())
        return {(one["kind"], one["metadata"].get("generateName") or one["metadata"]["name"]) for one in found}

    assert {one for one in objects_in("cluster-objects.yaml") if one[0] != "Namespace"} == {
        *(("Node", "node-1"), ("Node", "no-kubelet"), ("ResourceSlice", "gpus-")),
        *(("DeviceClass", "gpu.example.com"), ("DeviceTaintRule", "elsewhere")),
    }
    assert {("Pod", "holder"), ("ResourceClaim", "held"), ("Deployment", "two")} <= objects_in("objects.yaml")


def test_all_that_they_made_is_gone_and_nothing_else(run):
    assert run.changed == set()
    assert run.cluster.api.get(kinds.DEVICE_CLASS, "bystander") == run.bystander
    wait_for(
        "the namespaces to go",
        lambda: identities(run.cluster, kinds.NAMESPACE) ^ run.namespaces,
        lambda left: not left,
        Deadline.POD_END,
    )


def test_the_example_shows_its_gap(kept):
    options = ["--dra-cluster=dev", f"--dra-out={kept.folder / 'example'}", "-pno:cacheprovider"]

    kept(CHECKOUT / "examples/bug-report", *options, program=[BIN / "pytest"]).expect(0)

    assert Results(kept.folder / "example").outcomes == {"MINE-001": "known-gap"}
