"""The clean runs of a controller: its start, and a claim's life. Each is made twice, and only what recurs counts."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dra_conformance.driver.launch.driver_controller import DriverController
from dra_conformance.driver.oracles.controller_writes import ControllerWrites, counted, pools_created
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.controller_steps import CleanLife, ControllerSteps, for_several_nodes
from dra_conformance.explore.driver_steps import status_of
from dra_conformance.explore.generators.controller import Requests, is_read, worth_a_fault
from dra_conformance.waiting.deadlines import Deadline
from node_agent.protocol import ApiWrite


@dataclass
class _Phase:
    names: set[str] = field(default_factory=set)
    writes: list[ApiWrite] = field(default_factory=list)
    # Those that are new at its end.
    marks: Counter[str] = field(default_factory=Counter)


class ControllerRecorder:
    def __init__(self, subject: Subject, steps: ControllerSteps, launched: DriverController) -> None:
        self._subject, self._proxy, self._steps, self._faults = subject, subject.api_proxy, steps, steps.faults
        self._launched, self._is_slow = launched, False
        self._slice_readers: set[str] = set()
        self._clean = steps.clean_lives[launched.name] = CleanLife(launched)

    def record(self) -> Requests | None:
        """None if it is no controller after all."""
        if not self._is_controller():
            self._hand_back()
            return None
        self._find_its_pools()
        self._faults.last_words = None
        clean, first, second = self._clean, self._run(), self._run()
        exits = self._faults.last_words
        self._subject.require(exits is None, f"{self._launched.name} exits with no fault. {exits}")
        made = [
            worth_a_fault(one.names, one.writes, self._written.managers)
            & worth_a_fault(other.names, other.writes, self._written.managers)
            for one, other in zip(first, second, strict=True)
        ]
        clean.reads_at_start &= made[0].keys()
        # The first run may find marks that are older than the proxy, or make what all later claims share.
        clean.of_each_start = set(first[0].marks & second[0].marks)
        clean.most_in_use, clean.left = (_without(phase.marks, clean.of_each_start) for phase in second[1:])
        clean.least_in_use = first[1].marks & clean.most_in_use
        clean.slices, clean.is_slow = self._subject.slices(), self._is_slow
        # An informer that was slow to start belongs to the start.
        late = {name for name in made[0] if name.startswith(("watch ", "get /"))}
        return Requests(made[0], _without(made[1], late), _without(made[2], late))

    @property
    def has_written(self) -> bool:
        """Of a controller, after `record`."""
        return bool(self._written.catch_up())

    @property
    def _written(self) -> ControllerWrites:
        return self._faults.controller.written

    def _is_controller(self) -> bool:
        """One that reads nothing from the API server as it starts cannot learn of a claim."""
        launched, steps = self._launched, self._steps
        steps.reset(launched.name)
        self._faults.start()
        self._faults.wait_at_most(
            "its first request",
            self._proxy.requests,
            Deadline.DRIVER_REACTION if launched.serves_webhook else Deadline.CONTROLLER,
        )
        if any(request.name == "get leases" for request in self._proxy.requests()):
            self._faults.wait_at_most(
                "the controller to lead",
                lambda: any(write.name.endswith(" leases") for write in self._written.catch_up()),
                Deadline.REPUBLISH,
            )
        self._faults.wait_until_quiet()
        requests = self._proxy.requests()
        self._clean.reads_at_start = {one.name for one in requests if is_read(one.name)}
        self._slice_readers = {one.program for one in requests if one.name.endswith(" resourceslices")}
        self._faults.sit_out(())
        steps.finish()
        return bool(requests) and not launched.is_kubelet_plugin()

    def _hand_back(self) -> None:
        """The plugin may need it, as it does a vendor's daemon."""
        self._subject.disruptions.proxy_controller(None)
        time.sleep(Deadline.SETTLE.seconds)
        ending = self._launched.ending()
        self._subject.require(ending is None, f"{self._launched.name} {ending} after a restart")

    def _find_its_pools(self) -> None:
        """Its ResourceSlices are older than the proxy, and the plugin may be the same program.

        So those that bear its name are deleted once, to see who creates them.
        """
        subject, before = self._subject, for_several_nodes(self._subject.slices())
        doubtful = [
            found
            for found in before
            if self._slice_readers & {one["manager"] for one in found["metadata"].get("managedFields", [])}
        ]

        def are_back() -> bool:
            return len(for_several_nodes(subject.slices())) >= len(before)

        if doubtful:
            self._steps.reset(self._launched.name)
            subject.inventory.delete(*doubtful)
            self._steps.start()
            self._faults.wait_at_most("the ResourceSlices to return", are_back, Deadline.REPUBLISH)
            self._steps.finish()
            # A plugin that has not published again does so at its restart.
            subject.disruptions.spoilt |= not are_back()
            subject.require(are_back(), "the ResourceSlices without a nodeName did not return after their deletion")
        self._clean.pools = pools_created(subject.slices(), self._written.catch_up())

    def _run(self) -> tuple[_Phase, _Phase, _Phase]:
        subject, steps, clean = self._subject, self._steps, self._clean
        steps.reset(self._launched.name)
        steps.wipe()
        with self._phase() as at_start:
            steps.start()
        subject.published()
        with self._phase() as as_pod_starts:
            began = time.monotonic()
            steps.create()
            steps.await_running()
            self._is_slow |= time.monotonic() - began > Deadline.DRIVER_REACTION.seconds
            subject.assert_has_device(steps.pod)
        clean.status = status_of(subject, steps.pod)
        with self._phase() as as_pod_goes:
            steps.delete()
            steps.await_deleted()
            self._faults.wait_at_most("its clean-up", lambda: not counted(steps.new_marks()) - at_start.marks)
        steps.finish()
        return at_start, as_pod_starts, as_pod_goes

    @contextmanager
    def _phase(self) -> Iterator[_Phase]:
        """It is filled as the block ends."""
        phase, earlier = _Phase(), len(self._written.catch_up())
        with self._proxy.watching():
            yield phase
            self._faults.wait_until_quiet()
            phase.names = {request.name for request in self._proxy.requests()}
        phase.writes, phase.marks = self._written.catch_up()[earlier:], counted(self._steps.new_marks())


def _without(counts: Counter[str], names: set[str]) -> Counter[str]:
    return Counter({name: count for name, count in counts.items() if name not in names})
