"""A kept cluster, plain pytest, a wheel, and the options that shape a cluster."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import host
from support.cli import DRA_NATIVE, Results

from dra_conformance.catalogue import checks
from tools.checkout import BIN, CHECKOUT, NATIVE


def location(check_id):
    return checks.select([check_id])[0].location


def test_a_kept_cluster_serves_runs_until_it_is_taken_down(cli, state):
    footprint = host.Footprint(state)
    said = cli("cluster", "up", "mine", "--nodes=2", *NATIVE).expect(0).stdout
    kubeconfig, kubectl = re.search(r"KUBECONFIG=(\S+)\n +(\S+) get nodes", said).groups()

    def names(kind):
        listing = cli("get", kind, "-o=name", "--cache-dir=.", program=[kubectl], env={"KUBECONFIG": kubeconfig})
        return listing.expect(0).stdout.split()

    assert names("nodes") == ["node/node-1", "node/node-2"]
    assert re.search(r"mine +kept +native +v1\S+ +2 ", cli("cluster", "ls").expect(0).stdout)
    cli("cluster", "up", "mine", *NATIVE).expect_error(2, "exists")

    assert "on the kept cluster mine" in cli.run("PREP-001", "--cluster=mine").expect(0).stderr

    assert cli.results().outcomes == {"PREP-001": "passed"}
    assert "dra-prep-001" in (state / "mine/logs/node-1-kubelet.log").read_text()
    assert names("resourceslices,deviceclasses") == []
    footprint.look()
    assert footprint.running("kubelet")
    assert cli("cluster", "down", "mine").expect(0).stdout == "Removed mine.\n"
    assert footprint.remains() == []


@pytest.mark.parametrize("workers", [[], ["-n2"]], ids=["alone", "xdist"])
def test_plain_pytest(cli, state, workers):
    arguments = [location("PREP-001"), location("PREP-004"), *workers, *DRA_NATIVE, f"--dra-out={cli.out}"]

    finished = cli(*arguments, "-pno:cacheprovider", program=[BIN / "pytest"]).expect(0)

    assert "1 passed, 1 xfailed" in finished.stdout
    assert cli.results().outcomes == {"PREP-001": "passed", "PREP-004": "known-gap"}
    assert list(state.iterdir()) == []


def test_plain_pytest_plays_the_case_that_run_plays(cli):
    case = "all,prepare,3,kill,retried"
    cli.run("FILE-002", f"--case={case}", *NATIVE).expect(0)

    flags = [f"--dra-case={case}", "-n2", "--dra-out=plain", "-pno:cacheprovider", *DRA_NATIVE]
    cli(location("FILE-002"), *flags, program=[BIN / "pytest"]).expect(0)

    of_run, plain = (results.checks["FILE-002"] for results in (cli.results(), Results(cli.folder / "plain")))
    assert (plain["outcome"], plain["case"], plain["cases"]) == ("passed", case, of_run["cases"])


def test_the_wheel_runs_outside_the_checkout(cli, tmp_path):
    def python(*arguments):
        subprocess.run([sys.executable, "-m", *arguments], check=True, cwd=tmp_path)

    python("pip", "wheel", "--quiet", "--no-deps", CHECKOUT)
    python("venv", "--without-pip", "venv")
    python("pip", "--python=venv/bin/python", "install", "--quiet", "--no-deps", *tmp_path.glob("*.whl"))
    packages = next(tmp_path.glob("venv/lib/*/site-packages"))
    assert {path.name for path in packages.iterdir() if not path.suffix} == {
        "dra_conformance",
        "fake_driver",
        "node_agent",
        "node_common",
    }
    # Lends the dependencies. The editable install stays out of reach, since nested .pth files are not read.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    # The settings of the folder that it is called from must not leak in.
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option\n")
    (tmp_path / "conftest.py").write_text("raise SystemExit('leaked in')\n")

    finished = cli("run", "PREP-001", *NATIVE, "--", "-v", program=[tmp_path / "venv/bin/dra-conformance"]).expect(0)

    assert str(packages / "dra_conformance/suites") in finished.stdout
    written = Path(re.search(r"Report: (\S+)", finished.stdout).group(1))
    assert written.is_relative_to(tmp_path / "reports/runs")
    assert Results(written.parent).outcomes == {"PREP-001": "passed"}


def test_a_misspelt_gate_is_a_usage_error(cli, state):
    finished = cli.run("PREP-001", "PREP-002", *NATIVE, "--feature-gates=DRADeviceTaint=true")

    finished.expect_error(2, "unrecognized feature gate: DRADeviceTaint")
    assert cli.results().verdict == "error"
    assert list(state.iterdir()) == []


def test_a_gate_that_is_off_gives_a_typed_skip(cli):
    cli.run("PREP-005", *NATIVE, "--feature-gates=DRADeviceTaints=false").expect(0)

    results = cli.results()
    assert (results.outcomes, results.verdict) == ({"PREP-005": "skipped"}, "partial")
    assert results.checks["PREP-005"]["skipKind"] == "missing-feature"


def test_without_root(cli):
    # In a user namespace with no mapping, root is nobody, and can still read the checkout.
    program = [*([] if os.geteuid() else ["unshare", "--user"]), *cli.program]

    cli.run("PREP-001", "--backend=native", program=program).expect_error(3, "needs root", "--sudo")


def test_a_component_gets_its_flag_and_the_report_records_it(cli, state):
    flags = ["--component-flag=kube-scheduler:v=5", "--component-flag=kubelet:max-pods=77"]
    cli("cluster", "up", *flags, *NATIVE).expect(0)

    cli.run(location("PREP-001"), "--cluster=dev").expect(0)

    recorded = cli.results().report["environment"]["componentFlags"]
    assert recorded == {"kube-scheduler": ["--v=5"], "kubelet": ["--max-pods=77"]}
    assert 'FLAG: --v="5"' in (state / "dev/logs/kube-scheduler.log").read_text()
    assert 'FLAG: --max-pods="77"' in (state / "dev/logs/node-1-kubelet.log").read_text()
    cli.run("PREP-001", "--cluster=dev", "--component-flag=kubelet:v=4").expect_error(2, "was started with")


@pytest.mark.parametrize("flag", ["kubelet:no-such-flag=1", "kube-controller-manager:controllers=no-such-one"])
def test_a_flag_that_its_component_refuses_is_a_mistake_of_usage(cli, flag):
    cli.run("PREP-001", f"--component-flag={flag}", *NATIVE).expect_error(2, "refuses --component-flag", "no-such-")
