"""A container passes only if a request is known to be its own."""

import base64
import json
from types import SimpleNamespace as Stub

import pytest

from dra_conformance.driver.launch.audit_trail import AuditTrail
from dra_conformance.explore.findings import CasesFailed
from dra_conformance.rights import roles
from dra_conformance.rights.use import RightsInUse
from dra_conformance.skips import CannotApply
from dra_conformance.waiting.deadlines import set_timeout_scale

PROJECTED = {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
OF_SECRET = {"name": "token", "secret": {"secretName": "lasting"}}
SECRET = {
    "type": "kubernetes.io/service-account-token",
    "metadata": {"annotations": {"kubernetes.io/service-account.name": "default"}},
}
USER = "system:serviceaccount:acme:default"


def pod(name, *containers, node="n", volume=PROJECTED):
    mounts = [{"name": "token", "mountPath": "/token"}]
    spec = {"nodeName": node, "volumes": [volume]}
    spec["containers"] = [{"name": one, "volumeMounts": mounts} for one in containers]
    owners = [{"kind": "DaemonSet", "name": name}]
    return {
        "metadata": {"namespace": "acme", "name": f"{name}-a", "uid": name, "ownerReferences": owners},
        "spec": spec,
        "status": {"containerStatuses": [{"name": one, "state": {"running": {}}} for one in containers]},
    }


def request_of(uid):
    extra = {"credential-id": f"JTI=of-{uid}", "pod-uid": uid}
    return {"username": USER, "extra": {f"authentication.kubernetes.io/{key}": [one] for key, one in extra.items()}}


@pytest.fixture
def judge(tmp_path, monkeypatch):
    def read_token(*command):
        uid = command[-1].split("/")[2]
        assert uid != "remote"
        return Stub(output=base64.urlsafe_b64encode(json.dumps({"jti": f"of-{uid}"}).encode()).decode())

    def judge(plugin, of_launch, *users):
        monkeypatch.setattr(roles, "rights_of", lambda *_: [])
        monkeypatch.setattr(AuditTrail, "since_launch", lambda _: [json.dumps({"user": user}) for user in users])
        cluster = Stub(handle=Stub(folder=tmp_path, kubelet_root=""), folder=Stub(path=tmp_path))
        api = Stub(all=lambda *_, **__: of_launch, get=lambda *_: SECRET)
        subject = Stub(
            client=Stub(cluster=cluster, api=api, run_id="run", profile=Stub(launch=None)),
            installation=Stub(pod=lambda: plugin),
            node=Stub(name="n"),
            run_on_node=read_token,
            require=lambda holds, otherwise: holds or pytest.fail(otherwise),
        )
        try:
            RightsInUse(subject, Stub(note=lambda _: None), [], None).assert_each_token_is_used()
        except CasesFailed as failed:
            return [symptom.target for symptom in failed.symptoms]
        except CannotApply as skip:
            return str(skip)
        return "passed"

    set_timeout_scale(0.001)
    yield judge
    set_timeout_scale(1)


def test_a_plugin_that_an_operator_made_is_judged(judge):
    operator, both = [pod("operator", "main")], (request_of("operator"), request_of("plugin"))

    assert judge(pod("plugin", "main"), operator, *both) == "passed"
    assert judge(pod("plugin", "main"), operator, request_of("operator")) == ["plugin/main"]
    assert "cannot tell" in judge(pod("plugin", "main", "logs"), operator, *both)
    assert "not found" in judge(None, operator, *both)


def test_a_pod_on_another_node_is_judged_as_a_whole(judge):
    plugin, both = pod("plugin", "main"), (request_of("plugin"), request_of("remote"))

    assert judge(plugin, [pod("remote", "main", node="other")], *both) == "passed"
    assert judge(plugin, [pod("remote", "main", node="other")], request_of("plugin")) == ["remote/main"]
    assert "cannot tell" in judge(plugin, [pod("remote", "main", "logs", node="other")], *both)


def test_the_token_of_a_secret_is_judged(judge):
    plugin, legacy = pod("plugin", "main"), [pod("legacy", "main", volume=OF_SECRET)]

    assert judge(plugin, legacy, request_of("plugin")) == ["legacy/main"]
    assert judge(plugin, legacy, request_of("plugin"), {"username": USER}) == "passed"
