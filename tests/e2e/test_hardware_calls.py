"""Faults at a driver's hardware calls, and the consent that they need where the hardware may be real."""

import pytest

from tools.driver_run import fake_profile, run_driver

NAME = "hardware.dra-conformance.test"
ONLY_KILLS = ("-k", "test_kills_after_calls")


@pytest.mark.main_path
def test_a_sound_driver_passes_and_one_that_ignores_a_failed_write_does_not(tmp_path):
    def outcomes(*flags):
        profile = fake_profile(NAME, ["--devices=1", "--hardware=sysfs", *flags])
        run = run_driver(profile, tmp_path / str(len(flags)), "HW-001", "HW-005", "-n1")
        return {name: (check["outcome"], check["cases"]["run"]) for name, check in run.checks.items()}

    assert outcomes() == {"HW-001": ("passed", 6), "HW-005": ("passed", 1)}
    assert outcomes("--defect=ignores-failed-hardware-call") == {"HW-001": ("failed", 6), "HW-005": ("passed", 1)}


def test_with_the_machines_devices_in_reach_they_run_only_by_name(tmp_path):
    profile = fake_profile(NAME, ["--devices=1", "--hardware=sysfs"])

    unnamed = run_driver(profile, tmp_path / "unnamed", "conformance", "--host-devices", for_pytest=ONLY_KILLS)
    named = run_driver(
        profile, tmp_path / "named", "--feature=hardware-faults", "--host-devices", for_pytest=ONLY_KILLS
    )

    assert unnamed.checks["HW-002"]["skipKind"] == "not-asked-for"
    (feature,) = (one for one in unnamed.report["statements"][0]["features"] if one["name"] == "hardware-faults")
    assert (feature["status"], "not asked for by name" in feature["reason"]) == ("not-tested", True)
    assert named.checks["HW-002"]["outcome"] == "passed"
