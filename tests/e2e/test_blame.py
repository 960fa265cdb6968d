"""What is not the driver's fault is not put on it, and costs no other check its result."""

import json
import socket
from pathlib import Path

import pytest
from packaging.version import Version
from support.cli import DRA_NATIVE

from tools.checkout import BIN
from tools.driver_run import fake_profile, run_driver

NAME = "sound.dra-conformance.test"
SOUND = fake_profile(NAME, [])
pytestmark = pytest.mark.usefixtures("state")


def test_a_broken_cluster_is_an_error(cli):
    (cli.folder / "profile.json").write_text(json.dumps(SOUND))
    options = ["--dra-driver=profile.json", f"--dra-out={cli.out}", "-n2", "-pno:cacheprovider", *DRA_NATIVE]

    run = cli(Path(__file__).parent / "scenarios/sabotage_under_driver.py", *options, program=[BIN / "pytest"])

    checks = cli.results().checks
    assert cli.results().outcomes == {"BLAME-1": "error", "BLAME-2": "error", "BLAME-3": "passed"}, run
    assert "kube-scheduler was stopped" in checks["BLAME-1"]["reason"]
    assert "does not run a pod without a claim either" in checks["BLAME-2"]["reason"]


def test_a_dead_proxy_and_a_failing_hook(tmp_path):
    profile = SOUND | {"hooks": {"breakDevice": "echo no such register; exit 9", "healDevice": "true"}}
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{dead.getsockname()[1]}"
        env = {"HTTPS_PROXY": proxy, "https_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}
        run = run_driver(profile, tmp_path, "LIFE-004", "DEV-004", "CPU-001", "RPC-001", "-n0", env=env)

    assert run.tally() == "2 passed, 1 error, 1 not-offered", run.output
    assert "no such register" in run.checks["DEV-004"]["reason"]


def test_a_field_that_the_api_server_drops(tmp_path):
    gate = "DRAPartitionableDevices"

    run = run_driver(fake_profile(NAME, ["--partitions"]), tmp_path, "RPC-019", f"--feature-gates={gate}=false")

    assert {check["blame"] for check in run.alarms.values()} <= {"environment"}, run.output
    assert "The API server drops sharedCounters" in run.output


def test_a_tolerated_no_execute_taint_is_the_known_gap(tmp_path):
    profile = fake_profile(NAME, ["--taint=NoExecute"]) | {"claim": {"tolerations": [{"operator": "Exists"}]}}

    run = run_driver(profile, tmp_path, "LIFE-001")

    assert (run.checks["LIFE-001"]["outcome"], run.checks["LIFE-001"]["blame"]) == ("known-gap", "kubernetes")


def test_a_template_with_admin_access(tmp_path):
    request = {"name": "watch", "exactly": {"deviceClassName": NAME, "adminAccess": True}}

    run = run_driver(SOUND | {"claim": {"template": {"devices": {"requests": [request]}}}}, tmp_path, "LIFE-004")

    assert run.tally() == "1 passed", run.output


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_a_current_cdi_version_is_loaded_or_is_the_runtimes_fault(tmp_path, version):
    run = run_driver(fake_profile(NAME, [f"--cdi-version={version}"]), tmp_path, "LIFE-003")

    containerd = run.report["environment"]["components"]["containerd"]
    if version == "1.0.0" or Version(containerd) >= Version("2.2.1"):
        assert run.tally() == "1 passed", run.output
    else:
        assert (run.tally(), run.checks["LIFE-003"]["blame"]) == ("1 error", "environment"), run.output
        assert f"containerd {containerd}" in run.checks["LIFE-003"]["reason"]
