"""When Kubernetes or the fault is changed under it, a check of each file fails, and at the line that it should."""

import hashlib
import shlex
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import changed_faults, junit
from support.cli import Cli

from dra_conformance.catalogue import checks
from dra_conformance.cluster.toolchain import kubernetes
from tools.checkout import NATIVE

# With a configuration file, the scheduler ignores --kubeconfig.
SCHEDULER_CONFIG = """
for flag; do case $flag in --kubeconfig=*) kubeconfig=${flag#*=};; esac; done
config=${kubeconfig:-/dev/null}${kubeconfig:+.scheduler}
cat > "$config" <<END
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: "$kubeconfig"}
profiles: [{plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}}]
END
"""
# What runs before each real binary, and the flags that it gets on top of the harness's.
ALTERATIONS = {
    "kube-controller-manager": (
        "",
        "--controllers='*,-device-taint-eviction-controller' --terminated-pod-gc-threshold=1",
    ),
    "kubelet": ("", "--feature-gates=ResourceHealthStatus=false"),
    "kube-scheduler": (SCHEDULER_CONFIG, '--config="$config"'),
}
FAILING_LINES = {
    "PREP-005": "stuck.wait_until_gone()",
    "HLTH-001": 'pod.wait_for_health("dev-0", "Healthy")',
    "ADM-002": "pod.stays_present(until=collected)",
    "ACCT-010": 'second.wait_until_unschedulable("Insufficient cpu")',
}
# tests/versions has the one that takes two versions.
WITH_CHANGED_FAULTS = [check.id for check in checks.select(list(changed_faults.CHANGES)) if not check.needs.upgrades]


def wrap(build, name, preamble, flags=""):
    build.mkdir(exist_ok=True)
    real = kubernetes.choose(None).binaries()[name]
    (build / name).write_text(f'#!/bin/sh\n{preamble}\nexec {shlex.quote(str(real))} "$@" {flags}\n')
    (build / name).chmod(0o755)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("altered")
    for name, (preamble, flags) in ALTERATIONS.items():
        wrap(folder / "build", name, preamble, flags)
    with closing(Cli(folder, folder / "state")) as cli:
        options = [*NATIVE, "--kubernetes=build", "--expect-closed=KEP-5322", "--timeout-scale=0.6"]
        finished = cli.run(*FAILING_LINES, "PREP-001", "PREP-004", *options)
        print(finished)
        finished.expect(1)
        yield cli.results()


@pytest.mark.parametrize("check_id", FAILING_LINES)
def test_fails_at_its_assertion_with_evidence(run, check_id):
    check = run.checks[check_id]

    assert check["outcome"] == "failed", check["reason"]
    assert changed_faults.failing_line(run, check_id).endswith(FAILING_LINES[check_id])
    assert f"evidence/{check_id}/events.txt" in check["evidence"]
    assert all((run.folder / name).stat().st_size for name in check["evidence"])
    assert junit.marks((run.folder / "junit.xml").read_bytes())[check_id] == "failure"


def test_a_wait_for_health_that_never_shows_says_so(run):
    assert "Last seen: allocatedResourcesStatus: none" in run.checks["HLTH-001"]["reason"]


def test_a_check_that_the_changes_do_not_touch_passes(run):
    assert run.outcomes["PREP-001"] == "passed"


def test_a_gap_that_was_expected_to_be_closed_fails(run):
    assert run.outcomes["PREP-004"] == "failed"
    assert "expected to be closed, and remains" in run.checks["PREP-004"]["reason"]


def test_the_report_has_the_hashes_of_the_build(run):
    build = run.folder.with_name("build")
    hashes = {name: hashlib.sha256((build / name).read_bytes()).hexdigest() for name in ALTERATIONS}
    assert (run.verdict, run.report["environment"]["ownBinaries"]) == ("failed", hashes)


@pytest.fixture(scope="module")
def run_with_changed_faults(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changed")
    with closing(Cli(folder, folder / "state")) as cli:
        options = [*NATIVE, "--timeout-scale=0.6", *changed_faults.OPTIONS]
        print(cli.run(*WITH_CHANGED_FAULTS, *options, env=changed_faults.ENVIRONMENT))
        yield cli.results()


@pytest.mark.parametrize("check_id", WITH_CHANGED_FAULTS)
def test_fails_when_its_fault_is_changed(run_with_changed_faults, check_id):
    changed_faults.assert_failed_at_its_line(run_with_changed_faults, check_id)


def test_each_file_of_the_behaviour_suites_has_such_a_check():
    def files(chosen):
        return {check.location.partition("::")[0] for check in chosen}

    behaviour = [suite for suite in checks.DEFAULT_SUITES if suite != checks.CONFORMANCE]
    assert files(checks.select([*FAILING_LINES, *changed_faults.CHANGES])) == files(checks.select(behaviour, slow=True))


def test_a_kubelet_that_fails_the_pod_as_kep_5322_proposes_closes_the_gap(tmp_path):
    build = tmp_path / "build"
    stand_in = shlex.join([sys.executable, "-B", str(build / "stand_in.py")])
    wrap(build, "kubelet", f'case "$*" in *--kubeconfig=*) {stand_in} "$@" & ;; esac')
    shutil.copy(Path(__file__).with_name("scenarios") / "permanent_errors_fail_pods.py", build / "stand_in.py")

    with closing(Cli(tmp_path, tmp_path / "state")) as cli:
        options = [*NATIVE, "--kubernetes=build", "--expect-closed=KEP-5322"]
        finished = cli.run("PREP-001", "PREP-003", "PREP-004", *options).expect(0)
        results = cli.results()

    assert results.outcomes == {"PREP-001": "passed", "PREP-003": "skipped", "PREP-004": "passed"}
    assert results.checks["PREP-003"]["skipKind"] == "superseded"
    assert "Closed gap KEP-5322" in finished.stdout
