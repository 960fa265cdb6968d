"""What one check gathers as it runs, on its way to the controller."""

import time
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING

import pytest
from msgspec.structs import replace

from dra_conformance.catalogue.checks import Check
from dra_conformance.catalogue.coverage import Coverage
from dra_conformance.catalogue.discovery_steps import DiscoveryStep
from dra_conformance.errors import Blocked, DriverDidNotStart, UsageError
from dra_conformance.paths import data_dir
from dra_conformance.plugin.observing import observe
from dra_conformance.verdict import control
from dra_conformance.verdict.observation import CaseIds, Ending, GapSeen, Observation, Race, RefusedWrite
from dra_conformance.verdict.rights import AllowedRequest, Right

if TYPE_CHECKING:
    from dra_conformance.plugin.context import CheckContext


class DecidedEarlier(Exception):
    """Discovery took a step of this check, or of one that it rests on, and the step did not pass."""

    def __init__(self, ending: Ending, timeline: list[dict[str, object]]) -> None:
        super().__init__(ending.step)
        self.ending, self.timeline = ending, timeline


class RunCannotGoOn(UsageError):
    """A mistake in the profile or the options that every check of the driver would meet."""


@dataclass
class Record:
    # It is one of the suites' checks, and not a user's own.
    shipped: bool = False
    ending: Ending = field(default_factory=Ending)
    # With --setup-only or --setup-plan, pytest never calls the check.
    called: bool = False
    # It was stopped halfway, since a check that it rests on had failed.
    cut_short: bool = False
    reached_gap_block: bool = False
    gap: GapSeen | None = None
    cases: CaseIds | None = None
    measurements: list[dict[str, object]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Text by file name, which joins the evidence whatever the outcome.
    files: dict[str, str] = field(default_factory=dict)
    coverage: Coverage = field(default_factory=Coverage)
    races: list[Race] = field(default_factory=list)
    leak: str | None = None
    refused_writes: list[RefusedWrite] = field(default_factory=list)
    requests: list[AllowedRequest] = field(default_factory=list)
    rights: list[Right] = field(default_factory=list)
    usage_error: str | None = None
    timeline: list[dict[str, object]] = field(default_factory=list)
    bookings: list[dict[str, object]] = field(default_factory=list)
    attached: bool = False
    # While the check's objects are there to be looked at.
    context: "CheckContext | None" = None
    _began: float = field(default_factory=time.monotonic)

    @property
    def went_wrong(self) -> bool:
        return control.went_wrong(self.ending)

    def take(self, error: BaseException, *, place: str = "", in_fixture: bool = False) -> None:
        """A check that has gone wrong keeps its first reason. What clean-up then meets follows from it."""
        if self.went_wrong:
            return
        if isinstance(error, DecidedEarlier):
            self.ending, self.timeline = error.ending, error.timeline
            return
        self.cut_short |= isinstance(error, Blocked)
        context = None if isinstance(error, Blocked) else self.context
        self.ending = observe(error, context, place=place, in_fixture=in_fixture, gap=self.gap, shipped=self.shipped)
        self.usage_error = str(error) if isinstance(error, RunCannotGoOn) else None
        if isinstance(error, DriverDidNotStart) and in_fixture:
            self.ending = replace(self.ending, step=DiscoveryStep.REGISTER)

    def observation(self, check: Check, variant: str = "", parts: int = 1) -> Observation:
        return Observation(
            check=check,
            variant=variant,
            parts=parts,
            ending=replace(self.ending, gap=self.ending.gap or self.gap, evidence=self.ending.evidence | self.files),
            cases=self.cases,
            races=tuple(self.races),
            leak=self.leak,
            refused_writes=tuple(self.refused_writes),
            requests=tuple(self.requests),
            rights=tuple(self.rights),
            seconds=round(time.monotonic() - self._began, 2),
            measurements=tuple(self.measurements),
            notes=tuple(self.notes),
            coverage=self.coverage.reasons(),
            timeline=tuple(self.timeline),
            bookings=tuple(self.bookings),
        )

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def start_clock(self) -> None:
        """Time spent waiting for a cluster is not the check's."""
        self._began = time.monotonic()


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
