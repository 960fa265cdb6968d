"""The sweeps' faults as steps of a chaos sequence. One that cannot be injected here does nothing."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import PurePosixPath

from dra_conformance.explore.steps import API_FAULTS, CUT_WATCHES, FILE_FAULTS
from dra_conformance.kube.waiting import Deadline, WaitTimeout, wait_for
from dra_conformance.skips import CannotApply
from dra_conformance.under_test.subject import Subject
from node_agent.protocol import ApiFault, FileFault


class InjectedFaults:
    def __init__(self, subject: Subject, counts: Counter[str], before_restart: Callable[[], None]) -> None:
        self._subject, self._counts, self._before_restart = subject, counts, before_restart
        self._tracer, self._proxy = subject.disruptions.tracer, subject.disruptions.api_proxy
        self._file_fault: FileFault | None = None
        self._api_fault = ExitStack()

    def prepare_for(self, steps: Sequence[str]) -> None:
        if {*API_FAULTS, CUT_WATCHES} & set(steps):
            with suppress(CannotApply):
                self._proxy.open()
                self._subject.disruptions.wait_for_kubelet()

    def take(self, verb: str, number: str) -> None:
        if verb in FILE_FAULTS:
            self._file_fault = FileFault(FILE_FAULTS[verb], int(number))
        elif self._proxy.is_open and verb == CUT_WATCHES:
            self._counts["watches cut"] += self._proxy.cut_watches()
        elif self._proxy.is_open:
            self.lift()
            fault = ApiFault(API_FAULTS[verb], 1, "get resourceclaims", seconds=Deadline.SETTLE.seconds)
            self._api_fault.enter_context(self._proxy.watching(fault))
            self._api_fault.callback(lambda: self._counts.update({"API requests disturbed": self._proxy.has_fired()}))

    def lift(self) -> None:
        self._api_fault.close()

    @contextmanager
    def on_next_call(self, is_over: Callable[[], bool]) -> Iterator[None]:
        """The block starts or deletes a pod. A file fault is waited for, since it may kill the driver.

        `is_over` says that the pod will cause no further call.
        """
        fault, self._file_fault = self._file_fault, None
        with ExitStack() as tracing:
            try:
                if fault:
                    tracing.enter_context(self._tracer.attached(fault))
            except CannotApply:
                fault = None
            yield
            if fault is None:
                return
            with suppress(WaitTimeout):
                wait_for(
                    "the file fault to fire",
                    lambda: self._disturbed_files() or is_over(),
                    deadline=Deadline.DRIVER_REACTION,
                )
                time.sleep(Deadline.SETTLE.seconds / 2 if fault.action == "stall" else 0)
        self._recover_from(fault)

    def _recover_from(self, fault: FileFault) -> None:
        state, installation = self._subject.state, self._subject.installation
        if not (files := self._disturbed_files()):
            return
        self._counts["file operations disturbed"] += 1
        state.litter = (state.litter or set()) | files
        if fault.action == "kill" or not (installation.is_running() or installation.has_crashed()):
            self._before_restart()
            installation.come_back()

    def _disturbed_files(self) -> set[str]:
        return {PurePosixPath(one.source or one.path).name for one in self._tracer.operations() if one.disturbed}
