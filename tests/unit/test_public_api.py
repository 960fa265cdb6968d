"""What docs/writing-checks.md states is there, and nothing else is exported."""

import ast
import inspect
import re
import sys

import pytest

import dra_conformance
from dra_conformance import Subject, check
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.wire import Answer, Wire
from dra_conformance.driver.faults.tap import Tap
from dra_conformance.plugin import fixtures
from tools.checkout import CHECKOUT

PAGE = (CHECKOUT / "docs/writing-checks.md").read_text()
PARTS = {"claims": Claims, "wire": Wire, "tap": Tap, "answer": Answer}
# A program written against a release uses these.
RELEASED_NAMES = """Claim Cluster Deadline DevicePlugin Drivers FakeDriver Feature KnownGap Measure Needs Node Pod
Signal Subject Workloads check hold shared_cores wait_for"""
CHECK_FILES = sorted([*CHECKOUT.glob("suites/**/*.py"), *CHECKOUT.glob("examples/own-checks/*.py")])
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


def test_an_answer_has_its_fields():
    answer = Answer([], 0, None, "", {})

    assert (answer.errors, answer.devices, answer.cdi_ids) == ([], [], [])


def test_the_fixtures_and_the_arguments_of_check():
    assert [name for name in first_column("Fixtures") if not hasattr(fixtures, name)] == []
    arguments = {"source", "hint", "level", "needs", "wants", "describes", "after", "slow", "takes", "requires"}
    assert arguments <= set(inspect.signature(check).parameters)
