"""An unused right is a finding only if the check has given the driver cause to use it."""

import json
from types import SimpleNamespace as Stub

import pytest

from dra_conformance.driver.launch.audit_trail import AuditTrail
from dra_conformance.driver.launch.helm import HelmRelease
from dra_conformance.explore.findings import CasesFailed
from dra_conformance.rights import roles
from dra_conformance.rights.use import RightsInUse
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.verdict.rights import Account, Right
from dra_conformance.waiting.deadlines import set_timeout_scale

PLUGIN = Account("acme", "plugin")
PATCH_NODES, FINDING = Right(PLUGIN, "patch", "", "nodes"), ["plugin/nodes"]
WATCH = {"verb": "watch", "user": {"username": PLUGIN.user}, "objectRef": {"apiGroup": "a.test", "resource": "domains"}}
DEFINITION = {
    "metadata": {"name": "domains.a.test"},
    "spec": {
        "group": "a.test",
        "names": {"kind": "Domain", "plural": "domains"},
        "versions": [{"name": "v1", "served": True}],
    },
}


@pytest.fixture
def judge(tmp_path, monkeypatch):
    def judge(right, *events, phase="Running", domains=(), cronjobs=(), hooks=()):
        pod = {"metadata": {"namespace": "acme", "name": "a"}, "spec": {"serviceAccountName": "plugin"}}
        pod["status"] = {"phase": phase}
        listed, lines = {"pods": [pod], "customresourcedefinitions": [DEFINITION], "domains": domains}, []
        listed["cronjobs"] = cronjobs
        monkeypatch.setattr(HelmRelease, "hooks", lambda _: hooks)
        cluster = Stub(
            handle=Stub(folder=tmp_path, kubeconfig="none", context=None),
            folder=Stub(path=tmp_path),
            audit_log=lambda _=0: lines,
        )
        api = Stub(all=lambda kind, **_: listed[kind.plural])
        launch = Stub(before=[], namespace="acme", helm=Stub(release="acme"))
        client = Stub(cluster=cluster, api=api, run_id="run", profile=Stub(launch=launch))
        AuditTrail(client).begin()
        lines += map(json.dumps, events)
        monkeypatch.setattr(roles, "rights_of", lambda *_: [right])
        subject = Stub(client=client, installation=Stub(pod=lambda: pod))
        try:
            RightsInUse(subject, Stub(note=lambda _: None), [], None).assert_none_beyond_need()
        except CasesFailed as failed:
            return [symptom.target for symptom in failed.symptoms]
        except CannotApply as skip:
            return skip.kind
        return "passed"

    set_timeout_scale(0.001)
    yield judge
    set_timeout_scale(1)


def test_a_controller_without_objects_is_not_judged_by_what_it_left_unused(judge):
    assert judge(PATCH_NODES) == FINDING
    assert judge(PATCH_NODES, WATCH, domains=[{}]) == FINDING
    assert judge(PATCH_NODES, WATCH) == SkipKind.UNVERIFIABLE


def test_a_pod_that_does_not_run_is_no_pass_and_no_finding(judge):
    assert judge(PATCH_NODES, phase="Pending") == SkipKind.UNVERIFIABLE


def test_wildcards_and_all_secrets_are_findings_all_the_same(judge):
    assert judge(Right(PLUGIN, "*", "", "nodes"), WATCH) == FINDING
    assert judge(Right(PLUGIN, "list", "", "secrets"), WATCH) == ["plugin/secrets"]


def test_an_account_without_pods_is_judged_only_for_its_widest_rights(judge):
    hook = Account("acme", "hook")

    assert judge(Right(hook, "patch", "", "nodes")) == "passed"
    assert judge(Right(hook, "*", "", "nodes")) == ["hook/nodes"]
    assert judge(Right(hook, "get", "", "secrets")) == ["hook/secrets"]
    assert judge(Right(hook, "get", "", "secrets", "acme")) == "passed"
    assert judge(Right(hook, "create", "", "pods", "acme", (), "ClusterRole edit", False)) == ["hook/edit"]


def test_a_job_that_has_yet_to_run_may_need_the_rights_of_its_account(judge):
    def job(account, hook=""):
        metadata = {"name": "a", "annotations": {"helm.sh/hook": hook}}
        spec = {"template": {"spec": {"serviceAccountName": account}}}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}

    nightly = {"metadata": {"namespace": "acme", "name": "a"}, "spec": {"jobTemplate": job("plugin")}}

    assert judge(PATCH_NODES, cronjobs=[nightly]) == SkipKind.UNVERIFIABLE
    assert judge(PATCH_NODES, hooks=[job("plugin", "pre-delete")]) == SkipKind.UNVERIFIABLE
    assert judge(PATCH_NODES, hooks=[job("other", "pre-delete"), job("plugin", "pre-upgrade, pre-install")]) == FINDING
