"""Saves a run's results as they come. A full disk ends neither the run nor its summary."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dra_conformance.errors import HarnessError
from dra_conformance.redaction.local_paths import LocalPaths
from dra_conformance.report import allure_results
from dra_conformance.report.output import REPORT_FILE, OutputFolder
from dra_conformance.verdict.model import Report

# conformance.json is saved after each check. The page and the other views of it are rendered at most this often.
_RENDERING_SECONDS = 20
# Until there are more checks than this, that costs little. Of thousands, the saves are spaced out too.
_FEW_CHECKS, _MANY_CHECKS = 10, 500


class Saver:
    def __init__(self, out: Path, paths: LocalPaths) -> None:
        self._folder, self._paths = OutputFolder(out), paths
        self._folder.check()
        self._has_earlier = (out / REPORT_FILE).exists()
        self._has_replaced, self._next_rendering, self._saves = False, 0.0, 0
        # Why something is missing from the folder.
        self.trouble: HarnessError | None = None

    def begin(self, unfinished: Report) -> None:
        """Earlier results stay until there is one to put in their place."""
        if not self._has_earlier:
            with self._noting_trouble():
                self._save(unfinished)

    def save_evidence(self, name: str, text: str) -> None:
        with self._noting_trouble():
            self._opened(has_checks=True).write(name, self._paths.hide(text).encode(errors="replace"))

    def save_so_far(self, report: Callable[[], Report]) -> None:
        self._saves += 1
        if self._saves <= _FEW_CHECKS or time.monotonic() >= self._next_rendering:
            with self._noting_trouble():
                self._save(report())
            self._next_rendering = time.monotonic() + _RENDERING_SECONDS
        elif self._saves <= _MANY_CHECKS:
            with self._noting_trouble():
                self._save_json(report())

    def finish(self, report: Report, allure_folder: Path, *, was_misused: bool) -> None:
        """A mistake in the command that shows before any result leaves earlier results as they are."""
        if report.checks or not (was_misused and self._has_earlier):
            with self._noting_trouble():
                allure_results.publish(allure_folder, self._save(report), self._folder, self._paths.hide)

    def _save(self, report: Report) -> Report:
        """Returns it as it was saved, without this machine's paths."""
        portable = Report.model_validate_json(self._save_json(report))
        self._folder.write_views(portable)
        return portable

    def _save_json(self, report: Report) -> str:
        text = self._paths.hide(report.model_dump_json(indent=1)) + "\n"
        self._opened(has_checks=bool(report.checks)).write(REPORT_FILE, text.encode())
        return text

    def _opened(self, *, has_checks: bool) -> OutputFolder:
        if not self._has_replaced:
            self._folder.open(keep_earlier=not has_checks)
            self._has_replaced = has_checks
        return self._folder

    @contextmanager
    def _noting_trouble(self) -> Iterator[None]:
        try:
            yield
        except HarnessError as error:
            self.trouble = self.trouble or HarnessError(str(error))
