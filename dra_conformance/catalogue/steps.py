"""What each check does, as `make steps` recorded it from real runs."""

import json
from pathlib import Path

from dra_conformance.paths import data_dir


def file() -> Path:
    return data_dir("suites") / "steps.json"


def recorded() -> dict[str, list[str]]:
    steps: dict[str, list[str]] = json.loads(file().read_text())
    return steps
