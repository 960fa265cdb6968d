"""Holds and the timeline miss no state, however short-lived."""

from pathlib import Path

import pytest
from support.cli import DRA_NATIVE

from tools.checkout import BIN


@pytest.mark.main_path
def test_a_state_that_lasts_for_milliseconds_is_seen(cli):
    scenario = Path(__file__).parent / "scenarios/short_lived_states.py"

    cli(scenario, f"--dra-out={cli.out}", "-pno:cacheprovider", *DRA_NATIVE, program=[BIN / "pytest"]).expect(0)

    assert cli.results().outcomes == {"BRIEF-1": "passed", "BRIEF-2": "passed"}
    states = [entry["label"] for entry in cli.results().checks["BRIEF-2"]["timeline"] if entry["lane"] == "pods"]
    assert [label.split()[2].rstrip(",") for label in states[-3:]] == ["Pending", "Unknown", "Pending"]
