"""Clean runs, from which the generators learn a driver's steps. Each is made twice, and only what recurs counts."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath

from dra_conformance.explore import loads
from dra_conformance.explore.driver_steps import status_of
from dra_conformance.explore.generators.calls import Operation, Trace
from dra_conformance.explore.injector import is_routine
from dra_conformance.explore.steps import Load, Verb
from dra_conformance.explore.sweep import Sweep
from dra_conformance.failures import set_up
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from node_agent.faults.file_syscalls import pattern_of
from node_agent.protocol import ApiRequest, FileOperation
from node_agent.protocol.fault import Target


def traces(sweep: Sweep, target: Target, wanted: Sequence[Load], *, with_configs: bool = True) -> list[Trace]:
    """Of each load, and of each valid configuration on the last. The first load stays set up."""
    found: list[Trace] = []
    for load in reversed(wanted):
        try:
            sweep.player.use(load)
        except loads.NotServed:
            sweep.note("The driver serves no claim for all of its devices, so that was not swept.")
            continue
        configs = len(sweep.subject.profile.configs.valid) if with_configs and load == wanted[-1] else 0
        found[:0] = [_trace(sweep, target, load, config) for config in range(configs + 1)]
    return found


def requests_at_start(sweep: Sweep) -> list[Operation]:
    subject = sweep.subject

    def start() -> list[Operation]:
        with _watching(sweep, "api") as requests:
            subject.disruptions.restart_without_slices()
            sweep.player.expected.slices = subject.inventory.wait_until_quiet()
        return requests

    return _recurring(start)


def requests_as_pod_starts(sweep: Sweep) -> list[Operation]:
    subject = sweep.subject

    def run_pod() -> list[Operation]:
        with _watching(sweep, "api") as requests:
            pod = subject.running_pod()
            wait_for("the driver to write status.devices", partial(status_of, subject, pod))
            time.sleep(Deadline.SETTLE.seconds / 2)
            sweep.player.expected.status = status_of(subject, pod)
        subject.release(pod)
        return [one for one in requests if "resourceclaims" in one.name and not is_routine(one.name)]

    subject.disruptions.wait_for_kubelet()
    return _recurring(run_pod)


def file_steps(operations: Sequence[FileOperation], namespace: str) -> list[Operation]:
    """One that fails in a clean run, such as mkdir of a folder that is there, changes nothing."""
    renamed = {one.source: one.path for one in operations if one.source}

    def name_of(path: str) -> str:
        return pattern_of(PurePosixPath(path).name.replace(namespace, "*"))

    return [
        Operation("file", one.name, one.occurrence, f"{one.syscall} of {name_of(one.path)}", name_of(becomes))
        for one in operations
        if one.succeeded and (becomes := renamed.get(one.path, one.path))
    ]


def _trace(sweep: Sweep, target: Target, load: Load, config: int) -> Trace:
    expected, wire = sweep.player.expected, sweep.subject.wire
    origin = expected.origins["a"]

    def calls() -> dict[Verb, list[Operation]]:
        claim = expected.new_claim(origin, expected.configs(config))
        with _watching(sweep, target) as preparing:
            answer = wire.prepare_with_retries(claim)
        expected.add(claim, answer)
        with _watching(sweep, target) as unpreparing:
            expected.unprepare(claim)
        return {Verb.PREPARE: preparing, Verb.UNPREPARE: unpreparing}

    with set_up():
        first, second = calls(), calls()
    operations = {
        verb: [one for one in _in_both(first[verb], second[verb]) if not is_routine(one.name)] for verb in first
    }
    words = loads.in_words(load, origin) + f", with valid configuration {config}" * bool(config)
    return Trace(load, config, words, operations, is_share=not origin.is_exclusive)


@contextmanager
def _watching(sweep: Sweep, target: Target) -> Iterator[list[Operation]]:
    """The list is filled as the block ends."""
    disruptions, seen = sweep.subject.disruptions, list[Operation]()
    if target == "file":
        with disruptions.tracer.attached():
            yield seen
        operations = disruptions.tracer.operations()
        sweep.player.injector.clean_operations += [one for one in operations if one.succeeded]
        seen += file_steps(operations, sweep.subject.claims.namespace)
    else:
        with disruptions.api_proxy.watching():
            yield seen
            seen += map(_of_request, disruptions.api_proxy.requests())


def _of_request(request: ApiRequest) -> Operation:
    return Operation("api", request.name, request.occurrence, request.name, request.name.replace(" ", "-"))


def _recurring(record: Callable[[], list[Operation]]) -> list[Operation]:
    with set_up():
        return _in_both(record(), record())


def _in_both(first: list[Operation], second: list[Operation]) -> list[Operation]:
    earlier = {(one.name, one.occurrence) for one in first}
    return [one for one in second if (one.name, one.occurrence) in earlier]
