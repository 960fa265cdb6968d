"""Hands what pytest saw of a check to `judgement`, and its result to the controller."""

import linecache
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import pytest

from dra_conformance.causes import hint_for
from dra_conformance.checks import Check, declared_on
from dra_conformance.errors import Blocked, DriverDidNotStart, HarnessError, MetKnownGap
from dra_conformance.plugin.judgement import Judgement, skipped
from dra_conformance.plugin.record import DecidedEarlier, Record, record_of
from dra_conformance.plugin.worker_config import WORKER_CONFIG
from dra_conformance.skips import CannotApply, SkipKind

# The attribute of the teardown report that carries the result to the controller.
RESULT = "dra_result"


def check_of(item: pytest.Item) -> Check | None:
    return declared_on(getattr(item, "function", None))


def uses_cluster(item: pytest.Item) -> bool:
    return "dra_context" in getattr(item, "fixturenames", ())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    with _stopping_if_blocked(item):
        yield
    if (context := record_of(item).context) and context.subject:
        context.subject.assert_survived()
        if reason := context.subject.delivery.unverifiable:
            raise CannotApply(SkipKind.UNVERIFIABLE, reason)
    declared = check_of(item)
    if declared and declared.wants and not record_of(item).reached_gap_block:
        raise HarnessError(f"{declared.id} wants {declared.wants} closed, and has no `with gap:` block.")


def _stopping_if_blocked(item: pytest.Item) -> AbstractContextManager[None]:
    """A driver's fault costs the wait of one check, and not that of each check which rests on it."""
    declared = check_of(item)
    if not (declared and declared.after and record_of(item).context):
        return nullcontext()
    from dra_conformance.kube.waiting import during_long_waits

    return during_long_waits(partial(item.config.stash[WORKER_CONFIG].stop_if_blocked, declared.after))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    declared = check_of(item)
    if not (declared or uses_cluster(item)):
        return (yield)
    record, error = record_of(item), call.excinfo.value if call.excinfo else None
    if call.excinfo and error:
        record.take(error, place=_place(call.excinfo, item.path), in_fixture=call.when == "setup")
        if isinstance(error, Blocked | CannotApply | DecidedEarlier | MetKnownGap):
            call.excinfo = _as_pytest_sees_it(record.judgement)
    record.called |= call.when == "call"
    if call.when == "teardown" and record.judgement.outcome == "passed" and not record.called:
        record.judgement = skipped(SkipKind.OTHER, "pytest only set it up")
    if declared and call.when == "setup":
        _label_for_allure(item, declared)
    if call.excinfo:
        _attach_for_allure(item, record)
    report = yield
    if isinstance(error, HarnessError | DriverDidNotStart):
        report.longrepr = str(error)
    if declared and call.when == "teardown":
        variant = item.name.removeprefix(getattr(item, "originalname", item.name))
        setattr(report, RESULT, _result(declared, variant, record))
    return report


def _as_pytest_sees_it(judgement: Judgement) -> pytest.ExceptionInfo[BaseException]:
    reason = judgement.reason or ""
    try:
        if judgement.outcome == "skipped":
            raise pytest.skip.Exception(f"{judgement.skip_kind}: {reason}", _use_item_location=True)
        if judgement.outcome == "known-gap":
            pytest.xfail(reason)
        pytest.fail(reason, pytrace=False)
    except (pytest.skip.Exception, pytest.fail.Exception):
        return pytest.ExceptionInfo.from_current()


def _place(seen: pytest.ExceptionInfo[BaseException], file: Path) -> str:
    """The line of the check at which it stopped."""
    lines = [entry.lineno + 1 for entry in seen.traceback if entry.path == file]
    return f"\nAt {file.name}:{lines[-1]}: {linecache.getline(str(file), lines[-1]).strip()}" if lines else ""


def _result(declared: Check, variant: str, record: Record) -> dict[str, object]:
    judgement = record.judgement
    return declared.described() | {
        "title": f"{declared.title} {variant}".strip(),
        "outcome": judgement.outcome,
        "reason": judgement.reason and judgement.reason.encode(errors="replace").decode(),
        "skip_kind": judgement.skip_kind,
        "blame": judgement.blame,
        "seconds": record.seconds(),
        "gap": None if judgement.outcome == "error" else judgement.gap or record.gap,
        "leak": record.leak,
        "measurements": record.measurements,
        "notes": [note.encode(errors="replace").decode() for note in record.notes],
        "evidence": judgement.evidence,
        "timeline": record.timeline,
        "bookings": record.bookings,
        # For the controller only.
        "usage_error": record.usage_error,
        "failure_of": record.failure_of if judgement.outcome == "failed" else None,
        "fitting_hint": judgement.hint or hint_for(judgement.cause, record.failure_of or declared.id),
        "blocks": judgement.blocks,
    }


def _label_for_allure(item: pytest.Item, declared: Check) -> None:
    if getattr(item.config.option, "allure_report_dir", None):
        import allure

        allure.dynamic.id(declared.id)
        allure.dynamic.suite(declared.suite)
        allure.dynamic.severity("critical" if declared.level == "must" else "minor")
        if declared.source.startswith("https://"):
            allure.dynamic.link(declared.source)


def _attach_for_allure(item: pytest.Item, record: Record) -> None:
    if record.judgement.evidence and not record.attached and getattr(item.config.option, "allure_report_dir", None):
        import allure

        record.attached = True
        for name, text in record.judgement.evidence.items():
            allure.attach(text, name, allure.attachment_type.TEXT)
