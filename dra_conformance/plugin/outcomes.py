"""Turns what pytest saw of a check into its outcome, in the process that ran it."""

import linecache
from collections.abc import Generator
from pathlib import Path

import pytest

from dra_conformance.checks import Check, declared_on
from dra_conformance.errors import DriverDidNotStart, HarnessError, UsageError
from dra_conformance.plugin.record import Record, record_of
from dra_conformance.skips import CannotApply, SkipKind

# The attribute of the teardown report that carries the result to the controller.
RESULT = "dra_result"


def check_of(item: pytest.Item) -> Check | None:
    return declared_on(getattr(item, "function", None))


def uses_cluster(item: pytest.Item) -> bool:
    return "dra_scene" in getattr(item, "fixturenames", ())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield
    if (scene := record_of(item).scene) and scene.subject:
        scene.subject.assert_survived()
    declared = check_of(item)
    if declared and declared.wants and record_of(item).gap is None:
        raise HarnessError(f"{declared.id} wants {declared.wants} closed, and has no `with gap:` block.")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    declared = check_of(item)
    if not (declared or uses_cluster(item)):
        return (yield)
    record, error = record_of(item), call.excinfo.value if call.excinfo else None
    if isinstance(error, CannotApply):
        call.excinfo = _as_skip(error)
    # A check that has gone wrong keeps its first reason. What clean-up then meets follows from it.
    if call.excinfo and record.outcome not in ("failed", "error"):
        _judge(record, call.when, error, call.excinfo, item.path)
    record.called |= call.when == "call"
    if call.when == "teardown" and record.outcome == "passed" and not record.called:
        record.outcome, record.skip_kind, record.reason = "skipped", SkipKind.OTHER.value, "pytest only set it up"
    if declared and call.when == "setup":
        _label_for_allure(item, declared)
    if call.excinfo:
        _attach_for_allure(item, record)
    report = yield
    if isinstance(error, HarnessError | DriverDidNotStart):
        report.longrepr = str(error)
    if declared and call.when == "teardown":
        variant = item.name.removeprefix(getattr(item, "originalname", item.name))
        setattr(report, RESULT, _result(declared, variant, record) | {"blame": _blame(item, record)})
    return report


def _as_skip(error: CannotApply) -> pytest.ExceptionInfo[BaseException]:
    try:
        raise pytest.skip.Exception(str(error), _use_item_location=True)
    except pytest.skip.Exception:
        return pytest.ExceptionInfo.from_current()


def _judge(
    record: Record, when: str, error: BaseException | None, seen: pytest.ExceptionInfo[BaseException], file: Path
) -> None:
    if isinstance(error, CannotApply):
        record.outcome, record.skip_kind, record.reason = "skipped", error.kind.value, error.reason
        return
    if isinstance(error, pytest.xfail.Exception) and record.gap:
        record.outcome, record.reason = "known-gap", error.msg
    elif isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
        record.outcome, record.skip_kind, record.reason = "skipped", SkipKind.OTHER.value, error.msg
        return
    elif isinstance(error, DriverDidNotStart) and when == "setup":
        record.outcome, record.reason, record.driver_did_not_start = "failed", str(error), True
    elif isinstance(error, AssertionError | pytest.fail.Exception) and when != "setup":
        record.outcome, record.reason = "failed", f"{error}{_place(seen, file)}"
    else:
        text = str(error) if isinstance(error, HarnessError) else f"{seen.exconly()}{_place(seen, file)}"
        record.outcome, record.reason = "error", text
        record.usage_error = text if isinstance(error, UsageError) else None
    if record.scene:
        from dra_conformance.plugin import evidence

        if breakage := record.scene.breakage():
            record.outcome, record.reason, record.gap = "error", breakage, None
        elif record.outcome == "failed" and (death := record.scene.death_of_subject()) not in str(record.reason):
            record.reason = f"{record.reason}\n{death}"
        if record.outcome != "known-gap":
            record.evidence = evidence.gather(record.scene, whole_logs=record.outcome == "error")


def _place(seen: pytest.ExceptionInfo[BaseException], file: Path) -> str:
    """The line of the check at which it stopped."""
    lines = [entry.lineno + 1 for entry in seen.traceback if entry.path == file]
    return f"\nAt {file.name}:{lines[-1]}: {linecache.getline(str(file), lines[-1]).strip()}" if lines else ""


def _result(declared: Check, variant: str, record: Record) -> dict[str, object]:
    return declared.described() | {
        "title": f"{declared.title} {variant}".strip(),
        "outcome": record.outcome,
        "reason": record.reason and record.reason.encode(errors="replace").decode(),
        "skip_kind": record.skip_kind,
        "seconds": record.seconds(),
        "gap": record.gap,
        "leak": record.leak,
        "usage_error": record.usage_error,
        "driver_did_not_start": record.driver_did_not_start and record.outcome == "failed",
        "measurements": record.measurements,
        "evidence": record.evidence,
        "timeline": record.timeline,
        "bookings": record.bookings,
    }


def _blame(item: pytest.Item, record: Record) -> str | None:
    if record.outcome == "failed" and "subject" in getattr(item, "fixturenames", ()):
        return "driver"
    return {"failed": "kubernetes", "known-gap": "kubernetes", "error": "environment"}.get(record.outcome)


def _label_for_allure(item: pytest.Item, declared: Check) -> None:
    if getattr(item.config.option, "allure_report_dir", None):
        import allure

        allure.dynamic.id(declared.id)
        allure.dynamic.suite(declared.suite)
        allure.dynamic.severity("critical" if declared.level == "must" else "minor")
        if declared.source.startswith("https://"):
            allure.dynamic.link(declared.source)


def _attach_for_allure(item: pytest.Item, record: Record) -> None:
    if record.evidence and not record.attached and getattr(item.config.option, "allure_report_dir", None):
        import allure

        record.attached = True
        for name, text in record.evidence.items():
            allure.attach(text, name, allure.attachment_type.TEXT)
