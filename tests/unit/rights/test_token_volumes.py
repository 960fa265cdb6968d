"""Each container gets a token of its own, and only if it would have had one."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.launch import token_volumes
from dra_conformance.rights.tokens import id_in
from node_common.api import SERVICE_ACCOUNT

VOLUMES = [
    {"name": "api", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}},
    {"name": "vault", "projected": {"sources": [{"serviceAccountToken": {"path": "token", "audience": "vault"}}]}},
    {"name": "empty", "emptyDir": {}},
]
maybe = st.sampled_from([None, True, False])


@given(st.lists(st.sampled_from([None, "api", "vault", "empty"]), min_size=2, max_size=4), maybe, maybe)
def test_containers_keep_what_they_would_get_and_share_no_token(mounted, of_pod, of_account):
    containers = [{"volumeMounts": name and [{"name": name, "mountPath": str(SERVICE_ACCOUNT)}]} for name in mounted]
    spec = {"initContainers": containers[:1], "containers": containers[1:], "volumes": list(VOLUMES)}
    spec |= {"serviceAccountName": "plugin", "automountServiceAccountToken": of_pod}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "plugin"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "acme"}, "spec": spec}

    token_volumes.separate(pod, [account | {"automountServiceAccountToken": of_account}], "acme")

    automounts = of_pod if of_pod is not None else of_account is not False
    tokens = [list(token_volumes.tokens_of(container, spec, str)) for container in containers]
    assert list(map(len, tokens)) == [name == "api" or (name is None and automounts) for name in mounted]
    sources = {volume["name"]: volume.get("projected", {}).get("sources") for volume in spec["volumes"]}
    lifetimes = [sources[name][0]["serviceAccountToken"]["expirationSeconds"] for own in tokens for name, _ in own]
    assert len(set(lifetimes)) == len(lifetimes)


@pytest.mark.parametrize(("sub_path", "has_token"), [("token", True), ("ca.crt", False)])
def test_a_mount_of_one_file(sub_path, has_token):
    container = {"volumeMounts": [{"name": "api", "mountPath": "/file", "subPath": sub_path}]}

    assert bool(list(token_volumes.tokens_of(container, {"volumes": VOLUMES}, str))) == has_token


def test_a_token_whose_audience_is_the_api_servers_own():
    container = {"volumeMounts": [{"name": "vault", "mountPath": "/token"}]}

    assert list(token_volumes.tokens_of(container, {"volumes": VOLUMES}, lambda: "vault")) == [("vault", "token")]


@pytest.mark.parametrize(
    ("volume", "names"),
    [
        ({"secret": {"secretName": "a"}}, ["a"]),
        ({"projected": {"sources": [{"secret": {"name": "a", "items": [{"key": "token", "path": "jwt"}]}}]}}, ["a"]),
        ({"secret": {"secretName": "a", "items": [{"key": "ca.crt", "path": "token"}]}}, []),
    ],
)
def test_secrets_that_may_hold_a_token(volume, names):
    container = {"volumeMounts": [{"name": "it", "mountPath": "/it"}]}

    assert list(token_volumes.secrets_of(container, {"volumes": [volume | {"name": "it"}]})) == names


@given(st.text(min_size=1))
def test_the_id_in_a_payload_without_padding(token_id):
    payload = base64.urlsafe_b64encode(json.dumps({"jti": token_id}).encode()).decode().rstrip("=")

    assert id_in(f"{payload}\n") == token_id


@pytest.mark.parametrize("output", ["", "\n", "sh: 1: cannot open /var/lib/kubelet/pods/a/token: No such file\n"])
def test_a_token_that_is_not_there_has_no_id(output):
    assert id_in(output) is None
