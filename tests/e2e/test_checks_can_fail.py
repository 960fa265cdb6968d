"""On a cluster that really behaves otherwise, a check of each suite fails, and at its behavioural assertion."""

import hashlib
import shlex
from contextlib import closing

import pytest
from support import junit
from support.cli import NATIVE, Cli

from dra_conformance.cluster.toolchain import kubernetes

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


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, real = tmp_path_factory.mktemp("altered"), kubernetes.choose(None).binaries()
    (folder / "build").mkdir()
    for name, (preamble, flags) in ALTERATIONS.items():
        wrapper = folder / "build" / name
        wrapper.write_text(f'#!/bin/sh\n{preamble}\nexec {shlex.quote(str(real[name]))} "$@" {flags}\n')
        wrapper.chmod(0o755)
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
    assert check["reason"].endswith(FAILING_LINES[check_id])
    assert f"evidence/{check_id}/events.txt" in check["evidence"]
    assert all((run.folder / name).stat().st_size for name in check["evidence"])
    assert junit.marks((run.folder / "junit.xml").read_bytes())[check_id] == "failure"


def test_a_check_that_the_changes_do_not_touch_passes(run):
    assert run.outcomes["PREP-001"] == "passed"


def test_a_gap_that_was_expected_to_be_closed_fails(run):
    assert run.outcomes["PREP-004"] == "failed"
    assert "expected to be closed, and remains" in run.checks["PREP-004"]["reason"]


def test_the_report_has_the_hashes_of_the_build(run):
    build = run.folder.with_name("build")
    hashes = {name: hashlib.sha256((build / name).read_bytes()).hexdigest() for name in ALTERATIONS}
    assert (run.verdict, run.report["environment"]["ownBinaries"]) == ("failed", hashes)
