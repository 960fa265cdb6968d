"""Follows a file that a Go program's standard error goes to, for race reports and stack traces."""

import hashlib
import os
import re
from pathlib import Path

from node_agent.protocol.go import RaceReport

_CONTAINER_LOG_PREFIX = re.compile(r"^\d{4}-\S+ std(err|out) [FP] ")
_BEGINNING, _END = "WARNING: DATA RACE", "=" * 18
_FRAME = re.compile(r"\t(\S.*\.go):(\d{1,9})( |$)")
_MOST_LINES = 2000


class Output:
    """It keeps the file open, since the kubelet removes a container's log along with it."""

    def __init__(self, path: Path) -> None:
        self._file, self._name = path.open("rb"), os.path.realpath(path)
        self._report: list[str] = []
        self._report_at = 0

    def read(self) -> tuple[list[RaceReport], set[tuple[str, int]]]:
        """What is new: the reports, and the files and lines in stack traces. A report without an end comes again."""
        reports, frames = [], set()
        while (raw := self._file.readline()).endswith(b"\n"):
            line = _CONTAINER_LOG_PREFIX.sub("", raw.decode(errors="replace").rstrip("\r\n"))
            if self._report and (line.endswith((_BEGINNING, _END)) or len(self._report) > _MOST_LINES):
                reports.append(self._so_far())
                self._report = []
            if line.endswith(_BEGINNING):
                self._report, self._report_at = [_BEGINNING], self._file.tell()
            elif self._report:
                self._report.append(line)
            if frame := _FRAME.match(line):
                frames.add((frame[1], int(frame[2])))
        self._file.seek(-len(raw), os.SEEK_CUR)
        return reports + [self._so_far()] * bool(self._report), frames

    @property
    def is_removed(self) -> bool:
        return not os.fstat(self._file.fileno()).st_nlink

    def close(self) -> None:
        self._file.close()

    def _so_far(self) -> RaceReport:
        place = f"{self._name} {self._report_at} {self._report[:3]}"
        return RaceReport(hashlib.sha256(place.encode(errors="replace")).hexdigest()[:16], "\n".join(self._report))
