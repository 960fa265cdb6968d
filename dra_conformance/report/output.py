"""The folder that `--out` names. Only files that an earlier run wrote there are ever removed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.report import badge, html, junit
from dra_conformance.verdict.model import Report

REPORT_FILE = "conformance.json"
JUNIT_FILE = "junit.xml"
PAGE_FILE = "index.html"
BADGE_FILE = "badge.svg"
ALLURE_FOLDER = "allure-results"
_WRITTEN_LIST = ".dra-conformance-files"


def read_inside(folder: Path, name: str) -> str:
    """A report may come from anyone, so the files that it names are read only from its own folder."""
    with suppress(OSError, ValueError):
        if (file := (folder / name).resolve()).is_relative_to(folder.resolve()):
            return file.read_text(errors="replace")
    return "[This file is not beside the report.]"


def write_badge(file: Path, report: Report) -> None:
    """To a place of the user's choice."""
    if not report.statements:
        raise UsageError("These results have no check of the conformance suite, so they earn no badge.")
    try:
        if _is_foreign_badge(file):
            raise UsageError(
                f"{file} was not written by dra-conformance, and is left as it is. Choose another --badge."
            )
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(badge.render(report))
    except OSError as error:
        raise UsageError(f"Cannot write the badge to {file}: {error.strerror}.") from error


def _is_foreign_badge(file: Path) -> bool:
    return file.exists() and not (file.is_file() and badge.MARK.encode() in file.read_bytes()[:1000])


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def open(self) -> None:
        """Make the folder, and remove an earlier run's results so that none is taken for this run's."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            for file in self._written_earlier():
                file.unlink(missing_ok=True)
                with suppress(OSError):
                    if file.parent != self.path.resolve():
                        file.parent.rmdir()
            (self.path / _WRITTEN_LIST).write_text("")
            self._refuse_to_replace()
        except OSError as error:
            raise UsageError(f"Cannot write results to {self.path}: {error.strerror}.") from error

    def write(self, name: str, content: bytes) -> None:
        target = self.path / name
        with self._writing():
            with (self.path / _WRITTEN_LIST).open("a") as written:
                written.write(json.dumps(name) + "\n")
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = target.with_name(f".{target.name}.{os.getpid()}")
            draft.write_bytes(content)
            draft.replace(target)

    def write_report(self, report: Report) -> None:
        self.write(REPORT_FILE, report.model_dump_json(indent=1).encode() + b"\n")
        self.write(JUNIT_FILE, junit.render(report))
        self.write(PAGE_FILE, html.render(report, partial(read_inside, self.path)))
        with self._writing():
            if _is_foreign_badge(self.path / BADGE_FILE):
                return
            if report.statements:
                self.write(BADGE_FILE, badge.render(report))
            else:
                # That of results which were copied here would be taken for this report's.
                (self.path / BADGE_FILE).unlink(missing_ok=True)

    def badge_note(self, report: Report) -> str:
        """A line for the user if a stranger's file stood in the badge's way, or else nothing."""
        file = self.path / BADGE_FILE
        is_blocked = report.statements and _is_foreign_badge(file)
        return f"\nNo badge: {file} was not written by dra-conformance, and is left as it is." if is_blocked else ""

    def _refuse_to_replace(self) -> None:
        """Results that were copied here come without the list, and may be replaced. A stranger's file may not."""
        for name in (REPORT_FILE, JUNIT_FILE, PAGE_FILE):
            file = self.path / name
            if file.exists() and not any(
                mark in file.read_bytes()[:1000] for mark in (b"dra-conformance", b"schemaVersion")
            ):
                raise UsageError(
                    f"{file} was not written by dra-conformance, and is left as it is. Choose another --out."
                )

    def _written_earlier(self) -> Iterator[Path]:
        with suppress(FileNotFoundError):
            for line in (self.path / _WRITTEN_LIST).read_text(errors="replace").splitlines():
                with suppress(ValueError, TypeError):
                    file = (self.path / json.loads(line)).resolve()
                    if file.is_relative_to(self.path.resolve()):
                        yield file

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HarnessError(f"Cannot write results to {self.path}: {error.strerror}.") from error
