"""Runs a check again on each further kind of device. Kinds are known only after discovery, so they are no variants."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING

import pytest
from msgspec.structs import replace

from dra_conformance.catalogue.checks import Check
from dra_conformance.catalogue.coverage import Input
from dra_conformance.failures import as_failure
from dra_conformance.plugin.clean_up import clean_up
from dra_conformance.plugin.observing import own_words
from dra_conformance.plugin.outcomes import check_of
from dra_conformance.plugin.record import Record, record_of
from dra_conformance.plugin.worker_config import WORKER_CONFIG
from dra_conformance.skips import COSTS_NOTHING, CannotApply, SkipKind
from dra_conformance.verdict.observation import Symptom

if TYPE_CHECKING:
    from dra_conformance.driver.discovered import DeviceKind
    from dra_conformance.explore.sweeps import Sweeps
    from dra_conformance.plugin.context import CheckContext


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    declared, record = check_of(pyfuncitem), record_of(pyfuncitem)
    if not (declared and declared.each_kind and record.context and record.context.subject):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    case = pyfuncitem.config.stash[WORKER_CONFIG].options.case
    _OnEachKind(declared, record, record.context, pyfuncitem.obj, arguments).run(case)
    return True


class _OnEachKind:
    def __init__(
        self,
        declared: Check,
        record: Record,
        context: CheckContext,
        function: Callable[..., object],
        arguments: dict[str, object],
    ) -> None:
        self._declared, self._record, self._context = declared, record, context
        self._function, self._arguments = function, arguments
        self._tally = context.coverage.of(Input.KINDS, [kind.name for kind in context.kinds])
        # Broken SHOULDs, a sweep's findings and skips do not keep the next kind from being judged.
        self._symptoms: list[Symptom] = []
        self._advice: AssertionError | None = None
        self._skips: list[CannotApply] = []
        self._has_run = False
        self._own_class: str | None = None

    def run(self, only_case: str | None) -> None:
        __tracebackhide__ = True
        kinds = self._context.kinds
        if only_case is not None:
            self._call(next((kind for kind in kinds if only_case.startswith(f"{kind.id},")), None))
        else:
            self._call(None)
            done, has_run = self._kind_just_used(), self._has_run
            for kind in kinds:
                if kind is done:
                    if has_run:
                        self._tally.tested(kind.name)
                elif kind.left_out:
                    self._leave_out(kind, kind.left_out)
                elif not self._call(kind):
                    break
        self._conclude()

    def _conclude(self) -> None:
        """A broken SHOULD must not hide that a MUST was kept from being judged."""
        from dra_conformance.explore.findings import CasesFailed

        __tracebackhide__ = True
        record = self._record
        skip = next((one for one in self._skips if one.kind not in COSTS_NOTHING), None)
        if self._symptoms:
            if skip and record.cases:
                record.note(f"Not swept {skip.reason}")
                record.cases = replace(record.cases, required=(*record.cases.required, "further-kinds"))
            raise CasesFailed(self._symptoms)
        if self._advice and not skip:
            raise self._advice
        if self._advice:
            record.note(f"A SHOULD is broken too. {own_words(self._advice)}")
        if skip or (self._skips and not self._has_run):
            raise skip or self._skips[0]

    def _kind_just_used(self) -> DeviceKind | None:
        """The profile's claims take any device of its class. If all were of one kind, that one needs no turn."""
        subject, context = self._context.subject, self._context
        assert subject is not None
        own = [kind for kind in context.kinds if kind.device_class == subject.profile.device_class]
        if len(own) == 1:
            return own[0]
        # A sweep's required cases must not depend on what the scheduler chose.
        if self._declared.is_sweep or not self._has_run:
            return None
        listings = subject.devices.used()
        return next((kind for kind in own if listings and all(map(kind.discovered.is_own, listings))), None)

    def _leave_out(self, kind: DeviceKind, why: str) -> None:
        self._tally.not_tested(kind.name, why)
        coverage = self._context.coverage
        for device in kind.devices if Input.DEVICES in coverage.reasons() else ():
            coverage.of(Input.DEVICES).not_tested(device, why)
        if kind.skip:
            self._skips.append(CannotApply(kind.skip, f"on {kind.name}: {why}"))

    def _call(self, kind: DeviceKind | None) -> bool:
        """None stands for the profile as it is. Returns whether the node can serve a further kind."""
        from dra_conformance.explore.findings import CasesFailed

        __tracebackhide__ = True
        context = self._context
        try:
            assert context.subject is not None
            if refusal := (kind or context.subject).discovered.refusal_of(self._declared):
                raise refusal
            if kind and not self._turn_to(kind):
                return False
            self._function(**self._arguments)
            context.subject.conclude()
        except CannotApply as skip:
            if context.subject:
                context.subject.delivery.unverifiable = None
            if kind:
                self._tally.not_tested(kind.name, skip.reason)
            skip.reason = f"on {kind.name}: {skip.reason}" if kind else skip.reason
            self._skips.append(skip)
            return True
        except CasesFailed as failed:
            self._symptoms += [
                replace(one, done=f"On {kind.name}: {one.done}") if kind else one for one in failed.symptoms
            ]
        except AssertionError as error:
            failure = as_failure(error)
            if kind and self._symptoms:
                self._symptoms.append(
                    Symptom.of(failure, seen=own_words(failure), done=f"On {kind.name}", target=kind.id)
                )
                return False
            if kind:
                # The checks that rest on this one can still be judged, on the other kinds.
                failure.args, failure.target, failure.blocks = (f"On {kind.name}: {failure}",), kind.id, False
                self._tally.tested(kind.name)
            if not failure.is_recommendation:
                raise failure from None
            self._advice = self._advice or failure
        self._has_run = True
        if kind:
            self._tally.tested(kind.name)
        return True

    def _turn_to(self, kind: DeviceKind) -> bool:
        context, sweeps = self._context, self._sweeps()
        is_spoilt = context.subject and context.subject.disruptions.spoilt
        if is_spoilt or (sweeps and not sweeps.recover()) or not clean_up(context, self._record):
            self._skips.append(
                CannotApply(SkipKind.UNVERIFIABLE, f"on {kind.name}: the kind before left the node unfit")
            )
            return False
        kind.discovered.also_in_class = self._own_class_with(kind)
        subject = context.turn_to(kind)
        if "subject" in self._arguments:
            self._arguments["subject"] = subject
        if sweeps:
            sweeps.turn_to(subject, f"{kind.id},")
        return True

    def _own_class_with(self, kind: DeviceKind) -> str | None:
        """The profile's class, if the kind's devices are in it too."""
        assert self._context.subject is not None
        own = self._own_class = self._own_class or self._context.subject.profile.device_class
        devices = {name for one in self._context.kinds if one.device_class == own for name in one.devices}
        return own if kind.device_class != own and kind.devices and devices >= set(kind.devices) else None

    def _sweeps(self) -> Sweeps | None:
        from dra_conformance.explore.sweeps import Sweeps

        return next((one for one in self._arguments.values() if isinstance(one, Sweeps)), None)
