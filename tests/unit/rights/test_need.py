"""Which rights are beyond need, and how they are read from roles and from the audit log."""

import json
from types import SimpleNamespace as Stub

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.launch import accounts
from dra_conformance.kube.api import ApiError
from dra_conformance.rights import need, roles
from dra_conformance.verdict.rights import Account, AllowedRequest, Right

PLUGIN, DRA, RBAC = Account("acme", "plugin"), "resource.k8s.io", "rbac.authorization.k8s.io"
LEASES, CERTS = ("leases", "coordination.k8s.io"), "certificates.k8s.io"


def may(verbs, resource, group="", **more):
    return [Right(PLUGIN, verb, group, resource, **{"role": "ClusterRole acme"} | more) for verb in verbs.split()]


def did(verbs, resource, group="", account=PLUGIN, **more):
    return [AllowedRequest(account, verb, group, resource, **more) for verb in verbs.split()]


def findings(rights, requests):
    return [f"{one.cause.id}:{one.target}" for one in need.excess_among(rights, requests)]


@pytest.mark.parametrize(
    ("rights", "requests"),
    [
        (may("get list watch create update patch delete", "resourceslices", DRA), did("create", "resourceslices", DRA)),
        (may("get", "nodes") + may("get", "resourceclaims", DRA) + may("create patch", "events"), []),
        (may("get", *LEASES) + may("create delete", *LEASES, namespace="a") + may("update", *LEASES, names=("a",)), []),
        (may("create update delete", *LEASES), did("get", *LEASES, namespace="acme")),
        (may("create", "devicetaintrules", DRA, is_served=False) + may("get", "/metrics", is_served=False), []),
        (may("update", "nodes/finalizers", is_served=False) + may("list", "nodes/status", is_served=False), []),
        (
            may("approve", "signers", CERTS, is_served=False),
            did("update", "certificatesigningrequests/approval", CERTS),
        ),
        (may("associated-node:update", "resourceclaims/driver", DRA, is_served=False), []),
        (may("update patch", "pods/status") + may("get", "pods"), did("patch", "pods/status")),
        (may("get create", "pods/exec"), did("get", "pods/exec")),
        (may("get", "secrets", namespace="acme"), did("get", "secrets", namespace="acme")),
        (may("get", "secrets", names=("key",)), did("get", "secrets", namespace="acme", name="key")),
        (may("get", "secrets"), did("get", "secrets", namespace="of-a-claim")),
        (may("bind escalate", "roles", RBAC, is_served=False), did("create", "rolebindings", RBAC)),
    ],
)
def test_what_a_sound_driver_holds(rights, requests):
    assert findings(rights, requests) == []


@pytest.mark.parametrize(
    ("rights", "requests", "finding"),
    [
        (may("get list", "pods"), did("get", "nodes"), "unused-read:plugin/pods"),
        (may("get", "pods"), did("get", "pods", account=Account("acme", "other")), "unused-read:plugin/pods"),
        (may("get", "pods", namespace="a"), did("get", "pods", namespace="b"), "unused-read:plugin/pods"),
        (may("get", "pods", names=("a",)), did("get", "pods", name="b"), "unused-read:plugin/pods"),
        (may("get", "nodes/proxy"), did("get", "nodes"), "unused-read:plugin/nodes/proxy"),
        (may("get patch", "nodes"), did("get", "nodes"), "unused-write:plugin/nodes"),
        (may("patch delete", "nodes"), did("patch", "nodes"), "unused-write:plugin/nodes"),
        (may("patch create", "pods"), did("patch", "pods"), "unused-write:plugin/pods"),
        (may("update", "pods"), did("update", "pods/status"), "unused-write:plugin/pods"),
        (may("update", "resourceclaims/status", DRA), [], f"unused-write:plugin/resourceclaims.{DRA}/status"),
        (may("get", "secrets"), did("get", "secrets", namespace="acme"), "unused-read:plugin/secrets"),
        (may("list", "secrets", namespace="a"), did("get", "secrets", namespace="a"), "unused-read:plugin/secrets"),
        (may("get update delete", *LEASES), [], "unused-write:plugin/leases.coordination.k8s.io"),
        (may("approve", "signers", CERTS, is_served=False), [], f"unused-write:plugin/signers.{CERTS}"),
        (may("get", "nodes/log", is_served=False), [], "unused-read:plugin/nodes/log"),
        (may("get", "/debug/*", is_served=False), [], "wildcard:plugin//debug/*"),
        (may("get", "/debug/pprof/heap", is_served=False), [], "unused-read:plugin//debug/pprof/heap"),
        (may("impersonate", "users", is_served=False), [], "unused-write:plugin/users"),
        (may("*", "pods", is_served=False), did("get", "pods"), "wildcard:plugin/pods"),
        (may("get", "*", "apps", is_served=False), [], "wildcard:plugin/*.apps"),
        (may("get delete", "pods", role="ClusterRole edit", role_is_of_install=False), [], "broad-role:plugin/edit"),
    ],
)
def test_what_is_beyond_need(rights, requests, finding):
    assert findings(rights, requests) == [finding]


verbs = st.sampled_from(["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"])
resources = st.sampled_from(["pods", "pods/status", "pods/log", "secrets", "nodes", "events"])
any_rights = st.lists(st.builds(Right, st.just(PLUGIN), verbs, st.just(""), resources, st.sampled_from(["", "acme"])))
any_requests = st.lists(
    st.builds(AllowedRequest, st.just(PLUGIN), verbs, st.just(""), resources, st.sampled_from(["", "acme", "b"]))
)


@given(any_rights, any_requests, any_requests)
def test_a_further_request_never_makes_a_finding(rights, requests, more):
    assert set(findings(rights, requests + more)) <= set(findings(rights, requests))


@given(any_rights, any_requests)
def test_a_right_that_was_used_is_needed_unless_it_is_for_all_secrets(rights, requests):
    used = [
        right for right in rights if right.is_used_by(requests) and (right.resource != "secrets" or right.namespace)
    ]

    assert findings(used, requests) == []


def test_rights_are_read_from_each_binding_of_the_account():
    def binding(role, subject, namespace=None, *, ours=True):
        metadata = {"namespace": namespace} if namespace else {}
        return {
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [subject],
            "ours": ours,
        }

    def discovery(_, path):
        if path != "/api/v1":
            raise ApiError(404, "no such group")
        listed = [("pods", True), ("nodes", False)]
        return {
            "resources": [{"name": name, "namespaced": namespaced, "verbs": ["get"]} for name, namespaced in listed]
        }

    everybody = {"kind": "Group", "name": "system:serviceaccounts"}
    bindings = [
        binding("pods", {"kind": "User", "name": PLUGIN.user}),
        binding("nodes", {"kind": "ServiceAccount", "name": "plugin"}, "acme"),
        binding("gadgets", everybody),
        binding("of-the-cluster", everybody, ours=False),
        binding("of-a-namesake", {"kind": "ServiceAccount", "name": "plugin", "namespace": "other"}),
    ]
    api = Stub(
        all=lambda kind: [one for one in bindings if bool(one["metadata"]) == kind.namespaced],
        get=lambda _, name, __: {
            "rules": [{"apiGroups": ["acme.test" * (name == "gadgets")], "resources": [name], "verbs": ["get"]}]
        },
        request=discovery,
    )

    found = roles.rights_of(api, [PLUGIN], lambda one: one.get("ours", True))

    assert {(right.resource, right.namespace, right.is_served) for right in found} == {
        ("pods", "", True),
        ("nodes", "acme", False),
        ("gadgets", "", False),
    }


def test_a_discovery_that_fails_excuses_nothing():
    def discovery(*_):
        raise ApiError(503, "unavailable")

    subjects = [{"kind": "User", "name": PLUGIN.user}]
    binding = {"metadata": {}, "roleRef": {"kind": "ClusterRole", "name": "a"}, "subjects": subjects}
    role = {"rules": [{"apiGroups": ["apps"], "resources": ["daemonsets"], "verbs": ["delete"]}]}

    with pytest.raises(ApiError):
        roles.rights_of(Stub(all=lambda _: [binding], get=lambda *_: role, request=discovery), [PLUGIN], bool)


def test_requests_and_tokens_in_the_audit_log():
    def line(verb, code, user=PLUGIN.user, token="a", **more):
        extra = {"authentication.kubernetes.io/credential-id": [f"JTI={token}"]}
        event = {"verb": verb, "user": {"username": user, "extra": extra}, "responseStatus": {"code": code}}
        return json.dumps(event | {"objectRef": {"resource": "pods"}} | more)

    lines = [
        line("get", 404),
        line("patch", 201),
        line("delete", 403, token="b", annotations={"authorization.k8s.io/decision": "forbid"}),
        line("list", 200, token="c", objectRef=None),
        line("update", 200, user="admin", token="d", impersonatedUser={"username": PLUGIN.user}),
        '{"cut short',
    ]

    assert accounts.allowed_requests(lines) == set(did("get patch create", "pods"))
    assert accounts.token_ids(lines) == {"a", "b", "c"}
