"""Turns what a check raised into plain data, and takes the control and the evidence while its objects are there."""

import traceback
from pathlib import Path
from typing import TYPE_CHECKING

import pytest
from msgspec.structs import replace

from dra_conformance import redaction
from dra_conformance.errors import Blocked, DriverFault, HarnessError, MetKnownGap
from dra_conformance.failures import Failure
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import without_repeats
from dra_conformance.verdict import control
from dra_conformance.verdict.observation import Control, Ending, Error, GapSeen, Skip, Symptom

if TYPE_CHECKING:
    from dra_conformance.plugin.context import CheckContext

_HARNESS = Path(__file__).parents[1]
_INVALID_OBJECT = (400, 422)


def observe(
    error: BaseException,
    context: "CheckContext | None",
    *,
    place: str = "",
    in_fixture: bool = False,
    gap: GapSeen | None = None,
    shipped: bool = True,
) -> Ending:
    """`place` is the line of the check at which it stopped, and `gap` the known gap that it tried.

    A `shipped` check is one of the suites', whose every assertion has a message.
    """
    subject = context.subject if context else None
    ending = _at_face_value(error, place, in_fixture=in_fixture, of_driver=subject is not None, shipped=shipped)
    if isinstance(error, pytest.xfail.Exception) and gap:
        ending = Ending(behind_gap=error.msg or "")
    ending = replace(ending, gap=ending.gap or gap)
    if context and (subject or not ending.skip):
        ending = _with_control(ending, context)
    if shipped and ending.symptoms and ending.place:
        # A line of Python helps only whoever works on the check, so it is evidence and no part of the message.
        ending = replace(ending, place="", evidence=ending.evidence | {"failing-line.txt": place.strip()})
    # A secret of several lines would not be recognised once some of them are gone.
    return replace(
        ending,
        symptoms=tuple(replace(one, seen=_tidy(one.seen)) for one in ending.symptoms),
        behind_gap=ending.behind_gap and _tidy(ending.behind_gap),
        control=replace(ending.control, death=ending.control.death and _tidy(ending.control.death)),
    )


def own_words(error: BaseException) -> str:
    """Without pytest's account of the values, which a message has already put into words."""
    message = str(error).rpartition("\nassert ")[0]
    # pytest indents a message's further lines. Where they are not, the "assert" is in a driver's text.
    is_from_pytest = message and message.count("\n") == message.count("\n  ")
    return message.replace("\n  ", "\n") if is_from_pytest else str(error)


def _tidy(text: str) -> str:
    return without_repeats(redaction.redact(text))


def _at_face_value(error: BaseException, place: str, *, in_fixture: bool, of_driver: bool, shipped: bool) -> Ending:
    from dra_conformance.cluster import versions
    from dra_conformance.explore.findings import CasesFailed

    if isinstance(error, CannotApply):
        return Ending(skip=Skip(error.kind, error.reason, error.lacks))
    if isinstance(error, Blocked):
        return Ending(skip=Skip(SkipKind.BLOCKED, blocked_by=error.foundation))
    if isinstance(error, MetKnownGap):
        known = versions.gaps()[error.gap]
        met = GapSeen(known.id, known.link, "open", known.race)
        return Ending(behind_gap=f"{known.summary} ({known.link}).\n{error}", gap=met)
    if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
        return Ending(skip=Skip(SkipKind.OTHER, error.msg or ""))
    if isinstance(error, CasesFailed):
        return Ending(symptoms=error.symptoms, of_driver=True)
    of_driver |= isinstance(error, DriverFault)
    is_assertion = isinstance(error, AssertionError | pytest.fail.Exception)
    if isinstance(error, DriverFault) or (is_assertion and not in_fixture):
        # A vendor reads Go, and is shown no line of Python.
        is_plain = of_driver or shipped
        seen = own_words(error) if is_plain else str(error)
        symptom = Symptom.of(error, seen=seen) if isinstance(error, Failure) else Symptom(seen=seen)
        return Ending(symptoms=(symptom,), of_driver=of_driver, place=place.partition(": ")[0] if is_plain else place)
    of_check = not (shipped or in_fixture) and _is_mistake_of_check(error)
    if isinstance(error, HarnessError):
        return Ending(error=Error(str(error), of_check), place=place if of_check else "")
    return Ending(error=Error(f"{type(error).__name__}: {error}", of_check), place=place)


def _is_mistake_of_check(error: BaseException) -> bool:
    from dra_conformance.kube.api import ApiError

    if isinstance(error, HarnessError):
        return isinstance(error, ApiError) and error.status in _INVALID_OBJECT
    files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
    return isinstance(error, TypeError | ValueError) or not (files and files[-1].is_relative_to(_HARNESS))


def _with_control(ending: Ending, context: "CheckContext") -> Ending:
    from dra_conformance.plugin import evidence

    breakage, subject = context.breakage(), context.subject
    death = None if breakage else context.death_of_subject()
    ending = replace(
        ending, control=Control(breakage=breakage, death=death, unanswered=subject.wire.unanswered if subject else None)
    )
    if not control.went_wrong(ending):
        return ending
    ending = replace(ending, evidence=evidence.gather(context, whole_logs=bool(control.explained(ending).error)))
    if subject is None or not control.has_failed(ending):
        return ending
    if excuse := context.excuse_for_driver():
        logs = evidence.gather(context, whole_logs=True)
        return replace(ending, control=replace(ending.control, excuse=excuse), evidence=logs)
    ending = replace(ending, symptoms=tuple(map(context.with_gates, ending.symptoms)))
    if death:
        return ending
    # A sweep has asked already, while each case's state was there.
    symptoms = (one if one.done else replace(one, upstream=context.upstream_fault(one)) for one in ending.symptoms)
    return replace(ending, symptoms=tuple(symptoms))
