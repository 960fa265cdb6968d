"""Plays the cases of a sweep within its time limit, goes on after a finding, and gives the check its outcome."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from dra_conformance.errors import UsageError
from dra_conformance.explore.findings import Findings, blames_claim
from dra_conformance.kube import journal
from dra_conformance.kube.waiting import Deadline, passing_of, timeout_scale, wait_for
from dra_conformance.report.model import CASES_RUN
from dra_conformance.skips import CannotApply
from dra_conformance.text import suggestion
from dra_conformance.under_test.launch.output import OUTPUT_HEADING
from dra_conformance.under_test.subject import Subject

SLOW_FACTOR = 10
_MOST_FINDINGS = 3
# The check has failed by then, and further cases only add to the picture.
_SHARE_AFTER_A_FINDING = 0.25
_MOST_LITTER_NAMED = 3


class Case(NamedTuple):
    id: str
    # What it does, in the driver's own terms.
    words: str
    # Returns whether its fault was injected.
    play: Callable[[], bool]


class Measure(Protocol):
    def __call__(self, name: str, value: float, unit: str = "") -> None: ...


class _Stopped(Exception):
    """Further cases would show nothing new."""


class Sweep:
    def __init__(
        self, subject: Subject, measure: Measure, notes: list[str], replay: str, *, only_case: str | None, slow: bool
    ) -> None:
        """`replay` is the command that runs the check."""
        self.subject, self.only_case, self.slow = subject, only_case, slow
        self._measure, self._notes, self._replay = measure, notes, replay
        self._findings = Findings()
        self._offered: list[str] = []
        self._ran = self._injected = 0
        self._case_of_claim: dict[str, Case] = {}
        self._began = self._seconds = 0.0
        self._stop_at = float("inf")

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """The block plays the cases. None begins after the time limit, once one has injected its fault."""
        subject = self.subject
        self._began, self._seconds = time.monotonic(), seconds * timeout_scale() * (SLOW_FACTOR if self.slow else 1)
        files = subject.state.files()
        try:
            yield
        except _Stopped:
            if self.only_case is None:
                self.note("It stopped early, because of what it found.")
        except (AssertionError, CannotApply):
            # What follows a finding may be its effect.
            if not self._findings:
                raise
        else:
            self._note_what_was_left_out()
        finally:
            subject.wire.retry_deadline = Deadline.DRIVER_REACTION
        self._conclude(files)

    def play(self, cases: Iterable[Case], reset: Callable[[], None] | None = None, *, until_share: float = 1) -> None:
        """Without `reset`, the first finding ends the sweep. `until_share` keeps some of the time for later cases."""
        for case in cases:
            if time.monotonic() > self._stop_at:
                raise _Stopped
            self._offered.append(case.id)
            if self.only_case in (None, case.id) and self.has_time(until_share):
                self._ran += 1
                if (seen := self._attempt(case)) is not None:
                    self._on_failure(case, seen, reset)

    def look_for_late_work(self, look: Callable[[], None]) -> None:
        """Work that a case set off may land after it."""
        if self._ran:
            wait_for("late work to land", passing_of(Deadline.SETTLE.seconds).fired, deadline=Deadline.REPUBLISH)
            try:
                look()
            except AssertionError as error:
                self._add(None, str(error))
                raise _Stopped from None

    def has_time(self, share: float = 1) -> bool:
        if self.only_case is not None:
            return not self._ran
        return not self._injected or time.monotonic() - self._began < self._seconds * share

    def note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)

    def _attempt(self, case: Case) -> str | None:
        uids = self.subject.claims.uids
        earlier = len(uids)
        try:
            with journal.condensed("faults", case.id):
                self._injected += case.play()
        except AssertionError as error:
            self._injected += 1
            return str(error)
        finally:
            self._case_of_claim |= dict.fromkeys(uids[earlier:], case)
        return None

    def _on_failure(self, case: Case, seen: str, reset: Callable[[], None] | None) -> None:
        wire, may_reset = self.subject.wire, self.subject.has_node_to_itself and self.only_case is None
        if reset and self._findings and not self._findings.knows(seen):
            # It had only the short wait, so it counts if it fails again with the full one.
            wire.retry_deadline = Deadline.DRIVER_REACTION
            reset()
            if (again := self._attempt(case)) is None:
                wire.retry_deadline = Deadline.SETTLE
                return
            seen = again
        self._add(case, seen)
        self._stop_at = min(self._stop_at, time.monotonic() + self._seconds * _SHARE_AFTER_A_FINDING)
        if len(self._findings) >= _MOST_FINDINGS or not (reset and may_reset):
            raise _Stopped
        wire.retry_deadline = Deadline.DRIVER_REACTION
        reset()
        wire.retry_deadline = Deadline.SETTLE

    def _add(self, case: Case | None, seen: str) -> None:
        """What is left of an earlier case's claim is that case's doing."""
        # The driver's log names earlier claims too.
        own_words = seen.partition(OUTPUT_HEADING)[0]
        case = next((earlier for uid, earlier in self._case_of_claim.items() if blames_claim(own_words, uid)), case)
        self._findings.add(case and case.id, case.words if case else "After the last case", seen)

    def _note_what_was_left_out(self) -> None:
        if self.only_case is not None:
            self.note(f"Only the case {self.only_case} was asked for.")
        elif left_out := len(self._offered) - self._ran:
            more = "" if self.slow else f" --slow allows {SLOW_FACTOR} times as long."
            self.note(f"{left_out} of {len(self._offered)} cases did not fit into {self._seconds:g} s.{more}")

    def _conclude(self, files_at_first: set[str]) -> None:
        __tracebackhide__ = True
        subject = self.subject
        self._measure(CASES_RUN, self._ran)
        if self._ran > self._injected:
            self._measure("of which injected nothing", self._ran - self._injected)
        self._measure("time limit", self._seconds, "s")
        if self._findings:
            count = f"{self._findings.failed_cases} of {self._ran} cases failed."
            raise AssertionError(f"{count}\n{self._findings.in_words(self._replay)}")
        if self.only_case is not None and not self._ran:
            close = suggestion(self.only_case, self._offered)
            raise UsageError(f"With this driver, the sweep has no case {self.only_case!r}.{close}")
        subject.require(self._injected, f"none of its {self._ran} cases injected a fault")
        if litter := sorted(path for path in subject.state.files() - files_at_first if self._is_litter(path)):
            self.note(f"The faults left {len(litter)} harmless files, such as {', '.join(litter[:_MOST_LITTER_NAMED])}")
        subject.disruptions.wait_for_kubelet()

    def _is_litter(self, path: str) -> bool:
        return path.rpartition("/")[2] in (self.subject.state.litter or ())
