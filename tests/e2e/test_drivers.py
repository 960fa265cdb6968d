"""A vendor's driver: each way to launch it, each way to fail to, and the verdict."""

import shutil
import signal

import pytest
from support.cli import DRA_NATIVE
from support.kept import driver_option, kept_cluster, on_kept

from dra_conformance import wait_for
from dra_conformance.cluster import agent_image
from tools.checkout import BIN, CHECKOUT

EXAMPLES = CHECKOUT / "examples"
NAME = "vendor.example.com"
PROGRAM = [str(BIN / "python"), "-m", "fake_driver", "serve", f"--name={NAME}"]


def profile(cli, **fields):
    return driver_option(cli, NAME, **fields)


def script(cli, text):
    file = cli.folder / "plugin"
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)
    return {"command": ["./plugin"]}


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """One cluster for the tests that need no fresh one, which also shows that each run removes its driver."""
    with kept_cluster(tmp_path_factory.mktemp("k")) as cli:
        yield cli


def test_the_smallest_profile_with_one_device_and_no_writes_to_the_host(kept):
    launch = script(kept, f"echo written > ./by-the-driver\nexec {' '.join(PROGRAM)} --devices=1")
    selection = ["REG-001", "LIFE-004", "LIFE-007", "RPC-005", "RPC-020", "CPU-001"]

    on_kept(kept, *selection, profile(kept, launch=launch)).expect(0)

    results = kept.results().checks
    assert {id: check["skipKind"] or check["outcome"] for id, check in results.items()} == {
        **dict.fromkeys(["REG-001", "LIFE-004", "LIFE-007", "RPC-005"], "passed"),
        **dict.fromkeys(["RPC-020", "CPU-001"], "not-offered"),
    }
    assert kept.results().report["environment"]["driver"] == NAME
    assert not (kept.folder / "by-the-driver").exists()


def test_a_claim_template_with_tolerations_and_a_probe_in_a_local_image(kept):
    request = {"name": "mine", "exactly": {"deviceClassName": NAME}}
    claim = {
        "template": {"devices": {"requests": [request]}},
        "selector": f'device.attributes["{NAME}"].name == "dev-1"',
        "tolerations": [{"operator": "Exists"}],
    }
    launch = {"fake": ["--taint=NoSchedule"], "images": [str(agent_image.archive())]}
    probe = {"image": agent_image.name(), "command": ["python", "-c", "open('/dev/fake-dev-1')"]}

    on_kept(kept, "LIFE-004", profile(kept, launch=launch, claim=claim, probe=probe)).expect(0)
    assert kept.results().outcomes == {"LIFE-004": "passed"}

    broken = profile(kept, launch={"fake": []}, claim={"selector": "device.("})
    on_kept(kept, "LIFE-001", "LIFE-002", broken).expect_error(2, "refuses a claim shaped by the profile")


def test_a_driver_that_never_registers(kept):
    launch = script(kept, "echo waiting for hardware; exec sleep 600")

    on_kept(kept, "INV-001", "--timeout-scale=0.2", profile(kept, launch=launch)).expect(1)

    assert "within 18 s" in kept.results().checks["REG-001"]["reason"]
    assert "waiting for hardware" in kept.results().checks["REG-001"]["reason"]


@pytest.mark.parametrize("example", ["fake-manifests", "fake-helm"])
def test_a_packaged_driver_under_its_own_rbac(kept, example):
    wanted = ["REG-004", "INV-001", "REC-001", "REC-013", "RBAC-001", "RBAC-002", "RBAC-003", "RBAC-004"]
    on_kept(kept, *wanted, f"--driver={EXAMPLES}/profiles/{example}.yaml").expect(0)

    results = kept.results().checks
    assert kept.results().outcomes == dict.fromkeys(wanted, "passed")
    # The chart reads its count from the object that the profile has made first.
    assert results["INV-001"]["measurements"][0]["value"] == (3 if example == "fake-helm" else 2)


def test_a_charts_second_driver_is_judged_without_being_named(kept):
    values = {"image": "$(FAKE_DRIVER_IMAGE)", "driverName": NAME, "otherDrivers": ["second.dra-conformance.test"]}
    launch = {"helm": {"chart": str(CHECKOUT / "examples/fake-driver/chart"), "values": values}}

    on_kept(kept, "RPC-024", "REC-011", "RPC-001", profile(kept, launch=launch)).expect(0)

    results = kept.results()
    assert {check["outcome"] for check in results.checks.values()} == {"passed"}
    covered = {one["input"]: (one["tested"], one["total"]) for one in results.report["statements"][0]["coverage"]}
    assert (covered["devices"], covered["kinds of device"]) == ((4, 4), (2, 2))


@pytest.mark.parametrize("case", ["FILE-002 all,prepare,3,kill,retried", "API-002 beside,prepare,1,refuse,retried"])
def test_a_driver_in_a_pod_is_traced_and_put_behind_the_api_proxy(kept, case):
    check, name = case.split()

    on_kept(kept, check, f"--case={name}", f"--driver={EXAMPLES}/profiles/fake-manifests.yaml").expect(0)

    assert kept.results().outcomes == {check: "passed"}


def test_a_driver_that_exits_is_reported_once_with_its_output(kept):
    launch = script(kept, "printf 'no \\033[31mfirmware\\n'; exit 7")

    done = on_kept(kept, profile(kept, launch=launch)).expect(1)

    results = kept.results()
    assert [id for id, outcome in results.outcomes.items() if outcome != "skipped"] == ["REG-001"]
    assert "exited with 7" in results.checks["REG-001"]["reason"]
    assert done.stdout.count("no \\x1b[31mfirmware") == 1


def test_a_driver_that_registers_under_another_name(kept):
    on_kept(kept, "LIFE-003", profile(kept, driver="other.example.com", launch={"command": PROGRAM})).expect(1)

    assert f"registered as '{NAME}'" in kept.results().checks["REG-001"]["reason"]


def test_a_program_for_another_system_gets_a_hint(kept):
    launch = script(kept, "")
    (kept.folder / "plugin").write_bytes(b"\xcf\xfa\xed\xfe" + bytes(100))

    on_kept(kept, "REG-001", "REG-002", profile(kept, launch=launch)).expect_error(2, "macOS", "GOOS=linux")


def test_a_driver_that_is_not_installed(kept):
    on_kept(kept, "REG-001", "--driver-name=absent.example.com").expect_error(2, "No driver named absent.example.com")


def test_a_waived_must_makes_a_run_partial(kept):
    driver = profile(kept, launch={"command": PROGRAM}, waivers=[{"check": "RPC-007", "reason": "fixed in v2"}])

    on_kept(kept, driver, "--", "-k", "test_prepare_unknown or test_name").expect(4)
    assert kept.results().checks["RPC-007"]["reason"] == "fixed in v2"
    on_kept(kept, driver, "RPC-007").expect(4)
    on_kept(kept, driver, "--allow-partial", "--", "-k", "test_prepare_unknown").expect(0)


def test_a_known_failure_fails_the_verdict_and_not_the_job(kept):
    def with_defect(*flags):
        file = kept.folder / "known.yaml"
        listed = file.read_text().partition("knownFailures:")[1:] if file.exists() else ()
        file.write_text(f"driver: {NAME}\ndeviceClass: {NAME}\nlaunch: {{fake: {list(flags)}}}\n{''.join(listed)}")
        return f"--driver={file}"

    on_kept(kept, "RPC-002", with_defect("--defect=unprepare-needs-record")).expect(1)
    kept("known-failures", kept.out, with_defect("--defect=unprepare-needs-record")).expect(0)

    on_kept(kept, "RPC-002", with_defect("--defect=unprepare-needs-record")).expect(0)
    assert kept.results().report["verdict"] == "failed"
    on_kept(kept, "RPC-002", "RPC-003", with_defect("--defect=unprepare-needs-record")).expect(1)
    assert "RPC-002 no longer fails" in on_kept(kept, "RPC-002", with_defect()).expect(0).stdout


def test_a_failed_should_changes_the_exit_code_only_when_strict(kept):
    driver = profile(kept, launch={"fake": ["--defect=only-v1beta1"]})

    on_kept(kept, "REG-002", driver).expect(0)
    assert kept.results().outcomes == {"REG-002": "failed"}
    on_kept(kept, "REG-002", driver, "--strict").expect(1)


def test_an_installed_driver_is_tested_by_name_and_never_launched_twice_and_the_tap_leaves_by_itself(kept):
    """A killed run leaves its manifests on the kept cluster, and so stands in for an administrator."""
    packaged = f"--driver={EXAMPLES}/profiles/fake-manifests.yaml"
    scenario = CHECKOUT / "tests/e2e/scenarios/killed_with_tap_open.py"
    ready = kept.folder / "tapped"
    arguments = [scenario, "--dra-cluster=dev", packaged.replace("--", "--dra-"), "-p", "no:cacheprovider"]
    run = kept.start(*arguments, program=[BIN / "pytest"], env={"READY_FILE": str(ready)})
    wait_for("the tap to be open", lambda: ready.exists() or run.poll() is not None)
    run.send_signal(signal.SIGKILL)
    assert ready.exists(), kept.finish(run)
    kept.finish(run)

    # The tap drops every reply for this namespace, so the pod runs only once the kubelet has the driver back.
    arguments[0] = scenario.with_name("after_the_tap.py")
    arguments[2] = "--dra-driver-name=packaged.dra-conformance.test"
    kept(*arguments, program=[BIN / "pytest"], env={"TAPPED_NAMESPACE": ready.read_text()}).expect(0)
    on_kept(kept, "REG-001", packaged).expect_error(2, "already registered")


def test_a_vendors_own_checks_in_their_own_folder(cli):
    shutil.copytree(EXAMPLES / "own-checks", cli.folder, dirs_exist_ok=True)

    cli("--dra-driver=profile.yaml", f"--dra-out={cli.out}", *DRA_NATIVE, program=[BIN / "pytest"]).expect(0)

    assert cli.results().outcomes == dict.fromkeys(["ACME-001", "ACME-002", "ACME-003"], "passed")


KILLS_TWICE = """
from dra_conformance import Needs, check

@check("ACME-001", "A second tap gets the calls", needs=Needs(touches_driver=True))
def test_twice(subject):
    for _ in range(2):
        tap = subject.tap()
        rule = tap.interfere("kill-before-reply")
        pod = subject.pod()
        tap.wait_until_fired(rule)
        subject.disruptions.come_back()
        tap.lift(rule)
        subject.assert_has_device(pod)
        subject.release(pod)
"""


def test_a_new_tap_gets_the_kubelets_calls_after_the_drivers_restart(cli):
    shutil.copy(EXAMPLES / "own-checks/profile.yaml", cli.folder)
    (cli.folder / "test_twice.py").write_text(KILLS_TWICE)

    cli("--dra-driver=profile.yaml", f"--dra-out={cli.out}", *DRA_NATIVE, program=[BIN / "pytest"]).expect(0)

    assert cli.results().outcomes == {"ACME-001": "passed"}
