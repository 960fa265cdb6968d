"""What one check gathers as it runs, on its way to the controller."""

import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING

import pytest

from dra_conformance.checks import REGISTRATION
from dra_conformance.errors import Blocked, DriverDidNotStart, UsageError
from dra_conformance.paths import data_dir
from dra_conformance.plugin.judgement import Judgement, judge, skipped
from dra_conformance.skips import SkipKind

if TYPE_CHECKING:
    from dra_conformance.plugin.context import CheckContext


class DecidedEarlier(Exception):
    """Discovery took a step of this check, or of one that it rests on, and the step did not pass."""

    def __init__(self, check_id: str, judgement: Judgement, timeline: list[dict[str, object]]) -> None:
        super().__init__(judgement.reason)
        self.check_id, self.judgement, self.timeline = check_id, judgement, timeline


class RunCannotGoOn(UsageError):
    """A mistake in the profile or the options that every check of the driver would meet."""


@dataclass
class Record:
    # It is one of the suites' checks, and not a user's own.
    shipped: bool = False
    judgement: Judgement = field(default_factory=Judgement)
    # With --setup-only or --setup-plan, pytest never calls the check.
    called: bool = False
    # It was stopped halfway, since a check that it rests on had failed.
    cut_short: bool = False
    reached_gap_block: bool = False
    gap: dict[str, object] | None = None
    measurements: list[dict[str, object]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    leak: str | None = None
    usage_error: str | None = None
    # The check whose failure this is, if it is another's.
    failure_of: str | None = None
    timeline: list[dict[str, object]] = field(default_factory=list)
    bookings: list[dict[str, object]] = field(default_factory=list)
    attached: bool = False
    # While the check's objects are there to be looked at.
    context: "CheckContext | None" = None
    _began: float = field(default_factory=time.monotonic)

    def take(self, error: BaseException, *, place: str = "", in_fixture: bool = False) -> None:
        """A check that has gone wrong keeps its first reason. What clean-up then meets follows from it."""
        if self.judgement.went_wrong:
            return
        if isinstance(error, Blocked):
            self.judgement, self.cut_short = skipped(SkipKind.BLOCKED, str(error)), True
            return
        if isinstance(error, DecidedEarlier):
            self.judgement, self.failure_of, self.timeline = error.judgement, error.check_id, error.timeline
            return
        self.judgement = judge(
            error, self.context, place=place, in_fixture=in_fixture, gap=self.gap, shipped=self.shipped
        )
        self.usage_error = str(error) if isinstance(error, RunCannotGoOn) else None
        if isinstance(error, DriverDidNotStart) and in_fixture:
            self.failure_of = REGISTRATION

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
    if _RECORD not in item.stash:
        item.stash[_RECORD] = Record(shipped=item.path.resolve().is_relative_to(data_dir("suites").resolve()))
    return item.stash[_RECORD]
