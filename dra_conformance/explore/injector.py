"""Has the tracer, the API proxy or the tap carry out a fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import cast

from dra_conformance.driver.faults.disruptions import Disruptions
from dra_conformance.driver.oracles.state import StateOracle
from node_agent.faults.file_syscalls import pattern_of
from node_agent.protocol import ApiRequest
from node_agent.protocol.fault import Action, Fault
from node_agent.protocol.traced import TracedCall
from node_common.script import Method, TapAction

TRACED = ("file", "hardware")
_OF_THE_TAP: dict[Action, TapAction] = {
    "fail": "refuse",
    "stall": "hold-call",
    "repeat": "repeat",
    "lose-reply": "drop-reply",
}


class Injector:
    def __init__(self, disruptions: Disruptions, state: StateOracle) -> None:
        self._disruptions, self._tracer, self._proxy = disruptions, disruptions.tracer, disruptions.api_proxy
        # Those of the clean runs, which tell a draft from the file that it becomes.
        self.clean_operations: list[TracedCall] = []
        # The names of the files that faults have left, and that do no harm.
        self.litter = state.litter = set[str]()

    @contextmanager
    def armed(self, fault: Fault) -> Iterator[None]:
        """The tap keeps its rule until the tap is closed."""
        if fault.target in TRACED:
            with self._tracer.attached(fault):
                yield
            self.litter.update(drafts_among(self._tracer.operations("file"), self.clean_operations))
        elif fault.target == "api":
            with self._proxy.watching(fault):
                yield
        else:
            tap = self._disruptions.open_tap or self._disruptions.tap()
            tap.interfere(_OF_THE_TAP[fault.action], cast(Method, fault.when.name))
            yield

    def has_fired(self, fault: Fault) -> bool:
        """While it is armed."""
        return any(step.disturbed for step in self._steps(fault))

    def steps_taken(self, fault: Fault) -> int:
        return sum(not (isinstance(step, ApiRequest) and is_routine(step.name)) for step in self._steps(fault))

    def _steps(self, fault: Fault) -> list[TracedCall] | list[ApiRequest]:
        return self._tracer.operations(fault.target) if fault.target in TRACED else self._proxy.requests()


def is_routine(request: str) -> bool:
    """A driver makes it whether or not it is called."""
    return request.startswith("watch ") or request in ("list resourceslices", "list resourceclaims")


def drafts_among(operations: list[TracedCall], clean: list[TracedCall]) -> set[str]:
    """The names of the files that a clean run would have renamed, and of those that the fault kept from going."""
    renamed = {pattern_of(step.source) for step in clean if step.source}
    lasting = {pattern_of(step.path) for step in clean} - renamed
    folders = {str(PurePosixPath(path).parent) for path in renamed}
    return {
        PurePosixPath(step.path).name
        for step in operations
        if (step.place in folders and pattern_of(step.path) not in lasting)
        or (step.disturbed and step.syscall.startswith("unlink"))
    }
