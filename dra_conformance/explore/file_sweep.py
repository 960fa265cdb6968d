"""Disturbs each file operation of NodePrepareResources and of NodeUnprepareResources in turn."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import PurePosixPath

from dra_conformance.driver_features import DriverFeature
from dra_conformance.explore.call_case import (
    LASTING_CALLS,
    CallCase,
    CleanRun,
    Disturbance,
    follow_ups,
    revive_if_exited,
    run_cleanly,
)
from dra_conformance.explore.expected import Expected, held_origins
from dra_conformance.explore.loads import Load, loads
from dra_conformance.explore.sweep import Case, Sweep
from dra_conformance.under_test.subject import Subject
from dra_conformance.under_test.tracer import Tracer
from dra_conformance.under_test.wire import PREPARE, UNPREPARE
from node_agent.file_syscalls import pattern_of
from node_agent.protocol import FileFault, FileOperation

FAIL_ONCE = Disturbance("fail", "Failed", "error")
KEEP_FAILING = Disturbance("keep-failing", f"For {LASTING_CALLS} calls, failed", "lasting error")
KILL = Disturbance("kill", "Killed at", "kill")
STALL = Disturbance("stall", "The caller gave up while it was stalled at", "stall")

# By method.
Steps = dict[str, list[FileOperation]]


def sweep_file_operations(sweep: Sweep, *disturbances: Disturbance) -> None:
    expected = Expected(sweep.subject)
    plain: list[tuple[str, str]] = []
    for load in loads(sweep, expected):
        clean, steps = _record(expected, load)
        kinds = [(step.syscall, step.folder) for method in steps for step in steps[method]]
        if not (load.configs and kinds == plain):
            cases = _cases(sweep, expected, load, clean, steps, disturbances)
            sweep.play(cases, expected.reset, until_share=load.until_share)
        plain = plain or kinds


def sweep_for_piling_files(sweep: Sweep) -> None:
    expected = Expected(sweep.subject)
    load = Load("alone", "", held_origins(expected)[0], 1)
    expected.begin()
    steps = _record(expected, load)[1]
    sweep.play(
        (
            Case(
                f"{method.removeprefix('Node').removesuffix('Resources').lower()},{number}",
                f"Kept failing {describe(step, load)}, step {number} of {len(steps[method])} in {method}",
                partial(_assert_no_pile, sweep, expected, load, method, _injector(expected, steps, step, KEEP_FAILING)),
            )
            for method in steps
            for number, step in enumerate(steps[method], 1)
        ),
        expected.reset,
    )
    expected.end()


def describe(step: FileOperation, load: Load) -> str:
    return f"{step.syscall} of {pattern_of(PurePosixPath(step.path).name.replace(load.origin.namespace, '*'))}"


def drafts_among(operations: list[FileOperation], clean: list[FileOperation]) -> set[str]:
    """The names of the files that a clean run would have renamed, and of those that the fault kept from going."""
    renamed = {pattern_of(step.source) for step in clean if step.source}
    lasting = {pattern_of(step.path) for step in clean} - renamed
    folders = {str(PurePosixPath(path).parent) for path in renamed}
    return {
        PurePosixPath(step.path).name
        for step in operations
        if (step.folder in folders and pattern_of(step.path) not in lasting)
        or (step.disturbed and step.syscall.startswith("unlink"))
    }


@dataclass(frozen=True)
class _FileInjector:
    tracer: Tracer
    fault: FileFault
    clean: list[FileOperation]
    litter: set[str]

    @contextmanager
    def armed(self) -> Iterator[None]:
        with self.tracer.attached(self.fault):
            yield
        self.litter.update(drafts_among(self.tracer.operations(), self.clean))

    def has_fired(self) -> bool:
        return any(operation.disturbed for operation in self.tracer.operations())

    def steps_taken(self) -> int:
        return len(self.tracer.operations())

    def end_stall(self, after_seconds: float) -> None:
        self.tracer.end_stall(after_seconds)


def _injector(expected: Expected, steps: Steps, step: FileOperation, disturbance: Disturbance) -> _FileInjector:
    effect = disturbance.effect
    action = effect if effect in ("kill", "stall") else "fail"
    fault = FileFault(action, step.occurrence, step.syscall, step.folder, lasting=effect == "lasting error")
    return _FileInjector(expected.subject.disruptions.tracer, fault, steps[PREPARE] + steps[UNPREPARE], expected.litter)


def _record(expected: Expected, load: Load) -> tuple[CleanRun, Steps]:
    subject, steps = expected.subject, Steps()

    @contextmanager
    def watch(method: str) -> Iterator[None]:
        with subject.disruptions.tracer.attached():
            yield
        # One that fails in a clean run, such as mkdir of a folder that is there, changes nothing.
        steps[method] = [step for step in subject.disruptions.tracer.operations() if step.succeeded]

    clean = run_cleanly(expected, load, watch)
    if not any(steps.values()):
        _skip_for_want_of_steps(subject)
    return clean, steps


def _skip_for_want_of_steps(subject: Subject) -> None:
    subject.require(
        not subject.has(DriverFeature.CDI_SPEC_PER_CLAIM),
        "the driver's CDI specs are written by another process than the one that serves its socket, or by io_uring",
    )
    subject.offers(False, "the driver changes no file in NodePrepareResources or NodeUnprepareResources")


def _cases(
    sweep: Sweep, expected: Expected, load: Load, clean: CleanRun, steps: Steps, disturbances: tuple[Disturbance, ...]
) -> Iterator[Case]:
    """Each step has its turn before any has a second, in case the time runs out."""
    for disturbance in disturbances:
        for turn in (0, 1):
            for method, operations in steps.items():
                for follow_up in follow_ups(method)[turn : turn + 1]:
                    for number, step in enumerate(operations, 1):
                        injector = _injector(expected, steps, step, disturbance)
                        case = CallCase(sweep, expected, load, clean, method, disturbance, injector, follow_up)
                        yield case.at(number, len(operations), describe(step, load))


def _assert_no_pile(sweep: Sweep, expected: Expected, load: Load, method: str, injector: _FileInjector) -> bool:
    subject, claim = expected.subject, expected.new_claim(load.origin)
    if method == UNPREPARE:
        subject.wire.prepare_with_retries(claim)
    files: list[set[str]] = []
    with injector.armed():
        while len(files) <= LASTING_CALLS and subject.wire.call(method, claim).refuses(claim):
            files.append(subject.state.files())
    revive_if_exited(sweep)
    expected.unprepare(claim)
    if len(files) > LASTING_CALLS and all(len(later) > len(earlier) for earlier, later in pairwise(files)):
        left = sorted((files[-1] - files[0]) & subject.state.files())
        assert not left, f"Each call that fails leaves another file, and unprepare removes none: {'; '.join(left)}"
    return injector.has_fired()
