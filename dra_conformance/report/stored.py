"""Reads back what a run wrote."""

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from dra_conformance.errors import UsageError
from dra_conformance.report import older
from dra_conformance.report.output import REPORT_FILE, read_inside
from dra_conformance.text import as_json
from dra_conformance.verdict.model import Report


@dataclass(frozen=True)
class Stored:
    report: Report
    folder: Path

    def evidence(self, name: str) -> str:
        return read_inside(self.folder, name)


def load(path: Path) -> Stored:
    """`path` is a conformance.json, or the folder that holds one."""
    file = path / REPORT_FILE if path.is_dir() else path
    try:
        content = json.loads(file.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not JSON: {error}") from None
    version = content.get("schemaVersion") if isinstance(content, dict) else None
    if version is None:
        raise UsageError(f"{file} has no schemaVersion, so it is not a report.")
    if type(version) is not int or version < 1:
        raise UsageError(f"{file} is not a valid report: schemaVersion is {as_json(version)[:40]}, not the number 1.")
    if version > 1:
        raise UsageError(f"{file} is of format {version}; upgrade to read it.")
    try:
        return Stored(older.migrated(content), file.parent)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "as a whole"
        raise UsageError(f"{file} is not a valid report: {where}: {first['msg']}.") from None


def outline(path: Path) -> Report:
    """Without the bulky parts that no comparison needs, so that a month of nights fits into memory."""
    report = load(path).report
    for result in report.checks:
        result.timeline = []
    for environment in (report.environment, *report.merged):
        environment.code_coverage = None
    return report


def folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def gather_evidence(loaded: list[Stored]) -> dict[str, str]:
    """Text by path. Of several reports each gets a folder of its own, and its checks are pointed there."""
    evidence: dict[str, str] = {}
    for number, one in enumerate(loaded, 1):
        for result in one.report.checks:
            names = [name for name in result.evidence if name.startswith("evidence/") and ".." not in name.split("/")]
            moved = [name.replace("/", f"/{number}/", 1) if len(loaded) > 1 else name for name in names]
            evidence |= {new: one.evidence(old) for old, new in zip(names, moved, strict=True)}
            result.evidence = moved
    return evidence
