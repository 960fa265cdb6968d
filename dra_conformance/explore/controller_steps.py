"""The steps of one claim's life, for a sweep of the driver's controller."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from dra_conformance.driver.launch.driver_controller import DriverController
from dra_conformance.driver.launch.output import log_tail
from dra_conformance.driver.oracles import controller_writes, state_rules
from dra_conformance.driver.oracles.controller_writes import Mark
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.controller_faults import ControllerFaults
from dra_conformance.explore.driver_steps import status_of
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.steps import Step, Verb
from dra_conformance.failures import Cause, Failure, failing_as, recommended
from dra_conformance.kube import objects
from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout
from dra_conformance.workloads.admission import once_webhooks_answer
from dra_conformance.workloads.claim import Claim
from dra_conformance.workloads.pod import Pod


@dataclass
class CleanLife:
    """What a controller does with no fault. Its marks are counted by their sort."""

    launched: DriverController
    reads_at_start: set[str] = field(default_factory=set)
    # Those whose ResourceSlices it was seen to create.
    pools: set[str] = field(default_factory=set)
    # Sorts that a start adds to, with no claim at all.
    of_each_start: set[str] = field(default_factory=set)
    least_in_use: Counter[str] = field(default_factory=Counter)
    most_in_use: Counter[str] = field(default_factory=Counter)
    left: Counter[str] = field(default_factory=Counter)
    status: list[str] = field(default_factory=list)
    slices: list[Object] = field(default_factory=list)
    # Its pod takes long to run, so a case gets longer too.
    is_slow: bool = True


class ControllerSteps:
    def __init__(self, subject: Subject, expected: Expected, faults: ControllerFaults) -> None:
        self._subject, self._expected, self.faults = subject, expected, faults
        # By the controller's name.
        self.clean_lives: dict[str, CleanLife] = {}
        self._before: set[Mark] = set()
        self._life: tuple[Pod, Claim] | None = None
        self._container: str | None = None
        self._is_unfinished = self._is_claim_deleted = False

    @property
    def pod(self) -> Pod:
        assert self._life
        return self._life[0]

    def take(self, step: Step) -> bool | None:
        """False if a fault has missed its request."""
        faults = self.faults
        if step.verb == Verb.ARM and step.fault:
            faults.arm(step.fault)
            return None
        actions: dict[Verb, Callable[[], bool | None]] = {
            Verb.RESET: lambda: self.reset(step.controller),
            Verb.WIPE: self.wipe,
            Verb.START: self.start,
            Verb.STOP: faults.kill,
            Verb.CUT_OFF: faults.cut_off,
            Verb.RECONNECT: faults.reconnect,
            Verb.CUT_WATCHES: lambda: self._subject.api_proxy.cut_watches() > 0,
            Verb.START_POD: self.create,
            Verb.AWAIT_RUNNING: self._judge_running,
            Verb.DELETE_POD: self.delete,
            Verb.AWAIT_DELETED: self._judge_deleted,
            Verb.REST: lambda: self._assert_left(Counter()),
        }
        return actions[step.verb]()

    def reset(self, name: str) -> None:
        """The controller is down. Each case gets a new process, whose retries have not backed off."""
        self._subject.disruptions.proxy_controller(self.clean_lives[name].launched)
        self.faults.kill()
        self.faults.lift()
        self._before, self._is_unfinished = self.faults.controller.written.marks(), True

    def wipe(self) -> None:
        """The ResourceSlices that the controller publishes."""
        for found in for_several_nodes(self._subject.slices()):
            if found["spec"]["pool"]["name"] in self._clean.pools:
                self._subject.inventory.delete(found)

    def start(self) -> bool:
        if self._life:
            self.faults.expect_late_work()
        self.faults.start()
        return self._sit_out()

    def create(self) -> None:
        claim = self._subject.claims.new()
        self._life, self._container, self._is_claim_deleted = (self._subject.pod(claim), claim), None, False
        if self.faults.is_away:
            self._subject.scheduling.fits(self.pod, Deadline.SETTLE)

    def delete(self) -> None:
        """If the controller is away, all goes as far as it can without it."""
        once_webhooks_answer(self.pod.delete)
        if self.faults.is_away:
            with suppress(WaitTimeout):
                self.faults.wait_for("the deletion", self._waits_only_for_finalizers, bool, Deadline.DRIVER_REACTION)

    def await_running(self) -> None:
        pod = self.pod

        def is_running() -> bool:
            pod.prompt_kubelet()
            return pod.is_running()

        with failing_as(Cause.POD_NOT_RUNNING):
            self.faults.wait_for(f"{pod} to run", is_running, bool, self._deadline, lambda _: self._describe())

    def await_deleted(self) -> None:
        with failing_as(Cause.NOT_DELETED):
            what = f"{self.pod} and its claim to be gone"
            self.faults.wait_for(what, self._is_deleted, bool, self._deadline, lambda _: self._describe())
        self._life = None

    def finish(self) -> None:
        self.faults.lift()
        self._is_unfinished = False

    def new_marks(self) -> set[Mark]:
        """Since the case began."""
        marks = self.faults.controller.written.marks() - self._before
        return {mark for mark in marks if mark.sort not in self._clean.of_each_start}

    def clear(self) -> None:
        """After a finding, take away what the controller has left, so that the pod and the claim can go."""
        if not self._is_unfinished:
            return
        self._is_unfinished, subject, controller = False, self._subject, self.faults.controller
        controller.stop(kill=True)
        self.faults.lift()
        in_namespace = f"/namespaces/{subject.claims.namespace}/"
        controller.written.remove(
            [mark for mark in self.new_marks() if subject.has_node_to_itself or in_namespace in mark.path]
        )
        if controller.launched.serves_webhook:
            self.faults.start()
        for part in self._life or ():
            once_webhooks_answer(part.delete)
        if not controller.is_up:
            self.faults.start()

    def restore(self) -> None:
        """After `clear`."""
        if self._life:
            self.await_deleted()

    @property
    def _clean(self) -> CleanLife:
        return self.clean_lives[self.faults.controller.launched.name]

    @property
    def _is_patient(self) -> bool:
        return self._subject.wire.retry_deadline == Deadline.DRIVER_REACTION

    @property
    def _deadline(self) -> Deadline:
        if self._clean.is_slow:
            return Deadline.REPUBLISH
        return Deadline.CONTROLLER if self._is_patient else Deadline.DRIVER_REACTION

    def _sit_out(self) -> bool:
        return self.faults.sit_out(self._clean.reads_at_start)

    def _judge_running(self) -> bool:
        subject, pod, clean = self._subject, self.pod, self._clean
        self.await_running()
        met = self._sit_out()
        self.await_running()
        subject.assert_has_device(pod)
        self._container = self._container or pod.container_id()
        if self._container != pod.container_id():
            raise Failure(f"The container of {pod} was restarted.\n{self._describe()}", Cause.POD_NOT_RUNNING)

        def doubled() -> list[str]:
            # A controller may note a failure on the claim, which a clean run has no cause to.
            usual = [mark for mark in self.new_marks() if mark.sort in clean.most_in_use]
            return controller_writes.beyond(usual, clean.most_in_use)

        def status() -> list[str]:
            found = status_of(subject, pod)
            return [f"{shown(found)}, and not {shown(clean.status)}"] * (found != clean.status)

        self._should("status.devices of the running pod's claim to be as in a clean run", status, Cause.STATUS_DIFFERS)
        self._should(
            "the controller to make for the running pod all that it does in a clean run",
            lambda: controller_writes.short_of(self.new_marks(), clean.least_in_use),
            Cause.OBJECT_MISSING,
        )
        self._should("the controller to have no more for the pod than in a clean run", doubled, Cause.OBJECT_DOUBLED)
        return met

    def _judge_deleted(self) -> bool:
        self.await_deleted()
        met = self._sit_out()
        deadline = Deadline.REPUBLISH if self._is_patient else self._deadline
        self._must("the ResourceSlices to be as in a clean run", self._slice_difference, Cause.SLICES_CHANGED, deadline)
        self._subject.state.assert_as_before()
        self._assert_left(self._clean.left)
        return met

    def _assert_left(self, most: Counter[str]) -> None:
        self._is_unfinished = True
        what = "what the controller made or marked for the deleted claim to be gone"
        self._should(what, lambda: controller_writes.beyond(self.new_marks(), most), Cause.OBJECT_LEFT)
        # What was not asked for may be left, and must not trouble the next case.
        (self.clear if self._expected.asks_only_musts else self.finish)()

    def _must(self, what: str, problems: Callable[[], list[str]], cause: Cause, deadline: Deadline) -> None:
        with failing_as(cause):
            self.faults.wait_for(what, problems, lambda found: not found, deadline, "; ".join)

    def _should(self, what: str, problems: Callable[[], list[str]], cause: Cause) -> None:
        if self._expected.asks_only_musts:
            return
        try:
            self._must(what, problems, cause, self._deadline)
        except WaitTimeout:
            # A crash meanwhile is no mere SHOULD.
            with recommended():
                raise

    def _slice_difference(self) -> list[str]:
        was, now = self._clean.slices, self._subject.slices()
        if difference := state_rules.inventory_difference(was, now, self._subject.discovered.changing_attributes):
            return [difference]
        before, after = len(for_several_nodes(was)), len(for_several_nodes(now))
        return [f"{after} ResourceSlices without a nodeName, and not {before}"] * (before != after)

    def _is_deleted(self) -> bool:
        """The claim is deleted once its pod is gone, as one from a template is."""
        assert self._life
        pod, claim = self._life
        pod.prompt_kubelet()
        if pod.object() is not None:
            return False
        if not self._is_claim_deleted and not claim.devices():
            once_webhooks_answer(claim.delete)
            self._is_claim_deleted = True
        return claim.object() is None

    def _waits_only_for_finalizers(self) -> bool:
        held = ((self.pod.object() or {}).get("metadata") or {}).get("deletionGracePeriodSeconds") == 0
        return self._is_deleted() or self._is_claim_deleted or held

    def _describe(self) -> str:
        assert self._life
        pod, claim = self._life
        lines = [pod.describe(seen)] if (seen := pod.object()) else []
        if found := claim.object():
            allocated = "allocated" if objects.allocation_results(found) else "not allocated"
            conditions, finalizers = claim.device_conditions(), found["metadata"].get("finalizers", [])
            lines.append(f"{claim} is {allocated}, with conditions {shown(conditions)}, finalizers {shown(finalizers)}")
        # Its pod is replaced before the evidence is taken.
        return "\n  ".join(lines) + f"\nAs for the controller: {log_tail(self.faults.controller.launched.output())}"


def for_several_nodes(slices: list[Object]) -> list[Object]:
    return [found for found in slices if not found["spec"].get("nodeName")]
