"""The one place where what happened to a check becomes its outcome, and someone's fault."""

from typing import TYPE_CHECKING, Literal

import msgspec
import pytest

from dra_conformance import causes, redaction
from dra_conformance.causes import Cause
from dra_conformance.errors import DriverFault, HarnessError, MetKnownGap, UsageError
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import without_repeats

if TYPE_CHECKING:
    from dra_conformance.plugin.context import CheckContext

Blame = Literal["driver", "kubernetes", "environment"]


class Judgement(msgspec.Struct):
    outcome: str = "passed"
    reason: str | None = None
    blame: Blame | None = None
    skip_kind: str | None = None
    gap: dict[str, object] | None = None
    # In place of the check's own.
    hint: str | None = None
    # Without `hint`, it may have one that fits better than the check's own.
    cause: Cause | None = None
    # Whether a failure makes the results of the checks that rest on this one meaningless.
    blocks: bool = True
    # Text, by file name.
    evidence: dict[str, str] = {}

    @property
    def went_wrong(self) -> bool:
        return self.outcome in ("failed", "error")


def skipped(kind: SkipKind, reason: str) -> Judgement:
    return Judgement("skipped", reason, skip_kind=kind.value)


def judge(
    error: BaseException,
    context: "CheckContext | None",
    *,
    place: str = "",
    in_fixture: bool = False,
    gap: dict[str, object] | None = None,
    shipped: bool = False,
) -> Judgement:
    """`place` is the line of the check at which it stopped, and `gap` the known gap that it tried.

    A `shipped` check is one of the suites', whose every assertion has a message.
    """
    first = _at_face_value(error, place, in_fixture, gap, of_driver=bool(context and context.subject), shipped=shipped)
    final = _in_context(first, context)
    if final.reason and final.outcome in ("failed", "known-gap"):
        # A secret of several lines would not be recognised once some of them are gone.
        final.reason = without_repeats(redaction.redact(final.reason))
    return final


def own_words(error: BaseException) -> str:
    """Without pytest's account of the values, which a message has already put into words."""
    message = str(error).rpartition("\nassert ")[0]
    # pytest indents a message's further lines. Where they are not, the "assert" is in a driver's text.
    is_from_pytest = message and message.count("\n") == message.count("\n  ")
    return message.replace("\n  ", "\n") if is_from_pytest else str(error)


def _in_context(first: Judgement, context: "CheckContext | None") -> Judgement:
    if context is None or (first.outcome == "skipped" and not context.subject):
        return first
    from dra_conformance.plugin import evidence

    final = _after_looking(first, context)
    if final.went_wrong:
        final.evidence = evidence.gather(context, whole_logs=final.outcome == "error")
    if final.blame == "driver" and (excuse := context.excuse_for_driver()):
        logs = evidence.gather(context, whole_logs=True)
        return Judgement("error", f"{excuse}\nThe check had seen: {final.reason}", "environment", evidence=logs)
    return final


def _at_face_value(
    error: BaseException, place: str, in_fixture: bool, gap: dict[str, object] | None, *, of_driver: bool, shipped: bool
) -> Judgement:
    if isinstance(error, CannotApply):
        return skipped(error.kind, error.reason)
    if isinstance(error, MetKnownGap):
        from dra_conformance.cluster import versions

        known = versions.gaps()[error.gap]
        met: dict[str, object] = {"id": known.id, "link": known.link, "state": "open", "race": known.race}
        return Judgement("known-gap", f"{known.summary} ({known.link}).\n{error}", "kubernetes", gap=met)
    if isinstance(error, pytest.xfail.Exception) and gap:
        return Judgement("known-gap", error.msg, "kubernetes", gap=gap)
    if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
        return skipped(SkipKind.OTHER, error.msg or "")
    # A vendor reads Go, and is shown no line of Python.
    file_and_line = place.partition(": ")[0]
    hint, cause = causes.hint_of(error), causes.cause_of(error)
    if isinstance(error, DriverFault):
        return Judgement("failed", f"{error}{file_and_line}", "driver", hint=hint, cause=cause, blocks=error.blocks)
    if isinstance(error, AssertionError | pytest.fail.Exception) and not in_fixture:
        if of_driver:
            reason = f"{own_words(error)}{_whose_limit(error)}{file_and_line}"
            return Judgement("failed", reason, "driver", gap=gap, hint=hint, cause=cause)
        reason = f"{own_words(error)}{file_and_line}" if shipped else f"{error}{place}"
        return Judgement("failed", reason, "kubernetes", gap=gap)
    text = str(error) if isinstance(error, HarnessError | UsageError) else f"{type(error).__name__}: {error}{place}"
    return Judgement("error", text, "environment")


def _whose_limit(error: BaseException) -> str:
    from dra_conformance.kube.waiting import NoSignal, WaitTimeout
    from dra_conformance.under_test.launch.installation import OWN_LIMIT

    return f"\n{OWN_LIMIT}" if isinstance(error, WaitTimeout | NoSignal) else ""


def _after_looking(first: Judgement, context: "CheckContext") -> Judgement:
    """A cluster that broke explains any outcome, and a driver that died explains any other."""
    if breakage := context.breakage():
        return Judgement("error", breakage, "environment")
    death = context.death_of_subject()
    if not death or "before it registered" in str(first.reason):
        return _with_cause(first, context)
    if death in str(first.reason):
        return _with_cause(first, context, Cause.EXITED)
    if first.outcome == "failed":
        return _with_cause(msgspec.structs.replace(first, reason=f"{first.reason}\n{death}"), context, Cause.EXITED)
    return Judgement("failed", f"{death}\nThe check had seen: {first.reason}", "driver", cause=Cause.EXITED)


def _with_cause(judged: Judgement, context: "CheckContext", cause: Cause | None = None) -> Judgement:
    """A driver that died, or a call that got no answer, explains whichever assertion then failed."""
    if judged.outcome != "failed" or not context.subject:
        return judged
    from dra_conformance.under_test.subject import SET_UP_FAILED

    reason = judged.reason or ""
    if cause := cause or context.subject.wire.cause_in(reason):
        judged = msgspec.structs.replace(judged, hint=None, cause=cause)
    if reason.startswith(SET_UP_FAILED) and not judged.hint:
        # The check never came to what its own hint is about.
        return msgspec.structs.replace(
            judged, hint=causes.HINTS[judged.cause].text if judged.cause else causes.IN_SET_UP
        )
    return judged
