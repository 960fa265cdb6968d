"""Plays this worker's share of a sweep's cases, goes on past a finding, and counts what ran."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from msgspec.structs import replace

from dra_conformance.driver.subject import Subject
from dra_conformance.errors import UsageError
from dra_conformance.explore.findings import CasesFailed
from dra_conformance.explore.player import Player
from dra_conformance.explore.steps import Case, Step
from dra_conformance.failures import as_failure, may_be_for_no_answer
from dra_conformance.skips import CannotApply
from dra_conformance.text import suggestion
from dra_conformance.verdict.findings import id_of
from dra_conformance.verdict.observation import CaseIds, Symptom
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline

# A step that runs beside a call may be missed once.
_ATTEMPTS = 3
_MOST_LITTER_NAMED = 3


class Tally(Protocol):
    """What the report gets, however the check ends."""

    cases: CaseIds | None

    def note(self, text: str) -> None: ...


class _NotRestored(Exception):
    """Further cases would only show the same failure again."""


class _Found(Exception):
    """Only the first finding was asked for."""


class Sweep:
    def __init__(
        self,
        subject: Subject,
        player: Player,
        tally: Tally,
        *,
        only_case: str | None,
        slow: bool,
        part: tuple[int, int],
        exit_first: bool = False,
        prefix: str = "",
    ) -> None:
        """`part` says which of how many parts this is, from 0. The ids of the cases get the `prefix`."""
        self._exit_first, self._prefix = exit_first, prefix
        self._player, self._subject, self.only_case, self.slow = player, subject, only_case, slow
        self._tally, self._part, self.note = tally, part, tally.note
        self.symptoms: list[Symptom] = []
        self._last_seen: Symptom | None = None
        self._needs_restoring = False
        self._missed: list[str] = []

    def play(self, cases: Iterable[Case]) -> None:
        with self.playing([dataclasses.replace(case, id=self._prefix + case.id) for case in cases]) as share:
            for case in share:
                self.play_alone(case)

    @contextmanager
    def playing(self, cases: Sequence[Case]) -> Iterator[list[Case]]:
        """The block plays the cases that it is given. Then the findings are raised."""
        __tracebackhide__ = True
        share, files = self._plan(cases), self._subject.state.files()
        try:
            yield share
            if not self._needs_restoring:
                self._player.end()
        except _Found:
            self.note("With pytest's -x, the sweep ended at its first finding.")
        except _NotRestored:
            self.note("The driver could not be restored after a finding, so the sweep ended there.")
        except (AssertionError, CannotApply):
            # What follows a finding may be its effect.
            if not self.symptoms:
                raise
            self.note("After a finding, the set-up of further cases failed, so the sweep ended there.")
        finally:
            self._subject.wire.retry_deadline = Deadline.DRIVER_REACTION
            self._player.heal()
        if self.symptoms:
            raise CasesFailed(self.symptoms)
        if self._missed:
            self._subject.require(len(self._missed) < len(share), "no fault met its step")
            self.note(f"The driver takes the step of {', '.join(self._missed)} only at times, and did not now.")
        if litter := sorted(path for path in self._subject.state.files() - files if self._is_litter(path)):
            self.note(f"The faults left {len(litter)} harmless files, such as {', '.join(litter[:_MOST_LITTER_NAMED])}")
        self._subject.disruptions.wait_for_kubelet()

    def play_alone(self, case: Case) -> None:
        for _ in range(_ATTEMPTS):
            result = self.attempt(case, case.steps, patiently=not self.symptoms)
            if isinstance(result, Symptom) and self.symptoms and id_of(result) not in map(id_of, self.symptoms):
                result = self.attempt(case, case.steps, patiently=True)
            if isinstance(result, Symptom) and result.is_recommendation:
                result = self._must_behind(case) or result
            if result is not False:
                self.count(case, result if isinstance(result, Symptom) else None)
                return
        if case.may_miss:
            self._missed.append(case.id)
            self.count(case, None)

    def attempt(self, case: Case, steps: Sequence[Step], *, patiently: bool) -> Symptom | bool:
        """What went wrong, or else whether the faults met their steps.

        Once a sweep has a finding, most failures are that one again. So it waits for long only to confirm a new one.
        """
        self._get_ready_for(case)
        self._subject.wire.retry_deadline = Deadline.DRIVER_REACTION if patiently else Deadline.SETTLE
        try:
            with journal.condensed("faults", case.id):
                return self._player.play(steps)
        except AssertionError as error:
            self._needs_restoring = True
            return replace(self._symptom_of(case, error), after_short_wait=not patiently)

    def count(self, case: Case, symptom: Symptom | None) -> None:
        cases = self._tally.cases
        assert cases is not None
        self._tally.cases = replace(cases, run=(*cases.run, case.id))
        self.symptoms += [symptom] if symptom else []
        if symptom and self._exit_first and not symptom.is_recommendation:
            raise _Found

    def recover(self) -> bool:
        """After its findings, give all devices back. Returns whether the driver can be judged further."""
        try:
            if self._needs_restoring:
                self._player.restore()
            self._player.end()
        except AssertionError:
            return False
        return not (self.symptoms and self._exit_first)

    def start_over(self) -> None:
        """The next attempt begins with the driver as it was before the first."""
        self._needs_restoring = True

    def _must_behind(self, case: Case) -> Symptom | None:
        """A case ends at its first failure, and a broken SHOULD must not hide a broken MUST."""
        self._get_ready_for(case)
        self._player.expected.asks_only_musts = True
        try:
            result = self.attempt(case, case.steps, patiently=True)
        finally:
            self._player.expected.asks_only_musts = False
        return result if isinstance(result, Symptom) else None

    def _plan(self, cases: Sequence[Case]) -> list[Case]:
        required = [case for case in cases if case.is_required or self.slow]
        so_far = self._tally.cases or CaseIds((), (), self.only_case)
        self._tally.cases = replace(so_far, required=(*so_far.required, *(case.id for case in required)))
        self._subject.require(required, "the driver gives the sweep no case to play")
        if self.only_case is None:
            index, parts = self._part
            # In runs, so that a part needs few of the loads.
            return required[len(required) * index // parts : len(required) * (index + 1) // parts]
        if not (named := [case for case in cases if case.id == self.only_case]):
            close = suggestion(self.only_case, [case.id for case in cases])
            raise UsageError(f"With this driver, the sweep has no case {self.only_case!r}.{close}")
        self.note(f"Only the case {self.only_case} was asked for.")
        return named[:1]

    def _get_ready_for(self, case: Case) -> None:
        self._subject.wire.retry_deadline = Deadline.DRIVER_REACTION
        if self._needs_restoring:
            try:
                self._player.restore()
            except AssertionError:
                # That it lasts confirms it.
                if self._last_seen and id_of(self._last_seen) not in map(id_of, self.symptoms):
                    self.symptoms.append(self._last_seen)
                raise _NotRestored from None
            self._needs_restoring = False
        self._player.get_ready_for(case)

    def _symptom_of(self, case: Case, error: AssertionError) -> Symptom:
        failure, call = as_failure(error), case.disturbed_call
        if (unanswered := self._subject.wire.unanswered) and may_be_for_no_answer(failure.cause):
            failure.cause = unanswered
        symptom = Symptom.of(failure, case=case.id, done=case.words, target=case.target, under_fault=call is not None)
        is_stalled = call is not None and call.fault is not None and call.fault.action == "stall"
        upstream = self._subject.upstream_faults.behind(symptom, stalled_at=case.target if is_stalled else None)
        self._last_seen = replace(symptom, upstream=upstream)
        return self._last_seen

    def _is_litter(self, path: str) -> bool:
        return path.rpartition("/")[2] in self._player.injector.litter
