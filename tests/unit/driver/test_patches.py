"""A launch's patches, as kustomize applies them and as the statement words them."""

import json

import pytest

from dra_conformance.driver.launch import patches
from dra_conformance.driver.profile import patch as wording
from dra_conformance.driver.profile.model import Launch
from dra_conformance.errors import UsageError


def daemon_set(path="/sys", **metadata):
    volumes = [{"name": "sys", "hostPath": {"path": path}}, {"name": "other", "emptyDir": {}}]
    spec = {"template": {"spec": {"volumes": volumes}}}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "d"} | metadata, "spec": spec}


MERGE = """\
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: d}
spec: {template: {spec: {volumes: [{name: sys, hostPath: {path: /fake}}]}}}
"""
REPLACE = "- {op: replace, path: /spec/template/spec/volumes/0/hostPath/path, value: /fake}"
TARGET = {"kind": "DaemonSet"}
DATA = {"a": "on", "b": "010", "c": "1e3", "d": "two\nlines \U0001f600", "e": "", "f": "12:30", "g": "2020-01-01"}
OTHERS = [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "hook"}, "data": DATA},
    {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "j-"}},
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "hook", "annotations": {"helm.sh/hook": "test"}}},
]


def applied(folder_with, entries, bodies, files=None, **options):
    launch = Launch.model_validate({"manifests": ["."], "patches": entries})
    return patches.applied(folder_with(files or {}), launch, bodies, **options)


@pytest.mark.parametrize(
    "entry",
    [{"patch": MERGE}, {"patch": REPLACE, "target": TARGET}, {"path": "windows.yaml", "target": {"name": "d|e"}}],
)
def test_a_patch_changes_its_target_and_nothing_else(folder_with, entry):
    files = {"windows.yaml": MERGE.replace("\n", "\r\n").encode("utf-16")}
    assert applied(folder_with, [entry], [daemon_set(), *OTHERS], files) == [daemon_set("/fake"), *OTHERS]


def test_a_patch_may_delete_its_target_or_leave_it_as_it_is(folder_with):
    delete = {"patch": "$patch: delete\napiVersion: v1\nkind: Any\nmetadata: {name: any}", "target": TARGET}
    assert applied(folder_with, [{"patch": REPLACE, "target": TARGET}, delete], [daemon_set("/fake")]) == []


@pytest.mark.parametrize("entry", [{"patch": MERGE}, {"patch": REPLACE, "target": TARGET | {"name": "other"}}])
def test_a_patch_that_matches_nothing_is_named(folder_with, entry):
    bodies = [daemon_set(namespace="n")]
    with pytest.raises(UsageError, match=r"launch.patches\[0\] \(inline, for DaemonSet .*no object.*DaemonSet n/d"):
        applied(folder_with, [entry], bodies)
    assert applied(folder_with, [entry], bodies, must_match=False) == bodies


def test_a_patch_that_cannot_be_applied_is_named_without_its_values(folder_with):
    entry = {"patch": "- {op: replace, path: /spec/absent/x, value: hunter2}", "target": TARGET}
    with pytest.raises(UsageError, match=r"cannot apply launch.patches\[0\].*/spec/absent/x") as refusal:
        applied(folder_with, [entry], [daemon_set()])
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (MERGE, ["spec.template.spec.volumes[sys].hostPath.path"]),
        (REPLACE, ["spec.template.spec.volumes[0].hostPath.path"]),
        ("[{op: test, path: /a}, {op: add, path: /metadata/labels/a~1b, value: c}]", ["metadata.labels.a/b"]),
        ("{$patch: delete, kind: A, metadata: {name: a}}", ["the whole object"]),
        (
            json.dumps({"metadata": {"name": "a"}, "args": ["x"], "env": [{"name": "A", "value": "x"}]}),
            ["args", "env[A].value"],
        ),
    ],
)
def test_what_a_patch_touches(text, fields):
    assert wording.fields_touched(text) == fields


def test_each_document_of_a_patch_is_applied_on_its_own(folder_with):
    entry = {
        "patch": f"# Both.\n---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: gone}}}}\n--- # d\n{MERGE}---"
    }
    assert applied(folder_with, [entry], [daemon_set()], must_match=False) == [daemon_set("/fake")]
    with pytest.raises(UsageError, match=r"for Job gone\) matches no object"):
        applied(folder_with, [entry], [daemon_set()])
