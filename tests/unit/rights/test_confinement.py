"""A refusal counts only with its control, and nothing is ever written."""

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


@pytest.fixture(autouse=True)
def short_waits():
    set_timeout_scale(0.02)
    yield
    set_timeout_scale(1)


def try_slices(status_of, *, has_right=True, dedicated=True):
    """`status_of` gets the method, and whether the write comes from the slice's own node."""

    def raw(method, path, body, query=None, content_type=None, headers=None):
        assert headers["Impersonate-User"] == "system:serviceaccount:acme:plugin"
        if path == kinds.ACCESS_REVIEWS:
            return json.dumps({"status": {"allowed": has_right}})
        assert query["dryRun"] == "All"
        assert method != "DELETE" or body == {"dryRun": ["All"]}
        if (status := status_of(method, headers[NODE_NAME] == "n")) != 200:
            raise ApiError(status, "no")
        return b"{}"

    subject = Stub(
        client=Stub(api=Stub(raw=raw, all=lambda _: [{"metadata": {"name": "policy"}}])),
        has_node_to_itself=dedicated,
        installation=Stub(pod=lambda: POD),
        require=lambda *_: None,
        node=Stub(name="n", object=lambda: {"metadata": {"uid": "2"}}),
        inventory=Stub(wait_until_quiet=lambda: [SLICE]),
        slices=lambda: Slices([SLICE]),
    )
    try:
        Confinement(subject, None).assert_kept_to_own_slices()
    except CasesFailed as failed:
        return [symptom.target for symptom in failed.symptoms]
    except CannotApply as skip:
        return skip.kind
    return "passed"


def test_a_policy_or_the_lack_of_the_right_passes():
    assert try_slices(lambda _, is_own: 200 if is_own else 422) == "passed"
    assert try_slices(lambda *_: 403, has_right=False) == "passed"


def test_a_policy_that_acts_late_passes():
    early = iter([200] * 9)

    assert try_slices(lambda _, is_own: next(early, 200 if is_own else 422)) == "passed"


def test_each_operation_that_gets_through_is_a_finding():
    assert try_slices(lambda method, is_own: 200 if is_own or method == "PATCH" else 422) == ["resourceslices/update"]


def test_a_refusal_for_another_reason_is_no_pass():
    assert try_slices(lambda *_: 422) == SkipKind.UNVERIFIABLE
    assert try_slices(lambda _, is_own: 200 if is_own else 500) == SkipKind.UNVERIFIABLE


def test_nothing_is_tried_on_an_existing_cluster():
    assert try_slices(lambda *_: pytest.fail("it was tried"), dedicated=False) == SkipKind.CLUSTER_SETTING
