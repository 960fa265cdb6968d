"""The folder that `--out` names. Only files that an earlier run wrote there are ever removed or replaced."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from dra_conformance.errors import HarnessError, UsageError, not_ours
from dra_conformance.report import badge, html, junit
from dra_conformance.report.compare import Comparison
from dra_conformance.report.history import History
from dra_conformance.verdict import code_coverage
from dra_conformance.verdict.model import Report

REPORT_FILE = "conformance.json"
JUNIT_FILE = "junit.xml"
PROW_JUNIT_FILE = "junit_dra-conformance.xml"
PAGE_FILE = "index.html"
BADGE_FILE = "badge.svg"
COVERAGE_FILE = "driver-coverage.out"
ALLURE_FOLDER = "allure-results"
EARLIER_FOLDER = "earlier"
_WRITTEN_LIST = ".dra-conformance-files"
# How each file begins. By this, results are known that were copied here without the list.
_BEGINNINGS = {
    REPORT_FILE: rb'\{\s*"schemaVersion": ?1,\s*"verdict": ?"\w+",\s*"problem"',
    **dict.fromkeys([JUNIT_FILE, PROW_JUNIT_FILE], rb'<\?xml [^>]*>\s*<testsuites [^>]*name="dra-conformance"'),
    PAGE_FILE: rb"(?s)\s*<!doctype html>.*default-src 'none'.*<title>(passed|partial|failed|error): dra-conformance<",
    BADGE_FILE: rb"<svg [^>]*" + badge.MARK.encode(),
    COVERAGE_FILE: rb"mode: set\n",
}
_ALLURE_FILES = (f"{ALLURE_FOLDER}/categories.json", f"{ALLURE_FOLDER}/environment.properties")
# Evidence is in a folder for each check, and in a merge also for each run.
_EVIDENCE = ("*objects.yaml", "events.txt", "*-output.txt", "failing-line.txt", "*calls*.txt", "*.log")
_OTHER_NAMES = (COVERAGE_FILE, *_ALLURE_FILES, *(f"evidence/**/[A-Z]*-[0-9]*/{name}" for name in _EVIDENCE))


def read_inside(folder: Path, name: str) -> str:
    """A report may come from anyone, so the files that it names are read only from its own folder."""
    with suppress(OSError, ValueError):
        if (file := (folder / name).resolve()).is_relative_to(folder.resolve()):
            return file.read_text(errors="replace")
    return "[This file is not beside the report.]"


def check_badge(file: Path, report: Report) -> None:
    if not report.statements:
        raise UsageError("These results have no check of the conformance suite, so they earn no badge.")
    if _is_foreign(file, BADGE_FILE):
        raise not_ours(file, "--badge")
    if why := _why_not_writable(file.parent):
        raise UsageError(f"Cannot write the badge to {file}: {why}.")


def write_badge(file: Path, report: Report) -> None:
    """To a place of the user's choice."""
    check_badge(file, report)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(badge.render(report))
    except OSError as error:
        raise UsageError(f"Cannot write the badge to {file}: {error.strerror}.") from error


def _artifacts() -> Path | None:
    """The folder that Prow uploads."""
    return Path(named).resolve() if (named := os.environ.get("ARTIFACTS")) else None


def _why_not_writable(folder: Path) -> str:
    nearest = next(one for one in (folder, *folder.absolute().parents) if os.path.lexists(one))
    if not os.path.isdir(nearest):
        return "Not a directory"
    return "" if os.access(nearest, os.W_OK | os.X_OK) else "Permission denied"


def _is_foreign(file: Path, kind: str) -> bool:
    with suppress(OSError), file.open("rb") as content:
        return not re.match(_BEGINNINGS[kind], content.read(1000))
    return os.path.lexists(file)


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def junit_file(self) -> str:
        """One name and never both, as Prow would read both and count each case twice."""
        return PROW_JUNIT_FILE if self.path.resolve() == _artifacts() else JUNIT_FILE

    def keep_from_prow(self) -> None:
        """For results that are also part of others. Prow reads the JUnit files of all folders below $ARTIFACTS."""
        if (artifacts := _artifacts()) and self.path.resolve().is_relative_to(artifacts):
            with self._writing():
                self._remove_if_ours(JUNIT_FILE)

    def check(self, names: Iterable[str] = ()) -> None:
        """Raises unless results can be written here, under names that match these. Changes nothing."""
        if why := _why_not_writable(self.path):
            raise UsageError(f"Cannot write results to {self.path}: {why}.")
        ours = self._our_files()
        names = names or (REPORT_FILE, self.junit_file, PAGE_FILE, *_OTHER_NAMES)
        for file in (found for name in names for found in self.path.glob(name)):
            if self.path.resolve() / file.relative_to(self.path) not in ours:
                raise not_ours(file, "--out")

    def open(self, *, keep_earlier: bool = False) -> None:
        """Make the folder, and take an earlier run's results away so that none is taken for this run's.

        With `keep_earlier` they go into a subfolder, for a run that has nothing to put in their place.
        """
        self.check()
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            root, files = self.path.resolve(), self._our_files()
            set_aside = {one for one in files if one.is_relative_to(root / EARLIER_FOLDER)}
            moves = keep_earlier and self._has_checks()
            kept = set_aside if keep_earlier and not moves else set()
            for file in sorted(files - kept, key=lambda one: one not in set_aside):
                target = root / EARLIER_FOLDER / file.relative_to(root)
                if moves and file not in set_aside and not os.path.lexists(target):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    kept.add(file.rename(target))
                else:
                    file.unlink()
                _remove_empty_parents(file, root)
            entries = (_entry(one.relative_to(root), one.read_bytes()) for one in kept)
            (self.path / _WRITTEN_LIST).write_text("".join(entries))

    def write(self, name: str, content: bytes) -> None:
        target = self.path / name
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        with self._writing():
            if name not in _BEGINNINGS:
                with (self.path / _WRITTEN_LIST).open("a") as written:
                    written.write(_entry(Path(name), content))
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(content)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)

    def write_report(self, report: Report, changes: Comparison | None = None, past: History | None = None) -> None:
        self.write(REPORT_FILE, report.model_dump_json(indent=1).encode() + b"\n")
        self.write_views(report, changes, past)

    def write_views(self, report: Report, changes: Comparison | None = None, past: History | None = None) -> None:
        self.write(self.junit_file, junit.render(report))
        self.write(PAGE_FILE, html.render(report, partial(read_inside, self.path), changes, past))
        if profile := code_coverage.profile_of(report):
            self.write(COVERAGE_FILE, profile.encode())
        with self._writing():
            self._remove_if_ours(PROW_JUNIT_FILE if self.junit_file == JUNIT_FILE else JUNIT_FILE)
            if _is_foreign(self.path / BADGE_FILE, BADGE_FILE):
                return
            if report.statements:
                self.write(BADGE_FILE, badge.render(report))
            else:
                (self.path / BADGE_FILE).unlink(missing_ok=True)

    def badge_note(self, report: Report) -> str:
        """A line for the user if a stranger's file stood in the badge's way, or else nothing."""
        file = self.path / BADGE_FILE
        is_blocked = report.statements and _is_foreign(file, BADGE_FILE)
        return f"\nNo badge: {file} was not written by dra-conformance, and is left as it is." if is_blocked else ""

    def _remove_if_ours(self, name: str) -> None:
        if not _is_foreign(self.path / name, name):
            (self.path / name).unlink(missing_ok=True)

    def _has_checks(self) -> bool:
        with suppress(OSError):
            return not re.search(rb'\n "checks": \[\]', (self.path / REPORT_FILE).read_bytes())
        return False

    def _our_files(self) -> set[Path]:
        root = self.path.resolve()
        views = {root / name for name in _BEGINNINGS}
        ours = {one for one in views if one.is_file() and not _is_foreign(one, one.name)}
        was_copied = root / REPORT_FILE in ours and not (root / _WRITTEN_LIST).exists()
        others = self._named_by_report() if was_copied else self._written_earlier()
        return ours | {one for one in others if one.is_file() and one.resolve() == one and one not in views}

    def _named_by_report(self) -> Iterator[Path]:
        root = self.path.resolve()
        yield from (root / name for name in _ALLURE_FILES)
        with suppress(OSError, ValueError):
            for result in Report.model_validate_json((root / REPORT_FILE).read_bytes()).checks:
                yield from (root / name for name in result.evidence if name.startswith("evidence/"))

    def _written_earlier(self) -> Iterator[Path]:
        """Those that have not been changed since. In an earlier release's list, an entry is a name alone."""
        with suppress(FileNotFoundError):
            for line in (self.path / _WRITTEN_LIST).read_text(errors="replace").splitlines():
                with suppress(OSError, ValueError, TypeError):
                    entry = json.loads(line)
                    name, digest = (entry, "") if isinstance(entry, str) else entry
                    file = (self.path / name).resolve()
                    if file.is_relative_to(self.path.resolve()) and digest in ("", _digest(file.read_bytes())):
                        yield file

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HarnessError(f"Cannot write results to {self.path}: {error.strerror}.") from error


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _entry(name: Path, content: bytes) -> str:
    return json.dumps([str(name), _digest(content)]) + "\n"


def _remove_empty_parents(file: Path, root: Path) -> None:
    with suppress(OSError):
        for parent in file.relative_to(root).parents[:-1]:
            (root / parent).rmdir()
