"""Carries out the part of a controller's fault that the API proxy cannot, and starts a controller that has exited."""

import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from typing import TypeVar

from dra_conformance.driver.faults.controller import ProxiedController
from dra_conformance.driver.launch.output import log_tail
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.generators.controller import is_upkeep, not_read_again
from dra_conformance.explore.injector import Injector
from dra_conformance.text import shown
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, not_counted, wait_for
from node_agent.protocol.fault import Fault

T = TypeVar("T")


class ControllerFaults:
    def __init__(self, subject: Subject, injector: Injector, note: Callable[[str], None]) -> None:
        self._disruptions, self._proxy, self._injector = subject.disruptions, subject.api_proxy, injector
        self._note = note
        # Until it has fired.
        self._pending: Fault | None = None
        self._armed, self._outage = ExitStack(), ExitStack()
        self.is_cut_off = False
        # What it printed before it last exited.
        self.last_words: str | None = None
        # Where the requests of a controller that is starting, or is back in touch, begin.
        self._starts_at: int | None = None
        self._is_back_at: int | None = None
        self._was_disturbed = False

    @property
    def controller(self) -> ProxiedController:
        assert self._disruptions.controller
        return self._disruptions.controller

    @property
    def is_away(self) -> bool:
        return self.is_cut_off or not self.controller.is_up

    def arm(self, fault: Fault) -> None:
        self._armed.enter_context(self._injector.armed(fault))
        self._pending = fault

    def lift(self) -> None:
        self._pending = None
        self._armed.close()
        self.reconnect()

    def start(self) -> None:
        self._starts_at, self._is_back_at = len(self._proxy.requests()), None
        self.controller.start()

    def kill(self) -> None:
        """A crash must not pass for the kill that follows it."""
        self.controller.has_exited()
        self.controller.stop(kill=True)

    def cut_off(self) -> None:
        self._outage.enter_context(self._proxy.outage(expires_watches=True))
        self.is_cut_off = True
        time.sleep(Deadline.SETTLE.seconds)

    def reconnect(self) -> None:
        if self.is_cut_off:
            self._is_back_at, self._was_disturbed = len(self._proxy.requests()), True
        self._outage.close()
        self.is_cut_off = False

    def wait_for(
        self,
        what: str,
        observe: Callable[[], T],
        accept: Callable[[T], object],
        deadline: Deadline,
        describe: Callable[[T], str] = shown,
    ) -> T:
        """The controller is looked after meanwhile."""

        def look() -> T:
            self._look_after()
            return observe()

        return wait_for(what, look, accept, deadline, describe=describe)

    def wait_at_most(
        self, what: str, has_come: Callable[[], object], deadline: Deadline = Deadline.DRIVER_REACTION
    ) -> None:
        with suppress(WaitTimeout):
            self.wait_for(what, has_come, bool, deadline)

    def wait_until_quiet(self) -> None:
        """Until it has for a moment made no request of a new name, and changed nothing."""
        first_seen: dict[object, float] = {}

        def is_quiet() -> bool:
            names = {request.name for request in self._proxy.requests()}
            writes = {write for write in self.controller.written.catch_up() if not is_upkeep(write.name)}
            since = first_seen.setdefault((len(names), len(writes)), time.monotonic())
            return time.monotonic() - since > Deadline.SETTLE.seconds

        self.wait_at_most("the controller to come to rest", is_quiet)

    def sit_out(self, reads_at_start: Collection[str]) -> bool:
        """Until the fault is over, and the controller has had a moment to repeat itself. False if it never came."""
        self.wait_at_most("the fault's request", lambda: not self._pending)
        has_come = self._pending is None
        self.wait_at_most("the controller to read what it watches", lambda: self._has_read(reads_at_start))
        if self._is_back_at is not None:
            self.wait_until_quiet()
        elif self._was_disturbed:
            time.sleep(Deadline.SETTLE.seconds / 2)
        self._starts_at, self._is_back_at, self._was_disturbed = None, None, False
        if not has_come:
            self.lift()
        return has_come

    def expect_late_work(self) -> None:
        self._was_disturbed = True

    def _has_read(self, reads_at_start: Collection[str]) -> bool:
        requests = self._proxy.requests()
        if self._is_back_at is not None and not_read_again(reads_at_start, requests[self._is_back_at :]):
            return False
        return self._starts_at is None or set(reads_at_start) <= {one.name for one in requests[self._starts_at :]}

    def _look_after(self) -> None:
        with not_counted():
            if (fault := self._pending) and self._injector.has_fired(fault):
                self._pending, self._was_disturbed = None, True
                self._follow_up(fault)
        if not self.is_cut_off and self.controller.has_exited():
            self._note("After some of the faults the controller exits, and has to be started again.")
            self.last_words = log_tail(self.controller.launched.output())
            self.controller.stop(kill=True)
            self.start()

    def _follow_up(self, fault: Fault) -> None:
        if fault.action in ("kill", "kill-after"):
            # The proxy holds all of its requests until the fault is lifted.
            self.kill()
            self.lift()
            self.start()
        elif fault.action == "cut-off":
            self.cut_off()
            self.reconnect()
