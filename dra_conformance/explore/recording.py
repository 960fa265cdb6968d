"""Clean runs, from which the generators learn a driver's steps. Each is made twice, and only what recurs counts."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath

from dra_conformance.driver.subject import Subject
from dra_conformance.explore import loads
from dra_conformance.explore.driver_steps import status_of
from dra_conformance.explore.generators.calls import Operation, Trace
from dra_conformance.explore.injector import is_routine
from dra_conformance.explore.player import Player
from dra_conformance.explore.steps import Load, Verb
from dra_conformance.failures import set_up
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from node_agent.faults.file_syscalls import pattern_of
from node_agent.protocol import ApiRequest, FileOperation
from node_agent.protocol.fault import Target


class Recorder:
    def __init__(self, subject: Subject, player: Player, note: Callable[[str], None]) -> None:
        self._subject, self._player, self._note = subject, player, note
        self._expected, self._injector = player.expected, player.injector

    def traces(self, target: Target, wanted: Sequence[Load], *, with_configs: bool = True) -> list[Trace]:
        """Of each load, and of each valid configuration on the last. The first load stays set up."""
        found: list[Trace] = []
        for load in reversed(wanted):
            try:
                self._player.use(load)
            except loads.NotServed:
                self._note("The driver serves no claim for all of its devices, so that was not swept.")
                continue
            configs = len(self._subject.configuration.valid) if with_configs and load == wanted[-1] else 0
            found[:0] = [self._trace(target, load, config) for config in range(configs + 1)]
        return found

    def requests_at_start(self) -> list[Operation]:
        subject = self._subject

        def start() -> list[Operation]:
            with self._watching("api") as requests:
                subject.disruptions.restart_without_slices()
                self._expected.slices = subject.inventory.wait_until_quiet()
            return requests

        return _recurring(start)

    def requests_as_pod_starts(self) -> list[Operation]:
        subject = self._subject

        def run_pod() -> list[Operation]:
            with self._watching("api") as requests:
                pod = subject.running_pod()
                wait_for("the driver to write status.devices", partial(status_of, subject, pod))
                time.sleep(Deadline.SETTLE.seconds / 2)
                self._expected.status = status_of(subject, pod)
            subject.release(pod)
            return [one for one in requests if "resourceclaims" in one.name and not is_routine(one.name)]

        subject.disruptions.wait_for_kubelet()
        return _recurring(run_pod)

    def _trace(self, target: Target, load: Load, config: int) -> Trace:
        expected, wire = self._expected, self._subject.wire
        origin = expected.origins["a"]

        def calls() -> dict[Verb, list[Operation]]:
            claim = expected.new_claim(origin, expected.configs(config))
            with self._watching(target) as preparing:
                answer = wire.prepare_with_retries(claim)
            expected.add(claim, answer)
            with self._watching(target) as unpreparing:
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
    def _watching(self, target: Target) -> Iterator[list[Operation]]:
        """The list is filled as the block ends."""
        subject, seen = self._subject, list[Operation]()
        if target == "file":
            with subject.tracer.attached():
                yield seen
            operations = subject.tracer.operations()
            self._injector.clean_operations += [one for one in operations if one.succeeded]
            seen += file_steps(operations, subject.claims.namespace)
        else:
            with subject.api_proxy.watching():
                yield seen
                seen += map(_of_request, subject.api_proxy.requests())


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


def _of_request(request: ApiRequest) -> Operation:
    return Operation("api", request.name, request.occurrence, request.name, request.name.replace(" ", "-"))


def _recurring(record: Callable[[], list[Operation]]) -> list[Operation]:
    with set_up():
        return _in_both(record(), record())


def _in_both(first: list[Operation], second: list[Operation]) -> list[Operation]:
    earlier = {(one.name, one.occurrence) for one in first}
    return [one for one in second if (one.name, one.occurrence) in earlier]
