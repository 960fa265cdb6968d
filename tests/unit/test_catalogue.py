"""The catalogue is sound."""

import ast
import re
from collections import Counter

from dra_conformance.catalogue import checks
from dra_conformance.cluster import versions
from tools.checkout import CHECKOUT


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
    assert {gap for check in checks.catalogue() for gap in check.gaps} == set(versions.gaps())
    assert {check.describes for check in checks.catalogue()} - {None} <= set(versions.gaps())
