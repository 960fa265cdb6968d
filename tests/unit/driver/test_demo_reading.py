"""Folders of demos as vendors ship them: what counts as a demo, and what `init` and `validate` make of them."""

import codecs
import copy
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.demos import DRIVER, SETTING, claim, device_class, opaque, pod, profile_with, save, template, workload

from dra_conformance.cli import profiles
from dra_conformance.driver.demos import confining, files, forms
from dra_conformance.driver.demos.configurations import Target, configurations_in_demos
from dra_conformance.driver.demos.reading import demos_of
from dra_conformance.driver.profile import reading, record
from dra_conformance.errors import UsageError


def read(folder, **documents):
    return demos_of(profile_with(folder, documents))


def names(demos):
    return [demo.name for demo in demos]


def test_a_file_with_pods_is_a_demo_and_other_yaml_is_none(tmp_path):
    demos = read(
        tmp_path,
        one=[{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "x"}}, claim(), pod()],
        values=[{"image": {"tag": "dev"}}, ["a list"], "text"],
        kind=[{"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "nodes": [{"image": "node"}]}],
        installer=[workload("DaemonSet", pod(claims={}))],
        helm="image: {{ .Values.image }}\n{{- end }}\n",
        **{"chart/Chart": [{"name": "chart"}], "chart/templates/pod": [claim(), pod()], ".hidden/pod": [claim()]},
    )

    assert [(demo.name, demo.problem) for demo in demos] == [("demo/one.yaml", None)]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"---\n# note\n---\n{text}---\n".encode(),
        lambda text: json.dumps({"kind": "List", "items": list(yaml.safe_load_all(text))}).encode(),
    ],
)
def test_a_file_reads_the_same_however_it_is_saved(tmp_path, resave):
    text = yaml.safe_dump_all([claim(), pod()])

    assert read(tmp_path / "saved", one=resave(text)) == read(tmp_path / "clean", one=text)


def test_a_pod_takes_the_nearest_claim_of_its_name(tmp_path):
    far, near = claim(count=2), claim(count=3)

    demos = read(tmp_path, **{"a/claim": [far], "b/claim": [near], "b/pod": [pod()]})

    assert {demo.name: demo.claims for demo in demos} == {"demo/a/claim.yaml#gpu": [far], "demo/b/pod.yaml": [near]}


def test_each_namespace_of_a_file_is_a_demo_with_its_own_claim(tmp_path):
    objects = [claim(namespace="a"), claim(namespace="b", count=2), pod(namespace="a"), pod(namespace="b")]

    demos = read(tmp_path, both=objects)

    assert {demo.name: demo.claims for demo in demos} == {
        "demo/both.yaml#a": objects[:1],
        "demo/both.yaml#b": objects[1:2],
    }


def test_a_template_that_no_pod_uses_gets_one(tmp_path):
    printed = claim("printed") | {"status": {"allocation": {}}}

    (demo,) = read(tmp_path, alone=[template(), printed])

    (made,) = confining.confined_pods(demo.workloads[0], SETTING)
    assert made["spec"]["resourceClaims"] == [{"name": "claim", "resourceClaimTemplateName": "gpu-demo"}]


def test_v1beta1_reads_as_v1(tmp_path):
    old = claim() | {"apiVersion": "resource.k8s.io/v1beta1"}
    old["spec"]["devices"]["requests"] = [{"name": "device", "deviceClassName": DRIVER, "count": 2}]

    assert read(tmp_path, old=[old])[0].claims == [claim(count=2)]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ([pod()], "no file has a valid ResourceClaim gpu"),
        ([claim(namespace="a"), pod(namespace="b")], "no file has a valid ResourceClaim gpu"),
        ([claim(), {key: value for key, value in pod().items() if key != "apiVersion"}], "`apiVersion`"),
        ([claim() | {"apiVersion": "resource.k8s.io/v1alpha2"}, pod()], "no longer serves resource.k8s.io/v1alpha2"),
        ([claim(), pod(containers="main")], "spec.containers"),
        ([claim(), pod(schedulingGroup={"podGroupName": "g"})], "no PodGroup"),
        ([claim(), workload("MPIJob", pod()) | {"apiVersion": "kubeflow.org/v2beta1"}], "no MPIJob"),
        ("kind: Pod\n  metadata: [\n", "line 2: not valid YAML"),
        ("kind: ResourceClaim\n{{- if .Values.x }}\n", "it is a template"),
    ],
)
def test_a_demo_that_can_never_run_says_why(tmp_path, content, problem):
    assert problem in read(tmp_path, bad=content)[0].problem


def test_a_class_comes_from_any_file_unless_it_stands_for_the_drivers_own(tmp_path):
    files = {"a/classes": [device_class("fast"), device_class(DRIVER)], "a/near": [claim()], "b/far": [claim()]}

    demos = read(tmp_path, **files, **{"b/fast": [claim(deviceClassName="fast")]})

    assert [list(map(forms.name_of, demo.classes)) for demo in demos] == [[DRIVER], [], ["fast"]]


def test_what_affects_others_is_left_out(tmp_path):
    def other(kind, api_version):
        return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}}

    others = [
        other("DeviceTaintRule", "resource.k8s.io/v1alpha3"),
        other("ClusterRole", "rbac.authorization.k8s.io/v1"),
    ]

    (demo,) = read(tmp_path, one=[*others, other("ConfigMap", "v1"), claim(), pod()])

    assert (demo.left_out, demo.companions) == (["DeviceTaintRule", "ClusterRole"], [other("ConfigMap", "v1")])


def test_a_kustomization_is_built_and_its_files_are_not_read_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(files.manifests, "kustomized", lambda _: yaml.safe_dump_all([claim(count=2), pod()]).encode())
    local = {"k/kustomization": "resources: [pod.yaml]\n", "k/pod": [claim(), pod()], "k/patches/more": [claim()]}

    built, remote = read(tmp_path, **local, **{"r/kustomization": "resources:\n- https://example.test/base\n"})

    assert (built.name, built.claims) == ("demo/k", [claim(count=2)])
    assert "remote" in remote.problem


def test_configurations_come_with_the_requests_that_they_are_for(tmp_path):
    selector = {"cel": {"expression": "true"}}
    configured = claim(selectors=[selector])
    configured["spec"]["devices"]["requests"].append(
        {"name": "second", "firstAvailable": [{"name": "own", "deviceClassName": "own"}]}
    )
    configured["spec"]["devices"]["config"] = [
        opaque({"all": None}),
        opaque({"only": 2}) | {"requests": ["second"]},
        opaque({"foreign": 1}, "other.example.com"),
    ]
    loaded = profile_with(tmp_path, {"a": [device_class("own", config=[opaque({"class": 0})]), configured]})

    found = configurations_in_demos(loaded)

    first, second = Target(DRIVER, [selector], False), Target("own", [], True)
    assert [(one.parameters, one.targets) for one in found] == [
        ({"all": None}, [first, second]),
        ({"class": 0}, [second]),
        ({"only": 2}, [second]),
    ]


def test_zero_and_false_are_two_configurations_and_the_order_of_keys_makes_none(tmp_path):
    configured = claim()
    values = [{"a": 0, "b": 1}, {"a": False, "b": 1}, {"b": 1, "a": 0}]
    configured["spec"]["devices"]["config"] = [opaque(value) for value in values]

    found = configurations_in_demos(profile_with(tmp_path, {"a": [configured]}))

    assert [repr(one.parameters["a"]) for one in found] == ["0", "False"]


def places_in(value, place=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place] * bool(place) + [found for key, item in inner for found in places_in(item, (*place, key))]


FULL_CLAIM = claim(selectors=[{"cel": {"expression": "true"}}])
FULL_CLAIM["spec"]["devices"]["config"] = [opaque({"a": 1}) | {"requests": ["device"]}]
FULL_POD = pod(
    volumes=[{"name": "v", "configMap": {"name": "c"}}],
    affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{}]}}},
    container={"env": [{"name": "A", "value": "1"}], "volumeMounts": [{"name": "v", "mountPath": "/v"}]},
)
OBJECTS = [FULL_CLAIM, workload("Deployment", FULL_POD), device_class(DRIVER, config=[opaque({"b": 2})])]


@given(st.sampled_from(places_in(OBJECTS)), st.sampled_from([None, 1, "", "x", [], [1], [{}], {}, {"a/b": 1}]))
def test_no_mistake_in_a_manifest_breaks_the_reading(tmp_path_factory, place, wrong):
    holder = objects = copy.deepcopy(OBJECTS)
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = wrong
    loaded = profile_with(tmp_path_factory.mktemp("demos"), {"one": objects})

    configurations_in_demos(loaded)

    for demo in demos_of(loaded):
        assert demo.problem or all(list(confining.confined_pods(one, SETTING)) for one in demo.workloads)
        assert all(confining.confined_claim(one, loaded.profile, {}) for one in demo.claims)


def test_a_report_has_no_path_of_the_machine(tmp_path):
    save(tmp_path / "elsewhere/examples", {"one": [claim(), pod()]})
    loaded = profile_with(tmp_path / "here", {}, demos=str(tmp_path / "elsewhere/examples"))

    assert names(demos_of(loaded)) == ["examples/one.yaml"]
    assert record.recorded(loaded.profile)["demos"] == [".../examples"]


def test_validate_lists_the_demos_and_what_is_wrong(tmp_path, capsys):
    profiles.validate(profile_with(tmp_path, {"good": [claim(), pod()], "lost": [pod(claims={"a": "none"})]}).file)

    assert capsys.readouterr().out.splitlines()[2:] == [
        "  demo/good.yaml",
        "  demo/lost.yaml cannot run: no file has a valid ResourceClaim none for it",
    ]


@pytest.mark.parametrize(
    ("documents", "fields", "message"),
    [
        ({"values": [{"a": 1}]}, {}, "no manifest in demo uses a claim"),
        ({"lost": [pod()]}, {}, "none of them can run.\n  demo/lost.yaml cannot run"),
        ({"Chart": [{"name": "a"}]}, {}, "is a Helm chart"),
        ({}, {"demos": ["nowhere"]}, r"demos\[0\]: .*nowhere does not exist"),
    ],
)
def test_validate_refuses_demos_that_are_none(tmp_path, documents, fields, message):
    with pytest.raises(UsageError, match=message):
        profiles.validate(profile_with(tmp_path, documents, **fields).file)


def test_init_finds_the_folders_of_this_drivers_demos(tmp_path, monkeypatch):
    own, other = [claim(), pod()], [claim(deviceClassName="npu.example.org")]
    ignored = {
        "deploy/npu/examples/a": other,
        "vendor/x/examples/a": own,
        "samples/a": [{"a": DRIVER}],
        "deploy/a": own,
    }
    save(tmp_path, {"demo/specs/quickstart/a": own, "deploy/gpu/examples/a": own, **ignored})
    (tmp_path / "ci").mkdir()
    monkeypatch.chdir(tmp_path)

    profiles.init(tmp_path / "ci/found.yaml", DRIVER)
    profiles.init(tmp_path / "none.yaml", "tpu.example.net")

    assert reading.load(tmp_path / "ci/found.yaml").profile.demos == ["../demo", "../deploy/gpu/examples"]
    assert reading.load(tmp_path / "none.yaml").profile.demos == []
