"""Clean runs, from which the generators learn a driver's steps. Each is made twice, and only what recurs counts."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

from dra_conformance.driver.subject import Subject
from dra_conformance.explore import loads
from dra_conformance.explore.driver_steps import status_of
from dra_conformance.explore.generators.calls import Operation, Trace
from dra_conformance.explore.generators.hardware import sampled
from dra_conformance.explore.injector import TRACED, is_routine
from dra_conformance.explore.player import Player
from dra_conformance.explore.steps import Load, Verb
from dra_conformance.explore.traced_steps import file_steps, hardware_steps, in_words, of_the_pod
from dra_conformance.failures import set_up
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from node_agent.protocol import ApiRequest
from node_agent.protocol.fault import Target
from node_agent.protocol.traced import TracedCall


class Recorder:
    def __init__(self, subject: Subject, player: Player, note: Callable[[str], None]) -> None:
        self._subject, self._player, self._note = subject, player, note
        self._expected, self._injector = player.expected, player.injector
        # Of each call of the last clean runs.
        self._traced: list[list[TracedCall]] = []
        # The first call that was seen to reach real hardware.
        self.call_on_machine: str | None = None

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
            found[:0] = [self.trace(target, load, config) for config in range(configs + 1)]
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

    def trace(self, target: Target, load: Load, config: int, name: str = "a") -> Trace:
        expected, wire = self._expected, self._subject.wire
        origin = expected.origins[name]

        def calls() -> dict[Verb, list[Operation]]:
            expected.use_as_earlier_class(name)
            claim = expected.new_claim(origin, expected.configs(config))
            with self._watching(target) as preparing:
                answer = wire.prepare_with_retries(claim)
            expected.add(claim, answer)
            with self._watching(target) as unpreparing:
                expected.unprepare(claim)
            return {Verb.PREPARE: preparing, Verb.UNPREPARE: unpreparing}

        words = loads.in_words(load, origin) + f", with valid configuration {config}" * bool(config)
        return Trace(load, config, words, self._twice(calls, load), is_share=not origin.is_exclusive)

    def trace_of_pod(self, config: int) -> Trace:
        """The hardware calls of a pod's start stand under prepare, and those of its end under unprepare."""
        subject, expected = self._subject, self._expected

        def life() -> dict[Verb, list[Operation]]:
            expected.use_as_earlier_class()
            subject.disruptions.wait_for_kubelet()
            with self._watching("hardware") as starting:
                subject.pods.wait_until_started(pod := expected.new_pod(config))
            subject.assert_has_device(pod)
            with self._watching("hardware") as ending:
                expected.end_pod(pod)
            return {Verb.PREPARE: of_the_pod(starting), Verb.UNPREPARE: of_the_pod(ending)}

        return Trace(Load.ALONE, config, "", self._twice(life, Load.ALONE))

    def _twice(self, run: Callable[[], dict[Verb, list[Operation]]], load: Load) -> dict[Verb, list[Operation]]:
        self._traced = []
        with set_up():
            first = run()
            with self._subject.state.following(*self._traced) if self._traced else nullcontext(False) as must_repeat:
                second = run() if must_repeat or any(first.values()) else first
            if self._traced:
                self._expected.look_again()
        steps = {
            verb: [one for one in _in_both(first[verb], second[verb]) if not is_routine(one.name)] for verb in first
        }
        return {
            verb: sampled([one for one in found if not self._is_polling(one)], load) for verb, found in steps.items()
        }

    def _is_polling(self, step: Operation) -> bool:
        """A read is kept: a call may read what a poll does."""
        return step.changes and step.may_miss and step.digest in self._subject.tracer.polling()

    @contextmanager
    def _watching(self, target: Target) -> Iterator[list[Operation]]:
        """The list is filled as the block ends."""
        subject, seen = self._subject, list[Operation]()
        if target in TRACED:
            with subject.tracer.attached(for_hardware=target == "hardware"):
                yield seen
            self._traced.append(calls := subject.tracer.operations())
            of_files, namespace = [one for one in calls if one.target == "file"], subject.claims.namespace
            self._injector.clean_operations += [one for one in of_files if one.succeeded]
            real = (in_words(one, namespace) for one in calls if one.reaches_machine and one.succeeded)
            self.call_on_machine = self.call_on_machine or next(real, None)
            seen += file_steps(of_files, namespace) if target == "file" else hardware_steps(calls, namespace)
        else:
            with subject.api_proxy.watching():
                yield seen
                seen += map(_of_request, subject.api_proxy.requests())


def _of_request(request: ApiRequest) -> Operation:
    return Operation("api", request.name, request.occurrence, request.name, request.name.replace(" ", "-"))


def _recurring(record: Callable[[], list[Operation]]) -> list[Operation]:
    with set_up():
        return _in_both(record(), record())


def _in_both(first: list[Operation], second: list[Operation]) -> list[Operation]:
    digests = {(one.name, one.occurrence): one.digest for one in first}
    recurring = ((one, digests.get((one.name, one.occurrence))) for one in second)
    return [one._replace(digest=digest * (digest == one.digest)) for one, digest in recurring if digest is not None]
