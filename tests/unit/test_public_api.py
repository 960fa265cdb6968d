"""What docs/writing-checks.md states is there, and nothing else is exported."""

import ast
import inspect
import re
import sys

import pytest

import dra_conformance
from dra_conformance import Applied, AppliedObject, Claim, Feature, Gap, Pod, Subject, Workloads, check
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.wire import Answer, Wire
from dra_conformance.driver.faults.tap import Tap
from dra_conformance.plugin import fixtures
from tools.checkout import CHECKOUT

PAGE = (CHECKOUT / "docs/writing-checks.md").read_text()
PARTS = {"claims": Claims, "wire": Wire, "tap": Tap, "answer": Answer}
# A program written against a release uses these.
RELEASED_NAMES = """Claim Cluster Deadline DevicePlugin Drivers FakeDriver Feature KnownGap Measure Needs Node Pod
Signal Subject Workloads check hold shared_cores wait_for Gap Applied AppliedObject"""
CHECK_FILES = sorted([*CHECKOUT.glob("suites/**/*.py"), *CHECKOUT.glob("examples/*/test_*.py")])
RELEASED_METHODS = """claims.new(configs) pod(claim) running_pod(claim) pod_without_claim() assert_has_device(pod)
release() slices() device_names() held_claim(configs) wire.prepare() wire.unprepare() restart(kill) restart_kubelet()
reboot() tap() offers(otherwise) answer.error_for(claim)
tap.interfere(action,method,times) tap.lift(rule) tap.calls(method)"""


def first_column(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    rows = [line.split("|")[1] for line in section.splitlines() if line.startswith("| ")][1:]
    return [name for row in rows for name in re.findall(r"`([^`]+)`", row)]


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def function_for(call):
    owner, _, name = call.partition("(")[0].rpartition(".")
    return getattr(PARTS[owner] if owner else Subject, name)


def test_the_exported_names_are_those_in_the_docs():
    assert sorted(first_column("Names")) == sorted(dra_conformance.__all__)
    assert set(RELEASED_NAMES.split()) <= set(dra_conformance.__all__)
    names = [getattr(dra_conformance, name).__name__.rpartition(".")[2] for name in dra_conformance.__all__]
    assert names == dra_conformance.__all__


def test_the_harness_reaches_no_further_than_a_part_of_the_subject():
    files = [file for package in ("explore", "plugin") for file in CHECKOUT.glob(f"dra_conformance/{package}/**/*.py")]
    chains = re.compile(r"(?<!driver\.)subject(?:\.\w+){3}")

    assert files
    assert [(file.name, chain) for file in files for chain in chains.findall(file.read_text())] == []


@pytest.mark.parametrize("file", CHECK_FILES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_checks_import_only_what_a_vendor_gets(file):
    allowed = {"pytest", "dra_conformance.kube.kinds", *(f"dra_conformance.{name}" for name in dra_conformance.__all__)}

    for name in imported_by(file):
        assert name.partition(".")[0] in sys.stdlib_module_names or {name, name.rpartition(".")[0]} & allowed, name


@pytest.mark.parametrize("call", [*RELEASED_METHODS.split(), *first_column("The driver under test")])
def test_subject_has_the_method_with_its_arguments(call):
    arguments = re.findall(r"(?<![*\w])\w+", call.partition("(")[2])

    assert set(arguments) <= set(inspect.signature(function_for(call)).parameters)


def calls_in_table(title):
    table = PAGE.partition(f"\n| {title} |")[2].partition("\n\n")[0]
    return [call for row in table.splitlines()[2:] for call in re.findall(r"`(\w+\([^`]*)`", row.split("|")[1])]


@pytest.mark.parametrize(
    ("title", "owner", "released"),
    [
        ("On `workloads`", Workloads, "claim device_class gated_pod clear"),
        ("On a `Pod`", Pod, "condition wait_for_scheduling_attempt wait_until_scheduled wait_until_running"),
        ("On a `Claim`", Claim, "devices wait_until_allocated"),
        ("On the result", Applied, "pod claim pods_labelled get"),
        ("On an `AppliedObject`", AppliedObject, "object field wait_for patch delete wait_until_gone"),
    ],
)
def test_a_type_has_the_methods_of_its_table(title, owner, released):
    calls = [call.partition("(") for call in calls_in_table(title)]

    assert set(released.split()) <= {name for name, _, _ in calls}
    for name, _, arguments in calls:
        assert set(re.findall(r"\w+", arguments)) <= set(inspect.signature(getattr(owner, name)).parameters), name


def test_what_a_check_of_a_bug_report_passes():
    assert list(inspect.signature(Workloads.apply).parameters) == ["self", "manifest", "replace", "keep_images"]
    assert list(inspect.signature(Workloads.refusal_of).parameters) == ["self", "manifest", "replace"]
    assert list(inspect.signature(Gap).parameters)[:5] == ["summary", "link", "open_in", "unsure_in", "id"]
    assert [feature.name for feature in Feature if f"`{feature.name}`" not in PAGE] == []


def test_an_answer_has_its_fields():
    answer = Answer([], 0, None, "", {})

    assert (answer.errors, answer.devices, answer.cdi_ids) == ([], [], [])


def test_the_fixtures_and_the_arguments_of_check():
    assert [name for name in first_column("Fixtures") if not hasattr(fixtures, name)] == []
    arguments = {"source", "hint", "level", "needs", "wants", "describes", "after", "slow", "takes", "requires"}
    assert arguments <= set(inspect.signature(check).parameters)
