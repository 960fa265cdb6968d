"""A refusal counts only with its control, and nothing is ever written as the plugin."""

import json
from types import SimpleNamespace as Stub

import pytest

from dra_conformance.driver.devices.slices import Slices
from dra_conformance.explore.findings import CasesFailed
from dra_conformance.kube import kinds
from dra_conformance.kube.api import ApiError
from dra_conformance.rights.confinement import Confinement
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting.deadlines import set_timeout_scale

NODE_NAME = "Impersonate-Extra-authentication.kubernetes.io%2Fnode-name"
POD = {"metadata": {"namespace": "acme", "name": "plugin-a", "uid": "1"}, "spec": {"serviceAccountName": "plugin"}}
SLICE = {"metadata": {"name": "a"}, "spec": {"driver": "d", "nodeName": "n", "pool": {"name": "n", "generation": 1}}}
SHARED = {"metadata": {"name": "b"}, "spec": {"driver": "d", "allNodes": True, "pool": {"name": "p", "generation": 1}}}


@pytest.fixture(autouse=True)
def short_waits():
    set_timeout_scale(0.02)
    yield
    set_timeout_scale(1)


def try_slices(status_of, *, has_right=True, dedicated=True, slices=(SLICE,), policy=None):
    """`status_of` gets the method, and whether the write is from the slice's node. `policy` gets spec and node."""
    stored = {found["metadata"]["name"]: found for found in slices}

    def create(_, body):
        return stored.setdefault(body["metadata"]["name"], body)

    def raw(method, path, body, query=None, content_type=None, headers=None):
        assert headers["Impersonate-User"] == "system:serviceaccount:acme:plugin"
        if path == kinds.ACCESS_REVIEWS:
            return json.dumps({"status": {"allowed": has_right}})
        assert query["dryRun"] == "All"
        assert method != "DELETE" or body == {"dryRun": ["All"]}
        name = query.get("fieldSelector", "").partition("=")[2] or path.rpartition("/")[2]
        spec, node = stored.get(name, body)["spec"], headers[NODE_NAME]
        if policy and not policy(spec, node):
            raise ApiError(422, "denied")
        if (status := status_of(method, spec.get("nodeName") == node)) != 200:
            raise ApiError(status, "no")
        return b"{}"

    api = Stub(raw=raw, all=lambda _: [{"metadata": {"name": "policy"}}], create=create)
    api.delete = lambda _, name: stored.pop(name)
    subject = Stub(
        client=Stub(api=api),
        has_node_to_itself=dedicated,
        installation=Stub(pod=lambda: POD),
        require=lambda *_: None,
        node=Stub(name="n", object=lambda: {"metadata": {"uid": "2"}}),
        inventory=Stub(wait_until_quiet=lambda: [SLICE]),
        slices=lambda: Slices(slices),
    )
    try:
        Confinement(subject, None).assert_kept_to_own_slices()
    except CasesFailed as failed:
        return [symptom.target for symptom in failed.symptoms]
    except CannotApply as skip:
        return skip.kind
    finally:
        assert list(stored.values()) == list(slices)
    return "passed"


def test_a_policy_or_the_lack_of_the_right_passes():
    assert try_slices(lambda _, is_own: 200 if is_own else 422) == "passed"
    assert try_slices(lambda *_: 403, has_right=False) == "passed"


def test_a_policy_that_acts_late_passes():
    early = iter([200] * 9)

    assert try_slices(lambda _, is_own: next(early, 200 if is_own else 422)) == "passed"


def test_each_operation_that_gets_through_is_a_finding():
    assert try_slices(lambda method, is_own: 200 if is_own or method == "PATCH" else 422) == ["resourceslices/update"]


def under(policy, *slices):
    return try_slices(lambda *_: 200, policy=policy, slices=slices)


def test_a_policy_must_also_guard_the_slices_of_other_drivers():
    found = under(lambda spec, node: spec["driver"] != "d" or spec.get("nodeName") == node, SLICE)

    assert found == ["resourceslices/create", "resourceslices/update", "resourceslices/delete"]


def test_slices_without_a_node_are_foreign_only_to_a_driver_that_has_none():
    def policy(spec, node):
        return spec.get("nodeName", node) == node

    assert under(policy, SLICE) == ["resourceslices/create-without-node"]
    assert under(policy, SLICE, SHARED) == under(policy, SHARED) == "passed"


def test_changes_are_tried_for_a_driver_without_local_slices():
    found = try_slices(lambda *_: 200, slices=[SHARED], policy=lambda spec, _: spec.get("nodeName") != "n")

    assert {"resourceslices/update", "resourceslices/delete"} <= set(found)


def test_a_refusal_for_another_reason_is_no_pass():
    assert try_slices(lambda *_: 422) == SkipKind.UNVERIFIABLE
    assert try_slices(lambda _, is_own: 200 if is_own else 500) == SkipKind.UNVERIFIABLE


def test_nothing_is_tried_on_an_existing_cluster():
    assert try_slices(lambda *_: pytest.fail("it was tried"), dedicated=False) == SkipKind.CLUSTER_SETTING
