"""What a manifest's text stands for, before any cluster sees it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance import Gap
from dra_conformance.kube import go_yaml, manifest
from dra_conformance.workloads import pasted

ONE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one"}, "data": {"pci": "0000:17:00.1"}}
TWO = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "two-"}}
TEXT = """\
# From the report
---
apiVersion: v1
kind: ConfigMap
metadata: {name: one}
data: {pci: 0000:17:00.1}
---
# Nothing
---
apiVersion: v1
kind: ConfigMap
metadata: {generateName: two-}
"""
SAVED = {
    "plain": TEXT,
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "json": json.dumps({"apiVersion": "v1", "kind": "List", "items": [ONE, TWO]}),
    "typed list": json.dumps(
        {"apiVersion": "v1", "kind": "ConfigMapList", "items": [ONE, {"metadata": TWO["metadata"]}]}
    ),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_text_and_files_as_people_save_them(text, tmp_path):
    (file := tmp_path / "report.yaml").write_bytes(text.encode())

    assert manifest.read(text, {}) == manifest.read(file, {}) == [ONE, TWO]


def test_text_that_is_indented_in_a_function():
    assert manifest.read("".join(f"    {line}\n" for line in TEXT.splitlines()), {}) == [ONE, TWO]


def test_dicts_are_copied():
    manifest.read([ONE], {})[0]["metadata"]["name"] = "changed"

    assert manifest.read(ONE, {})[0]["metadata"]["name"] == "one"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("# Nothing", "has no objects"),
        ("report.yaml", "Give a file as a pathlib.Path"),
        (TEXT + "---\nkind: Pod", "Object 3 of the manifest lacks apiVersion"),
        ("apiVersion: v1\nkind: Pod\nmetadata:", r"\(Pod\) lacks metadata.name"),
        ("kind: Pod\nkind: Node", "line 2: kind is given twice"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(ValueError, match=said):
        manifest.read(text, {})


def test_replacements_reach_keys_and_values_and_do_not_feed_each_other():
    body = ONE | {"data": {"worker/a": "worker2 worker"}}

    assert manifest.read(body, {"worker": "worker2", "worker2": "x"})[0]["data"] == {"worker2/a": "x worker2"}
    with pytest.raises(ValueError, match="no 'wroker' to replace"):
        manifest.read(body, {"wroker": "x"})


@given(st.dictionaries(st.text("ab0:.-", min_size=1), st.text("ab01:.-! #\n")))
def test_yaml_and_dicts_give_the_same(data):
    body = ONE | {"data": data}

    assert manifest.read(go_yaml.dump(body), {}) == [body]


def printed(kind, name, owner=None, **parts):
    owners = [{"kind": "Any", "name": owner, "uid": f"uid-{owner}", "controller": True}] if owner else []
    metadata = {"name": name, "uid": f"uid-{name}", "resourceVersion": "7", "ownerReferences": owners}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **parts}


def pod_and_claim(owner=None):
    spec = {"nodeName": "worker", "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "one"}]}
    status = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "claim"}]}
    users = [{"name": "pod", "uid": "uid-pod"}, {"name": "absent", "uid": "uid-absent"}]
    return [
        printed("Pod", "pod", owner, spec=spec, status=status),
        printed("ResourceClaim", "claim", "pod", status={"allocation": {}, "reservedFor": users}),
    ]


@pytest.mark.parametrize(("nodes", "bound_to"), [([], None), (["worker"], "worker")])
def test_a_pasted_pod_keeps_its_claim_and_stays_only_on_a_node_of_the_manifest(nodes, bound_to):
    pod, claim = pasted.as_new(pod_and_claim("absent"), nodes)

    assert pod["metadata"] == {"name": "pod", "ownerReferences": []}
    assert pod["spec"].get("nodeName") == bound_to
    assert pod["spec"]["resourceClaims"] == [{"name": "gpu", "resourceClaimName": "claim"}]
    assert [user["name"] for user in claim["status"]["reservedFor"]] == ["pod"]


def test_what_a_pasted_controller_makes_again_is_left_out():
    bodies = [printed("Deployment", "top", status={"replicas": 1}), printed("ReplicaSet", "set", "top")]

    [kept] = pasted.as_new([*bodies, *pod_and_claim("set")], [])

    assert (kept["kind"], "status" in kept) == ("Deployment", False)


def test_what_was_written_by_hand_stays():
    body = ONE | {"status": {"ready": True}}

    assert pasted.as_new(manifest.read(body, {}), []) == [body]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(("https://example.com", "A summary"), "a summary and then a link"), (("A", "https://a.test", "1.34"), "ranges")],
)
def test_a_gap_with_a_mistake_is_refused(arguments, said):
    with pytest.raises(ValueError, match=said):
        Gap(*arguments)
