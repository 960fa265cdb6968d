"""The folder that `--out` names. Only files that an earlier run wrote there are ever removed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.report import junit
from dra_conformance.report.model import Report

REPORT_FILE = "conformance.json"
_WRITTEN_LIST = ".dra-conformance-files"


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
        self.write("junit.xml", junit.render(report))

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
