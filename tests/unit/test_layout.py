"""Imports go one way, and the catalogue is sound."""

import ast
import re
from collections import Counter

import pytest
from support.cli import CHECKOUT

from dra_conformance import checks
from dra_conformance.cluster import versions

# Each may import those before it.
LAYERS = ["kube", "audit", "cluster", "workloads", "under_test", "fakes", "explore", "plugin", "cli"]
FORBIDDEN = {layer: LAYERS[position + 1 :] for position, layer in enumerate(LAYERS)} | {
    "report": LAYERS,
    "verdict": [*LAYERS, "report"],
}


def imports_in(folder):
    """Pairs of a file and a name that it imports, wherever in the file."""
    files = list((CHECKOUT / folder).rglob("*.py"))
    assert files
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((str(file.relative_to(CHECKOUT)), f"{prefix}{alias.name}.") for alias in node.names)


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_imports_go_one_way(layer):
    above = tuple(f"dra_conformance.{name}." for name in FORBIDDEN[layer])
    assert [found for found in imports_in(f"dra_conformance/{layer}") if found[1].startswith((*above, "suites."))] == []


@pytest.mark.parametrize(("package", "also"), [("fake_driver", ["node_agent."]), ("node_agent", [])])
def test_what_runs_on_a_node_ships_alone(package, also):
    outside = ("dra_conformance.", "pytest", "kubernetes.", *also)
    assert [found for found in imports_in(package) if found[1].startswith(outside)] == []


def test_pytest_kind_is_imported_in_one_place_at_most():
    assert len({file for file, name in imports_in("dra_conformance") if name.startswith("pytest_kind.")}) <= 1


def test_the_product_does_not_rest_on_its_test_scaffolding():
    users = {file for file, name in imports_in("dra_conformance") if name.startswith("dra_conformance.testing.")}
    outside = {file for file in users if not file.startswith("dra_conformance/testing/")}
    assert outside == {"dra_conformance/cluster/kind/private_engine.py"}


def test_the_engine_names_no_check():
    """A check says all that is particular to it in its `@check`. Only the reader of older reports knows their ids."""
    ids = re.compile("|".join(rf"\b{check.id}\b" for check in checks.catalogue()))
    naming = {
        str(file.relative_to(CHECKOUT))
        for file in (CHECKOUT / "dra_conformance").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and ids.fullmatch(node.value)
    }
    assert naming == {"dra_conformance/report/older.py"}


def test_ids_are_unique():
    assert [id for id, count in Counter(check.id for check in checks.catalogue()).items() if count > 1] == []


def test_every_test_in_the_suites_is_in_the_catalogue():
    defined = [
        f"{file}::{node.name}"
        for file in (CHECKOUT / "suites").rglob("test_*.py")
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
    ]
    assert sorted(defined) == sorted(check.location for check in checks.catalogue())


def test_every_assertion_in_the_suites_has_a_message():
    """A failure of theirs shows nothing else."""
    bare = [
        f"{file.relative_to(CHECKOUT)}:{node.lineno}"
        for file in (CHECKOUT / "suites").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Assert)
        and not isinstance(node.msg, ast.Constant | ast.JoinedStr | ast.Call | ast.BinOp)
    ]
    assert bare == []


def test_every_check_names_its_source():
    assert [check.id for check in checks.catalogue() if not check.source] == []


def test_gaps_and_checks_match():
    assert {check.wants for check in checks.catalogue()} - {None} == set(versions.gaps())
    assert {check.describes for check in checks.catalogue()} - {None} <= set(versions.gaps())
