"""Which events of the audit log are put on the driver."""

import json
from types import SimpleNamespace as Stub

import pytest

from dra_conformance.cluster import audit_log
from dra_conformance.cluster.agent_pod import AgentPods
from dra_conformance.driver.launch.refused_writes import RefusedWrites
from dra_conformance.failures import Failure
from dra_conformance.kube import go_yaml
from dra_conformance.skips import CannotApply
from node_common.api import SCRIPTED_USER_AGENT

STATUS = "resourceclaims/status"
NOT_ALLOCATED = {"field": "status.devices[0]", "message": "Invalid value: must be an allocated device in the claim"}
TOO_LONG = {"field": "spec.devices[0].attributes[model].string", "message": "Too long"}
NO_RIGHT = {"annotations": {"authorization.k8s.io/decision": "forbid"}}


def event(code=422, resource="resourceslices", causes=(TOO_LONG,), *, user=audit_log.NODE_USER, name="a", at=5, **more):
    target = dict(zip(("resource", "subresource"), resource.split("/"), strict=False)) | {"name": name}
    return {
        "verb": "update",
        "requestURI": "/apis/a",
        "user": {"username": user},
        "objectRef": target,
        "responseStatus": {"code": code, "message": "the reason", "details": {"causes": causes}},
        **dict.fromkeys(("requestReceivedTimestamp", "stageTimestamp"), f"2026-01-01T00:00:0{at}.000000Z"),
    } | more


def released(**fields):
    return event(200, STATUS, (), user="admin", userAgent="kube-controller-manager/v1.34.3", **fields)


class Rig:
    def __init__(self, folder, *, has_log=True, is_allowed_now=False):
        self.lines = [json.dumps(event(), separators=(",", ":")), '{"cut short "code":4']
        cluster = Stub(
            handle=Stub(folder=folder, details={}), audit_log=lambda after=0: self.lines[after:] if has_log else None
        )
        api = Stub(request=lambda *_: {"status": {"allowed": is_allowed_now}})
        self._client = Stub(cluster=cluster, run_id="run", api=api, profile=Stub(launch=None))
        self.next_check().begin()

    def next_check(self, *events):
        self.lines += [json.dumps(one, separators=(",", ":")) for one in events]
        objects = Stub(entries=lambda _: [Stub(namespace="acme", name="controller")])
        pod = {"metadata": {"namespace": "kube-system"}, "spec": {"serviceAccountName": "plugin"}}
        return RefusedWrites(self._client, objects, lambda: pod)


@pytest.mark.parametrize(
    "events",
    [
        [event()],
        [event(), event()],
        [event(400, causes=())],
        [event(403, "events", (), user="system:serviceaccount:kube-system:plugin", **NO_RIGHT)],
        [event(403, "daemonsets", (), user="system:serviceaccount:acme:controller")],
        [event(422, STATUS, [NOT_ALLOCATED])],
        [event(422, STATUS, [NOT_ALLOCATED]), released(at=6), released(at=4, name="b")],
        [event(422, STATUS, [NOT_ALLOCATED, {"message": "Duplicate value"}]), released(at=4)],
    ],
)
def test_a_refusal_of_the_drivers_is_found_once(tmp_path, events):
    rig = Rig(tmp_path)

    (refused,) = rig.next_check(*events).take()

    assert refused.text.endswith("the reason")
    assert rig.next_check().take() == []


@pytest.mark.parametrize(
    "events",
    [
        [event(code) for code in (200, 401, 404, 409, 429, 500)],
        [event(user="dra-conformance"), event(user="system:serviceaccount:kube-system:kube-proxy")],
        [event(403, causes=(), verb=verb, **NO_RIGHT) for verb in ("get", "list", "watch")],
        [event(userAgent=SCRIPTED_USER_AGENT)],
        [event(requestURI="/apis/a?dryRun=All")],
        [event(403, "events", [{"reason": "NamespaceTerminating"}])],
        [event(causes=[{"field": "metadata.uid"}]), event(causes=(), verb="patch")],
        [event(422, STATUS, [NOT_ALLOCATED]), released(at=4)],
    ],
)
def test_what_the_driver_did_not_cause_is_no_finding(tmp_path, events):
    assert Rig(tmp_path).next_check(*events).take() == []


def test_a_right_that_came_a_moment_late_is_no_finding(tmp_path):
    assert Rig(tmp_path, is_allowed_now=True).next_check(event(403, causes=(), **NO_RIGHT)).take() == []


def test_what_one_check_excuses_is_not_left_for_the_next(tmp_path):
    rig = Rig(tmp_path)
    excused = rig.next_check(event())
    excused.excuse()

    assert excused.take() == rig.next_check().take() == []


def test_a_check_can_ask_for_its_own_refusals_or_for_all_since_the_launch(tmp_path):
    rig = Rig(tmp_path)
    rig.next_check(event()).take()
    later = rig.next_check()

    later.assert_none_in_check("resourceslices")
    later.assert_none_since_launch(STATUS)
    with pytest.raises(Failure, match="update of resourceslices as invalid"):
        later.assert_none_since_launch("resourceslices")
    assert [refused.is_told for refused in later.take()] == [True]


def test_without_an_audit_log_the_rule_is_not_passed(tmp_path):
    check = Rig(tmp_path, has_log=False).next_check(event())

    assert check.take() == []
    with pytest.raises(CannotApply):
        check.assert_none_since_launch("resourceslices")


def test_the_policy_logs_the_user_of_a_native_node():
    assert any(
        audit_log.NODE_USER in rule.get("users", ()) for rule in go_yaml.load(audit_log.policy().encode())["rules"]
    )


def test_the_policy_leaves_out_the_reads_of_the_agents_on_kind():
    group = f"system:serviceaccounts:{AgentPods(None, audit_log.AGENTS_OF_KIND).namespace}"

    assert {"level": "None", "userGroups": [group]} in go_yaml.load(audit_log.policy().encode())["rules"]
