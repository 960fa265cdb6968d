"""The chaos suite passes a sound driver, and finds and shortens what is wrong with another."""

import json

import pytest

from dra_conformance.driver.profile.builtin import fake_driver_fields
from tools.checkout import NATIVE


def test_the_fake_driver_gets_through_a_drawn_sequence_in_each_round(cli):
    said = cli.run("chaos", "--seed=11", "--steps=8", "--repeat=2", *NATIVE).expect(0).stdout

    check = cli.results().checks["CHAOS-001"]
    measured = {figure["name"]: figure["value"] for figure in check["measurements"]}
    assert (check["rounds"], cli.results().report["seeds"]) == (["passed", "passed"], [11, 12])
    assert measured["calls interfered with"] > 0
    assert measured["pods seen with their device"] > 1
    assert "Unstable: 0 of 1 checks, over 2 check runs" in said


@pytest.mark.main_path
def test_the_fake_driver_gets_through_the_faults_of_the_sweeps(cli):
    steps = "refuse-api-request,kill-at-file-operation-3,start-1,settle,fail-file-operation-2,start-2"

    cli.run("chaos", f"--steps={steps}", *NATIVE).expect(0)

    measured = {figure["name"]: figure["value"] for figure in cli.results().checks["CHAOS-001"]["measurements"]}
    assert (measured["file operations disturbed"], measured["API requests disturbed"]) == (2, 1)


def test_a_planted_defect_is_found_and_its_sequence_shortened(cli):
    profile = fake_driver_fields("planted.dra-conformance.test", ["--defect=cleans-up-at-start"])
    (cli.folder / "profile.json").write_text(json.dumps(profile))

    cli.run("chaos", "--driver=profile.json", "--steps=start-1,settle,flap,kill-driver,delete-1", *NATIVE).expect(1)

    check = cli.results().checks["CHAOS-001"]
    assert (check["outcome"], check["blame"]) == ("failed", "driver")
    assert "Expected that no pod runs unprepared" in check["reason"]
    assert "Replay: --steps=start-1,settle,kill-driver\n" in check["reason"]
