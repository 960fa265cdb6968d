"""What one check gathers as it runs, on its way to the controller."""

import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from dra_conformance.plugin.scene import Scene


@dataclass
class Record:
    outcome: str = "passed"
    # With --setup-only or --setup-plan, pytest never calls the check.
    called: bool = False
    reason: str | None = None
    skip_kind: str | None = None
    gap: dict[str, str] | None = None
    measurements: list[dict[str, object]] = field(default_factory=list)
    # Text, by file name.
    evidence: dict[str, str] = field(default_factory=dict)
    leak: str | None = None
    # A mistake in the profile or the options, which ends the run.
    usage_error: str | None = None
    driver_did_not_start: bool = False
    timeline: list[dict[str, object]] = field(default_factory=list)
    bookings: list[dict[str, object]] = field(default_factory=list)
    attached: bool = False
    # While the check's objects are there to be looked at.
    scene: "Scene | None" = None
    _began: float = field(default_factory=time.monotonic)

    def start_clock(self) -> None:
        """Time spent waiting for a cluster is not the check's."""
        self._began = time.monotonic()

    def seconds(self) -> float:
        return round(time.monotonic() - self._began, 2)


class Measure:
    """Puts a figure into the report: `measure("wasted prepare calls", 5)`."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def __call__(self, name: str, value: float | Decimal, unit: str = "") -> None:
        self._record.measurements.append({"name": name, "value": round(float(value), 3), "unit": unit})


_RECORD = pytest.StashKey[Record]()


def record_of(item: pytest.Item) -> Record:
    return item.stash.setdefault(_RECORD, Record())
