"""Known gaps: wanted behaviour that a Kubernetes release is recorded as lacking."""

from types import TracebackType
from typing import Literal

import pytest

from dra_conformance.catalogue.gaps import Gap
from dra_conformance.cluster.handle import Handle
from dra_conformance.plugin.observing import own_words
from dra_conformance.plugin.record import Record
from dra_conformance.verdict.observation import GapSeen
from dra_conformance.waiting.waits import NoSignal


class KnownGap:
    """`with gap:` goes round the one wanted assertion, at the end of a check, and never round its set-up."""

    def __init__(self, gap: Gap, handle: Handle, record: Record, *, expect_closed: bool) -> None:
        self._gap, self._handle, self._record, self._expect_closed = gap, handle, record, expect_closed

    def __enter__(self) -> None:
        self._record.reached_gap_block = True

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        __tracebackhide__ = True
        if error is None:
            self._wanted_behaviour_held()
        elif isinstance(error, AssertionError) and not isinstance(error, NoSignal):
            self._wanted_behaviour_missing(error)

    def _wanted_behaviour_held(self) -> None:
        if self._expect_closed or self._gap.was_ever_open_by(self._handle.kubernetes):
            self._note("closed")
        if self._gap.is_open_in(self._handle.kubernetes, self._handle.features) and not self._handle.own_binaries:
            raise AssertionError(
                f"The wanted behaviour held, but {self._handle.kubernetes} is recorded as having the gap "
                f"{self._gap.id}. Either that record is out of date, or this check proves too little."
            )

    def _wanted_behaviour_missing(self, error: AssertionError) -> None:
        self._note("open")
        seen = own_words(error) if self._record.shipped else str(error)
        if self._expect_closed:
            raise AssertionError(f"The gap {self._gap.id} was expected to be closed, and remains.\n{seen}") from None
        if self._gap.may_be_open_in(self._handle.kubernetes, self._handle.features):
            pytest.xfail(f"{self._gap.summary} ({self._gap.link}).\n{seen}")

    def _note(self, state: Literal["open", "closed"]) -> None:
        self._record.gap = GapSeen(self._gap.id, self._gap.link, state, self._gap.race)
