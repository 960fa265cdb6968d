"""Hands what pytest saw of a check to `observing`, and the observation to the controller."""

import linecache
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import msgspec
import pytest

from dra_conformance.catalogue.checks import Check, declared_on
from dra_conformance.errors import Blocked, DriverDidNotStart, HarnessError, MetKnownGap
from dra_conformance.plugin.record import DecidedEarlier, Record, record_of
from dra_conformance.plugin.worker_config import WORKER_CONFIG
from dra_conformance.redaction import each_text, redact
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.verdict.control import explained
from dra_conformance.verdict.dependencies import blocked_reason
from dra_conformance.verdict.observation import Ending, Skip

# The attribute of the teardown report that carries the observation to the controller.
OBSERVATION = "dra_observation"
# How pytest's id of a part of a sweep starts.
PART = "part-"


def check_of(item: pytest.Item) -> Check | None:
    return declared_on(getattr(item, "function", None))


def uses_cluster(item: pytest.Item) -> bool:
    return "dra_context" in getattr(item, "fixturenames", ())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    with _stopping_if_blocked(item):
        yield
    if (context := record_of(item).context) and context.subject:
        context.subject.conclude()
    declared = check_of(item)
    if declared and declared.wants and not record_of(item).reached_gap_block:
        raise HarnessError(f"{declared.id} wants {declared.wants} closed, and has no `with gap:` block.")


def _stopping_if_blocked(item: pytest.Item) -> AbstractContextManager[None]:
    """A driver's fault costs the wait of one check, and not that of each check which rests on it."""
    declared = check_of(item)
    if not (declared and declared.after and record_of(item).context):
        return nullcontext()
    from dra_conformance.waiting.waits import during_long_waits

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
        if isinstance(error, Blocked | CannotApply | DecidedEarlier | MetKnownGap) or _is_upstreams(record.ending):
            call.excinfo = _as_pytest_sees_it(explained(record.ending))
    record.called |= call.when == "call"
    if call.when == "teardown" and record.ending == Ending() and not record.called:
        record.ending = Ending(skip=Skip(SkipKind.OTHER, "pytest only set it up"))
    if declared and call.when == "setup":
        _label_for_allure(item, declared)
    if call.excinfo:
        _attach_for_allure(item, record)
    report = yield
    if isinstance(error, HarnessError | DriverDidNotStart):
        report.longrepr = str(error)
    if declared and call.when == "teardown":
        _, parts = item.callspec.params.get("dra_part", (0, 1)) if hasattr(item, "callspec") else (0, 1)
        variant = "" if parts > 1 else item.name.removeprefix(getattr(item, "originalname", item.name))
        observation = each_text(msgspec.to_builtins(record.observation(declared, variant, parts)), _encodable)
        setattr(report, OBSERVATION, {"observation": observation, "usage_error": record.usage_error})
    return report


def _is_upstreams(ending: Ending) -> bool:
    return bool(ending.symptoms) and all(symptom.upstream for symptom in ending.symptoms)


def _as_pytest_sees_it(ending: Ending) -> pytest.ExceptionInfo[BaseException]:
    """pytest's own report is not final: only the controller has all observations."""
    seen = "\n".join(symptom.seen for symptom in ending.symptoms)
    try:
        if skip := ending.skip:
            reason = blocked_reason(skip.blocked_by) if skip.blocked_by else skip.reason
            raise pytest.skip.Exception(f"{skip.kind}: {reason}", _use_item_location=True)
        if ending.behind_gap or _is_upstreams(ending):
            pytest.xfail(ending.behind_gap or seen)
        pytest.fail(ending.error.text if ending.error else seen, pytrace=False)
    except (pytest.skip.Exception, pytest.fail.Exception):
        return pytest.ExceptionInfo.from_current()


def _place(seen: pytest.ExceptionInfo[BaseException], file: Path) -> str:
    """The line of the check at which it stopped."""
    lines = [entry.lineno + 1 for entry in seen.traceback if entry.path == file]
    return f"\nAt {file.name}:{lines[-1]}: {linecache.getline(str(file), lines[-1]).strip()}" if lines else ""


def _encodable(text: str) -> str:
    """A driver's text may hold surrogates, which xdist cannot carry."""
    return text.encode(errors="replace").decode()


def _label_for_allure(item: pytest.Item, declared: Check) -> None:
    if getattr(item.config.option, "allure_report_dir", None):
        import allure

        allure.dynamic.id(declared.id)
        allure.dynamic.suite(declared.suite)
        allure.dynamic.severity("critical" if declared.level == "must" else "minor")
        if declared.source.startswith("https://"):
            allure.dynamic.link(declared.source)


def _attach_for_allure(item: pytest.Item, record: Record) -> None:
    if record.ending.evidence and not record.attached and getattr(item.config.option, "allure_report_dir", None):
        import allure

        record.attached = True
        for name, text in record.ending.evidence.items():
            allure.attach(redact(text), name, allure.attachment_type.TEXT)
