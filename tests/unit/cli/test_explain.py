"""`explain`, and the steps that it prints."""

import re

from dra_conformance.catalogue import checks, steps
from dra_conformance.verdict.model import CheckResult, Mark
from tools.steps import of_result


def test_it_prints_the_rule_its_steps_its_source_and_the_usual_fix(cli):
    [check] = checks.select(["RPC-001"])

    shown = " ".join(cli("explain", "rpc-001").expect(0).stdout.split())

    assert shown.startswith(f"RPC-001 (MUST) {check.title}")
    assert all(part in shown for part in (check.source, check.hint, "steps 1. ", "NodePrepareResources"))


def test_an_unknown_check_gets_a_suggestion(cli):
    cli("explain", "RPC-01").expect_error(2, "No check is named 'RPC-01'", "RPC-0")


def test_the_recorded_steps_are_of_todays_checks_and_name_no_run():
    behaviour = {check.id for check in checks.select([], slow=True) if check.suite != checks.CONFORMANCE}

    assert behaviour < set(steps.recorded()) <= {check.id for check in checks.catalogue()}
    assert [step for one in steps.recorded().values() for step in one if re.search(r"dra-\w+-\d+-", step)] == []


def test_steps_leave_out_set_up_and_count_repeats():
    labels = ["Wait for the namespace's default service account", *["Stop dra-prep-001-0a1b2c-a.test on node-1"] * 2]
    marks = [*(Mark(lane="steps", label=label, at=1) for label in labels), Mark(lane="events", label="Pulled", at=2)]
    result = CheckResult(id="T-1", suite="prepare", title="", level="must", outcome="passed", timeline=marks)

    assert of_result(result) == ["Stop driver-a on node-1, 2 times"]
