"""An existing cluster that is not as usual: its kubelet has another folder, and node-2 has CDI off."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.shared_cluster import shared_cluster

from dra_conformance.cluster import agent_image, image_archive
from dra_conformance.cluster.native import planner
from dra_conformance.cluster.toolchain import node_parts
from dra_conformance.kube import kinds
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Kind
from dra_conformance.options.table import KUBELET_ROOT_VARIABLE
from dra_conformance.waiting.waits import wait_for

ROOT = "/var/lib/k0s/kubelet"
POLICY = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
BINDING = Kind(POLICY.api_version, f"{POLICY.name}Binding", "validatingadmissionpolicybindings", False)


@pytest.fixture(scope="module")
def _odd():
    folder, configure = Path(tempfile.mkdtemp(prefix="dra-t-")), planner.Planner._containerd_config

    def without_cdi_on_node_2(self, node, *arguments):
        file = configure(self, node, *arguments)
        if node == "node-2":
            file.write_text(file.read_text().replace("enable_cdi = true", "enable_cdi = false"))
        return file

    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DRA_CONFORMANCE_STATE", str(folder))
            patch.setattr(planner.Planner, "_containerd_config", without_cdi_on_node_2)
            with shared_cluster(folder, ROOT, nodes_with_image=2) as cluster:
                yield cluster
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def odd(_odd):
    yield _odd
    _odd.expect_as_at_first()


@pytest.fixture
def run(cli, odd):
    def run(*arguments, node="node-1", **settings):
        return cli.run("--backend=existing", f"--kubeconfig={odd.tester}", f"--node={node}", *arguments, **settings)

    return run


def test_a_wrong_kubelet_folder_is_named_once_with_the_right_one(run):
    run("PREP-001", "HLTH-001", "-n2").expect_error(3, "node-1 has its files in", f"--kubelet-root-dir={ROOT}")


def test_with_the_folder_set_the_tap_and_the_oracles_work(run, cli):
    checks = ["TAP-001", "LIFE-005", "REC-006"]

    run(*checks, "-n0", "--allow-disruptive", env={KUBELET_ROOT_VARIABLE: f"{ROOT}/"}).expect(0)

    assert cli.results().outcomes == dict.fromkeys(checks, "passed")


def test_cdi_that_is_off_is_named(run):
    run("PREP-001", "-n0", f"--kubelet-root-dir={ROOT}", node="node-2").expect_error(3, "CDI is off on node-2")


def test_an_image_for_another_architecture_is_named(run, odd, tmp_path):
    # The machine that an ELF file is for is at offset 18. No emulator claims the number 0.
    program = node_parts.busybox().read_bytes()
    layer = image_archive.layer({"bin/python": program[:18] + bytes(2) + program[20:]}, mode=0o755)
    registry = f"{agent_image.LOCAL_REGISTRY}/foreign"
    archive = odd.tester.with_name("foreign.tar")
    image_archive.write(archive, agent_image.name(registry), [layer], env=["PATH=/bin"], command=[])
    odd.load_image(archive)

    done = run("PREP-001", "-n0", f"--image-registry={registry}")

    done.expect_error(3, "is for another architecture than node-1", "images build --platform linux/")


@contextmanager
def policy(api, resource, expression, sample):
    """It is in force once the sample is refused, and over once it no longer is."""

    def refused():
        try:
            api.create(*sample, dry_run=True)
        except ApiError as error:
            return "no privileges here" in str(error)
        return False

    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}
    validation = {"expression": expression, "message": "no privileges here"}
    api.create(
        POLICY, POLICY.new("strict", spec={"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]})
    )
    api.create(BINDING, BINDING.new("strict", spec={"policyName": "strict", "validationActions": ["Deny"]}))
    try:
        wait_for("the policy to hold", refused)
        yield
    finally:
        for kind in (BINDING, POLICY):
            api.delete(kind, "strict")
        wait_for("the policy to end", lambda: not refused())


def test_a_refused_privileged_pod_is_named(run, odd):
    pod = kinds.POD.new("sample", "default", spec={"hostPID": True, "containers": [{"name": "a", "image": "a"}]})
    with policy(odd.api, "pods", "!has(object.spec.hostPID)", (kinds.POD, pod)):
        run("PREP-001", "-n0").expect_error(3, "refuses the agent's privileged Pod", "no privileges here", "SCC")


def test_a_pod_security_level_that_may_not_be_raised_is_named(run, odd):
    level = "pod-security.kubernetes.io/enforce"
    namespace = kinds.NAMESPACE.new("sample", labels={level: "privileged"})
    with policy(
        odd.api, "namespaces", f"object.metadata.labels['{level}'] != 'privileged'", (kinds.NAMESPACE, namespace)
    ):
        run("PREP-001", "-n0").expect_error(3, "refuses the agent's privileged Namespace", "Pod Security")
