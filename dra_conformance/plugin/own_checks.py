"""Finds the user's own checks in the paths that a command is given: files, folders and file::function."""

import contextlib
import io
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from msgspec.structs import replace

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.checks import Check
from dra_conformance.errors import UsageError
from dra_conformance.paths import data_dir


@dataclass(frozen=True)
class Found:
    # The `location` of each is what pytest takes to run it.
    checks: list[Check] = field(default_factory=list)
    # The ids of those that were given as file::function.
    named: frozenset[str] = frozenset()
    # pytest needs them to import the checks.
    arguments: tuple[str, ...] = ()


def is_path(word: str) -> bool:
    """The name of a suite or of a built-in check stands for that, even beside a folder of that name."""
    if word.lower() in checks.SUITES or any(check.id == word.upper() for check in checks.catalogue()):
        return False
    return "/" in word or "::" in word or word.endswith(".py") or os.path.exists(word)


def is_shipped(check: Check) -> bool:
    return _file_of(check.location).is_relative_to(data_dir("suites").resolve())


def word_for(check: Check) -> str:
    """What names it to `run`, from the current folder."""
    _, _, function = check.location.partition("::")
    return check.id if is_shipped(check) else f"{os.path.relpath(_file_of(check.location))}::{function}"


def common_arguments() -> list[str]:
    """Keeps the user's pytest configuration and plugins out."""
    for variable in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(variable, None)
    suites = data_dir("suites")
    ours = [f"--config-file={suites / 'pytest.ini'}", f"--confcutdir={suites}"]
    return [*ours, "--disable-plugin-autoload", "-pno:cacheprovider"]


def find(paths: Sequence[str]) -> Found:
    if not paths:
        return Found()
    for path in paths:
        if not (file := _file_of(path)).exists():
            raise UsageError(f"There is no file or folder {path.partition('::')[0]}.")
        if not (file.is_dir() or file.suffix == ".py"):
            raise UsageError(f"{path} is neither a Python file nor a folder. A driver's profile goes after --driver.")
    arguments = _arguments_for([_file_of(path) for path in paths])
    by_id: dict[str, Check] = {}
    named: set[str] = set()
    for path in paths:
        for check in _collect(path, arguments):
            by_id[check.id] = _one_of(by_id.get(check.id, check), check)
            named |= {check.id} if "::" in path else set()
    shipped = {check.id: check for check in checks.catalogue()}
    for check in by_id.values():
        if check.id in shipped and not is_shipped(check):
            raise UsageError(f"{word_for(check)} has the id {check.id}, as a built-in check does. Give it another.")
    return Found([shipped.get(name, check) for name, check in by_id.items()], frozenset(named), arguments)


def _file_of(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path.partition("::")[0])))


def _arguments_for(paths: list[Path]) -> tuple[str, ...]:
    """As with plain pytest, conftest.py files apply, and a check can import the modules beside it."""
    folders = [path if path.is_dir() else path.parent for path in paths]
    root = Path(os.path.commonpath(folders))
    root = Path.cwd() if root.is_relative_to(Path.cwd()) else root
    files = [file for path in paths for file in (_test_files(path) if path.is_dir() else [path])]
    bases = {next(one for one in file.parents if not (one / "__init__.py").exists()) for file in files}
    return f"--rootdir={root}", f"--confcutdir={root}", f"-opythonpath={shlex.join(map(str, sorted(bases)))}"


def _test_files(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [one for one in folders if one[0] != "." and not Path(parent, one, "pyvenv.cfg").exists()]
        found += [Path(parent, name) for name in names if Path(name).match("test_*.py") or name.endswith("_test.py")]
    return found


def _one_of(first: Check, second: Check) -> Check:
    """Two paths may lead to one check, or to different parameters of it."""
    function = first.location.partition("[")[0]
    if function != second.location.partition("[")[0]:
        raise UsageError(f"{word_for(first)} and {word_for(second)} both have the id {first.id}.")
    return first if first.location == second.location else replace(first, location=function)


class _Collector:
    def __init__(self) -> None:
        self.items: list[pytest.Item] = []
        self.mistakes: list[str] = []

    def pytest_pycollect_makeitem(self, collector: pytest.Module | pytest.Class, name: str, obj: object) -> None:
        if (check := checks.declared_on(obj)) and not collector.istestfunction(obj, name):
            self.mistakes.append(f"pytest would not run {check.id}: the name {name} must start with test.")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            # What pytest puts before a syntax error or an import's traceback is about pytest.
            text = report.longreprtext.rpartition("\nTraceback:\n")[2]
            self.mistakes.append(text[max(0, text.find('E     File "')) :])

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.items = session.items


def _collect(path: str, arguments: tuple[str, ...]) -> list[Check]:
    collector, said = _Collector(), io.StringIO()
    _, separator, function = path.partition("::")
    target = f"{_file_of(path)}{separator}{function}"
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(said):
        status = pytest.main([*common_arguments(), *arguments, "--collect-only", "--tb=short", target], [collector])
    if status == pytest.ExitCode.INTERRUPTED and not collector.mistakes:
        raise KeyboardInterrupt
    if collector.mistakes or status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        why = "\n".join(collector.mistakes) or said.getvalue().strip().removeprefix("ERROR: ")
        raise UsageError(f"Cannot load the checks of {path}:\n{why}")
    found, plain = [], []
    for item in collector.items:
        if not (check := checks.declared_on(getattr(item, "function", None))):
            plain.append(item.name)
            continue
        inside = item.nodeid.partition("::")[2]
        found.append(replace(check, location=f"{item.path}::{inside if '[' in function else inside.partition('[')[0]}"))
    if not found:
        raise UsageError(f"{path} has no check: a function named test_* with @check, in a folder's test_*.py files.")
    if plain:
        print(f"Warning: tests without @check do not run, such as {plain[0]} in {path}.", file=sys.stderr)
    return found
