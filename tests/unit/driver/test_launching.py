"""Manifests as kubectl reads them, images made from programs, and what a chart tells."""

import base64
import json
import shutil

import pytest
from cryptography import x509
from hypothesis import given
from hypothesis import strategies as st
from support import whole_chart

from dra_conformance.driver.launch import binary_images, certificates, from_chart, helm, manifests
from dra_conformance.driver.launch.chart_programs import Checkout
from dra_conformance.driver.profile import reading
from dra_conformance.driver.profile.model import Launch
from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml
from dra_conformance.workloads import pod_templates

HEAD = "driver: a.test\ndeviceClass: a.test\n"


def config_map(name):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n"


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"a.yaml": config_map("a"), "samples/b.yaml": config_map("b"), "README.md": "x: ["}, ["a"]),
        ({"one/a.yml": config_map("a"), "two/deep/b.yaml": config_map("b")}, ["a", "b"]),
        ({"a.json": json.dumps({"apiVersion": "v1", "kind": "X", "metadata": {"name": "a"}}, indent="\t")}, ["a"]),
        ({"a.yaml": config_map("a").replace("ConfigMap", "AllowList")}, ["a"]),
        ({"a.yaml": "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: X, metadata: {name: a}}]"}, ["a"]),
        ({"a.yaml": config_map("a").replace("\n", "\r\n").encode("utf-16"), "empty.yaml": "# none\n---\n"}, ["a"]),
        ({"a.yaml": config_map("a") + 'data: {k: "\\n}\\n{"}\n---\n' + config_map("b")}, ["a", "b"]),
        ({"a.yaml": config_map("a"), "kustomization.yaml": "namePrefix: my-\nresources: [a.yaml]"}, ["my-a"]),
    ],
    ids=["samples", "subfolders", "tabs", "kind-like-list", "list", "windows", "braces", "kustomize"],
)
def test_a_folder_of_manifests(folder_with, files, names):
    assert [body["metadata"]["name"] for body in manifests.of_driver(folder_with(files), ["."])] == names


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"README.md": "x"}, "no Kubernetes object"),
        ({"a.yaml": "# none"}, "no Kubernetes object"),
        ({"base/kustomization.yaml": "", "prod/kustomization.yaml": ""}, "Name the one to install: .*base, .*prod"),
        ({"Chart.yaml": "name: a"}, "is a Helm chart"),
        ({"kustomization.yaml": "resources: [absent.yaml]"}, "absent.yaml"),
        ({"a.yaml": 'kind: Secret\nstringData: {k: "hunter2\n'}, r"a\.yaml.*line"),
        ({"a.yaml": "apiVersion: v1\nstringData: {k: hunter2}\n"}, r"a\.yaml.*'Kind' is missing"),
        ({"a.yaml": "apiVersion: v1\nkind: Secret\nstringData: {k: hunter2}\n"}, "lacks apiVersion or metadata.name"),
    ],
)
def test_manifests_that_cannot_be_meant(folder_with, files, words):
    with pytest.raises(UsageError, match=words) as refusal:
        manifests.of_driver(folder_with(files), ["."])
    assert "hunter2" not in str(refusal.value)


@given(
    host=st.sampled_from(["", "docker.io/", "example.test/", "localhost:5000/"]),
    path=st.from_regex(r"[a-z]{1,5}(/[a-z]{1,5})?", fullmatch=True),
    tag=st.sampled_from(["", ":v1", ":latest"]),
    digest=st.sampled_from(["", "@sha256:" + "0" * 64]),
)
def test_a_name_without_a_tag_stands_for_every_tag_and_no_other_repository(host, path, tag, digest):
    image = f"{host}{path}{tag}{digest}"

    assert binary_images.stands_for(f"{host}{path}", image)
    assert binary_images.stands_for(f"{host}{path}:v1", image) == (tag == ":v1")
    assert not binary_images.stands_for(f"{host}{path}x", image)
    assert not binary_images.stands_for(f"other.test/{path}", image)


def test_a_name_with_a_tag_wins():
    launch = Launch.model_validate({"manifests": ["."], "binaries": {"a:v1": "old", "a": "new"}})
    assert [binary_images.key_for(launch, image) for image in ("a:v1", "a:v2", "b")] == ["a:v1", "a", None]


@pytest.mark.parametrize(
    ("launch", "words"),
    [
        ("{manifests: [.], images: [./bin/plugin]}", "not an image archive.*binaries"),
        ("{manifests: [.], images: [./bin/absent]}", "does not exist"),
        ("{manifests: [.], binaries: {a.test/b: ./bin/absent:/x}}", "absent does not exist"),
        ("{manifests: [.], binaries: {./bin/plugin: a.test/b}}", "not an image's name"),
        ("{command: [./bin/plugin], binaries: {a: ./bin/plugin}}", "binaries go with"),
        ("{manifests: [.], companions: [{command: [./bin/plugin]}]}", "companions go with command"),
        ("{command: [./bin/plugin], companions: [{command: [./bin/absent]}]}", r"companions\[0\].command.*not a file"),
        ("{manifests: [.], baseImages: {a: debian}}", "no key of binaries"),
        ("{manifests: [.], binaries: {a: ./bin/plugin}, baseImages: {a: ./absent.tar}}", "absent.tar does not exist"),
        ("{command: [sh], patches: [{path: p.yaml}]}", "patches go with"),
        ("{manifests: [.], patches: [{path: absent.yaml}]}", r"patches\[0\]: cannot read .*absent.yaml"),
        ("{manifests: [.], patches: [{target: {kind: A}}]}", "one of patch and path"),
        ("{manifests: [.], patches: [{patch: '[{op: remove, path: /a}]'}]}", "needs a target"),
        ("{manifests: [.], patches: [{patch: 'spec: {}', target: {kind: A}}]}", "has kind and metadata.name"),
        ("{manifests: [.], patches: [{patch: 'a: [', target: {kind: A}}]}", "of the patch: not valid YAML"),
        ("{manifests: [.], patches: [{path: p.yaml, target: {kinds: A}}]}", "no such field.*kind"),
        ("{fake: []}\nstandIns: [{command: [./bin/absent]}]", r"standIns\[0\].command.*not a file"),
        ("{fake: []}\nstandIns: [{command: [sh], files: [absent]}]", r"standIns\[0\].files\[0\].*does not exist"),
        ("{command: [./bin/plugin]}\nnodeLabels: {a: not this}", "not a label's value"),
    ],
)
def test_mistakes_in_a_launch(folder_with, launch, words):
    with pytest.raises(UsageError, match=words):
        reading.load(folder_with({"bin/plugin": "x", "p.yaml": f"{HEAD}launch: {launch}"}).folder / "p.yaml")


def test_labels_and_a_companions_variables_stay_as_typed(folder_with):
    text = "nodeLabels: {a/b: true, values: 010, c: }\n"
    text += "launch: {command: [sh], companions: [{command: [sh], env: {A: no}}]}"

    profile = reading.load(folder_with({"p.yaml": HEAD + text}).folder / "p.yaml").profile

    assert profile.node_labels == {"a/b": "true", "values": "010", "c": ""}
    assert profile.launch.companions[0].env == {"A": "no"}


def test_a_certificate_becomes_a_secret_that_the_webhook_configuration_trusts():
    spec = {"secretName": "tls", "dnsNames": ["hook.n.svc"]}
    annotations = {"cert-manager.io/inject-ca-from": "n/c"}
    bodies = [
        {"apiVersion": "cert-manager.io/v1", "kind": "Issuer", "metadata": {"name": "i"}},
        {"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": {"name": "c"}, "spec": spec},
        {"apiVersion": "v1", "kind": "W", "metadata": {"annotations": annotations}, "webhooks": [{"clientConfig": {}}]},
    ]
    assert certificates.lacks_injection(bodies[2])

    secret, configuration = certificates.issued(bodies, "n")

    texts = (secret["data"]["tls.crt"], configuration["webhooks"][0]["clientConfig"]["caBundle"])
    served, authority = (x509.load_pem_x509_certificate(base64.b64decode(text)) for text in texts)
    served.verify_directly_issued_by(authority)
    assert list(served.extensions.get_extension_for_class(x509.SubjectAlternativeName).value) == [
        x509.DNSName("hook.n.svc")
    ]
    assert secret["metadata"] == {"name": "tls", "namespace": "n"}
    assert not certificates.lacks_injection(configuration)


@given(st.sampled_from([None, {}, {"nodeAffinity": None}]), st.integers(0, 3))
def test_every_term_of_a_daemon_set_is_kept_to_the_node(affinity, count):
    spec = {"affinity": json.loads(json.dumps(affinity))}
    own = [{"matchExpressions": [{"key": str(number)}]} for number in range(count)]
    pod_templates.node_selector_terms(spec)[:] = json.loads(json.dumps(own))

    pod_templates.keep_to_node(spec, "n")

    ours = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}
    assert pod_templates.node_selector_terms(spec) == [term | ours for term in own or [{}]]


def test_a_charts_classes_labels_and_programs(tmp_path):
    def device_class(name, driver):
        selectors = [{"cel": {"expression": f"device.driver == '{driver}' && true"}}]
        return {"apiVersion": "x", "kind": "DeviceClass", "metadata": {"name": name}, "spec": {"selectors": selectors}}

    def pod(**spec):
        return {"apiVersion": "v1", "kind": "Pod", "spec": spec}

    plugin = pod(
        volumes=[{"hostPath": {"path": "/var/lib/kubelet/plugins_registry"}}],
        nodeSelector={"kubernetes.io/os": "linux"},
        initContainers=[{"image": "a.test/d:v1", "command": ["bash"]}],
        containers=[{"image": "a.test/d:v1", "args": ["/plugin"]}],
    )
    wanted = [{"key": "gpu", "operator": "In", "values": ["yes"]}, {"key": "off", "operator": "DoesNotExist"}]
    pod_templates.node_selector_terms(plugin["spec"])[0]["matchExpressions"] = wanted
    controller = pod(containers=[{"image": "a.test/d:v1", "command": ["controller"]}])
    classes = [device_class("link", "l.test"), device_class("mig", "g.test"), device_class("whole", "g.test")]

    facts = from_chart.facts_of([controller, plugin, *classes], Checkout(tmp_path))

    assert (facts.driver(), facts.class_of("g.test")) == ("g.test", "mig")
    assert facts.node_labels == {"gpu": "yes"}
    assert list(facts.images["a.test/d"].files) == ["plugin", "controller", "bash"]


def test_init_from_a_chart_writes_a_profile_that_is_valid(cli):
    (cli.folder / "bin").mkdir()
    shutil.copy(shutil.which("true"), cli.folder / "bin/shell")
    (cli.folder / "my.yaml").write_text("hooks: [post-install]\nnodeSelector: {example.test/gpu: 'true'}")
    (cli.folder / "ci").mkdir()
    arguments = ["init", "ci/p.yaml", f"--from-chart={whole_chart.FOLDER}", "--values=my.yaml"]

    cli(*arguments).expect_error(2, "--driver-name")
    cli(*arguments, f"--driver-name={whole_chart.NAME}").expect(0)

    profile = reading.load(cli.folder / "ci/p.yaml").profile
    assert profile.launch.binaries == {"example.test/whole/tools": ["../bin/shell"]}
    assert profile.launch.helm.values_files == ["../my.yaml"]
    assert profile.node_labels == {"example.test/gpu": "true"}
    cli("init", "q.yaml", "--from-chart=bin").expect_error(2, "is not a chart")


def test_helm_3_prints_the_files_of_crds_with_nothing_between_them(monkeypatch):
    def definition(name):
        return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name}}

    files = [go_yaml.dump(definition("a")), go_yaml.dump(definition("b"), definition("c"))]
    files += [json.dumps(definition("d"), indent=1), f"# a licence\n{go_yaml.dump(definition('e'))}"]
    monkeypatch.setattr(helm, "_run", lambda *_: "".join(f"{text}\n" for text in files).encode())

    assert helm.crds_of("chart") == list(map(definition, "abcde"))
