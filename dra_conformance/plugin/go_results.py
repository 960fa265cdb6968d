"""Brings what a driver's -race or -cover build has told from the workers to the controller."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from dra_conformance.verdict import code_coverage
from dra_conformance.verdict.model import CodeCoverage, GoFunction
from dra_conformance.verdict.observation import Race

if TYPE_CHECKING:
    from dra_conformance.driver.subject import Subject


def take(subject: "Subject", folder: str) -> list[Race]:
    """Once a check or discovery has ended, however it did. The coverage goes into the folder, as it is large."""
    races, functions = subject.go_programs.take()
    if functions:
        draft = Path(folder, secrets.token_hex(8))
        draft.parent.mkdir(exist_ok=True)
        draft.write_bytes(msgspec.json.encode(functions))
        draft.replace(draft.with_suffix(".json"))
    return races


def coverage_in(folder: str) -> CodeCoverage | None:
    readings = (msgspec.json.decode(file.read_bytes()) for file in Path(folder).glob("*.json"))
    return code_coverage.added_up(GoFunction.model_validate(function) for one in readings for function in one)
