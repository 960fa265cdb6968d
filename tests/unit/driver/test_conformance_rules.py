"""The conformance suite's own reasoning: CDI, slices, and which failure is whose."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.audit import inventory
from dra_conformance.catalogue import checks
from dra_conformance.driver.devices.cdi import Specs
from dra_conformance.driver.devices.slices import Slices
from dra_conformance.verdict import dependencies, rule
from dra_conformance.verdict.model import CheckResult, Environment, Report
from fake_driver import defects
from fake_driver.controller import defects as of_controller
from fake_driver.standalone import parse_fault
from tools.checkout import CHECKOUT
from tools.mutants.table import MUTANTS

CONFORMANCE = checks.select(["conformance"])
SPEC = """
kind: example.com/gpu
containerEdits: {env: [COMMON=1], mounts: [{containerPath: /opt/lib}, {containerPath: /dev/shm}]}
devices:
  - {name: 0, containerEdits: {env: [GPU=0], deviceNodes: [{path: /dev/gpu0}, {path: /dev/null}]}}
  - {name: "1", containerEdits: {env: [GPU=1]}}
"""


def test_every_check_has_a_mutant_and_every_defect_a_check():
    assert {mutant.check for mutant in MUTANTS} == {check.id for check in CONFORMANCE}
    assert {mutant.defect for mutant in MUTANTS} - {None} == {*defects.catalogue(), *of_controller.catalogue()}


def test_every_check_has_a_source_and_a_hint_and_a_must_rests_only_on_musts():
    levels = {check.id: check.level for check in CONFORMANCE}
    for check in CONFORMANCE:
        assert check.source.startswith("https://")
        assert check.hint
        foundations = dependencies.foundations(check.after, CONFORMANCE)
        assert {levels[name] for name in foundations} <= {"must", check.level}
        assert check.id not in foundations


def test_the_catalogue_in_the_docs_is_current(cli):
    assert cli("list", "--markdown").expect(0).stdout == (CHECKOUT / "docs/checks.md").read_text(), (
        "Run `make catalogue`"
    )


def test_edits_are_those_of_the_device_and_its_spec_that_a_container_can_show():
    edits = Specs({"/run/cdi/a.yaml": SPEC}).edits(["example.com/gpu=0"])
    assert set(map(str, edits)) == {"env var COMMON=1", "env var GPU=0", "device node /dev/gpu0", "mount /opt/lib"}


@pytest.mark.parametrize(
    ("files", "cdi_id", "problem"),
    [
        (["/run/cdi/a.yaml"], "example.com/gpu=1", None),
        (["/run/cdi/a.yaml", "/etc/cdi/a.yaml"], "example.com/gpu=1", None),
        (["/run/cdi/a.yaml", "/run/cdi/b.yaml"], "example.com/gpu=1", "more than once"),
        (["/run/cdi/a.yaml"], "example.com/gpu=2", "in none of"),
        (["/run/cdi/a.yaml"], "gpu=1", "not of the form"),
    ],
)
def test_resolving(files, cdi_id, problem):
    specs = Specs(dict.fromkeys(files, SPEC))
    found = specs.problem_with(cdi_id)
    assert found is None if problem is None else problem in found
    assert bool(specs.edits([cdi_id])) == (problem is None)


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["a/b", "c"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["kind", "devices", "name", "containerEdits", "env", "mounts"]), inner)
    ),
)


@given(JSON.map(json.dumps) | st.text(max_size=30))
def test_no_spec_that_a_driver_writes_breaks_the_reader(text):
    specs = Specs({"/run/cdi/x.json": text})
    assert "in none of" in specs.problem_with("a/b=missing")
    assert not specs.edits(["a/b=missing"])


def a_slice(names, *, pool="node", generation=1, count=1):
    fields = {"name": pool, "generation": generation, "resourceSliceCount": count}
    return {"spec": {"nodeName": "node", "pool": fields, "devices": [{"name": name} for name in names]}}


@given(st.lists(st.lists(st.sampled_from("abcdef"), unique=True), min_size=1, max_size=3), st.integers(1, 3))
def test_slice_rules(names_by_slice, stated):
    slices = [a_slice(names, count=stated) for names in names_by_slice] + [a_slice("abc", pool="node-other")]
    listed = [name for names in names_by_slice for name in names]
    assert bool(inventory.repeated_devices(slices)) == (len(listed) != len(set(listed)))
    assert bool(inventory.wrong_slice_counts(slices)) == (stated != len(names_by_slice))
    assert inventory.mixed_generations(slices) == Slices(slices).pools_not_named_after_node() == []


def test_an_old_generation_breaks_one_rule_only():
    slices = [a_slice("a"), a_slice("a", generation=2)]
    assert inventory.mixed_generations(slices)
    assert inventory.repeated_devices(slices) == inventory.wrong_slice_counts(slices) == []


def result(outcome, **fields):
    return CheckResult(id="X-1", suite="s", title="t", level="must", outcome=outcome, **fields)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("not-offered", "passed"), ("waived", "partial"), ("unverifiable", "partial"), ("blocked", "partial")],
)
def test_what_a_skipped_must_costs(kind, expected):
    results = [result("passed"), result("skipped", skip_kind=kind)]
    assert rule.judge(Report(verdict="error", environment=Environment(), checks=results)).verdict == expected


def test_faults_from_the_command_line():
    fault = parse_fault("delay,seconds=1.5,times=2,method=unprepare", 7)
    assert (fault.id, fault.kind, fault.seconds, fault.times, fault.method) == (7, "delay", 1.5, 2, "unprepare")
    for wrong in ("explode", "error,tims=2", "error,times=many", "grpc-error,code=NOPE"):
        with pytest.raises(ValueError, match=r"fault|Expected|gRPC"):
            parse_fault(wrong, 1)
