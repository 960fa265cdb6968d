"""Plays steps on the driver under test, whichever generator gave them, and looks at the invariants after each."""

from collections.abc import Callable, Iterable

from dra_conformance.driver.subject import Subject
from dra_conformance.explore import loads
from dra_conformance.explore.claim_steps import ClaimSteps, CleanRun
from dra_conformance.explore.clean_looks import CleanLooks
from dra_conformance.explore.controller_faults import ControllerFaults
from dra_conformance.explore.controller_steps import ControllerSteps
from dra_conformance.explore.disturbed_pod import DisturbedPod
from dra_conformance.explore.driver_steps import DriverSteps
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.injector import Injector
from dra_conformance.explore.pod_steps import PodSteps
from dra_conformance.explore.steps import Case, Load, Step, Verb
from dra_conformance.failures import set_up
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import passing_of, wait_for
from dra_conformance.workloads.namespace import Workloads

# Looking into containers takes time, in which the steps that should race would be over.
_WORTH_A_LOOK_INSIDE = (Verb.SETTLE, Verb.RESTART, Verb.KILL, Verb.RESTART_KUBELET)
_WITHOUT_A_LOOK = (Verb.SERVE_BESIDE, Verb.COUNT_FILES)


class Player:
    def __init__(self, subject: Subject, workloads: Workloads, note: Callable[[str], None] = lambda _: None) -> None:
        self._subject, self.expected = subject, Expected(subject)
        self.injector = Injector(subject.disruptions, subject.state)
        self._driver = DriverSteps(subject, self.expected, self.injector, note)
        self._looks = CleanLooks(subject, self.expected, note)
        self._claims = ClaimSteps(subject, self.expected, self.injector, self._looks, self._driver.revive)
        self._pod = DisturbedPod(subject, self.expected, self.injector, self._looks, self._driver.revive)
        self.pods = PodSteps(subject, workloads, self.injector)
        self.controller = ControllerSteps(subject, self.expected, ControllerFaults(subject, self.injector, note))
        self._load: Load | None = None
        self._clean_runs: dict[int, CleanRun] = {}

    def use(self, load: Load) -> None:
        if load != self._load:
            self.end()
            loads.allocate(load, self._subject, self.expected)
            self._load = self._claims.load = load

    def get_ready_for(self, case: Case) -> None:
        """A failure in here is none of the case's."""
        self.use(case.load)
        if call := case.disturbed_call:
            if call.config not in self._clean_runs:
                self._clean_runs[call.config] = self._claims.run_cleanly(call.config)
            self._claims.expect(self._clean_runs[call.config])
        # Plain files outside the driver's folders may stand in for its hardware.
        footprint = self._subject.state.footprint
        with_effects = ("hardware", "file") if footprint.undone else ("hardware",)
        self._looks.begin_case()
        for step in case.steps:
            if step.fault and step.fault.target in with_effects and step.verb not in _WITHOUT_A_LOOK:
                with set_up():
                    self._looks.get_ready(step.config, in_pod=step.verb in (Verb.RUN_POD, Verb.END_POD))

    def play(self, steps: Iterable[Step]) -> bool:
        """Returns whether each fault met its step."""
        met = True
        for step in steps:
            met &= self._take(step) is not False
            if self.pods.has_begun:
                self.pods.look(into_containers=step.verb in _WORTH_A_LOOK_INSIDE)
            elif step.verb not in (Verb.PROBE, Verb.PROBE_ACROSS_RESTART, Verb.COMPARE, Verb.REST):
                self.expected.assert_whole()
        return met

    def restore(self) -> None:
        """Have the driver as it was before the first case, whatever a case has left. Raises if that fails."""
        self.heal()
        self.controller.restore()
        self._claims.forget()
        self._pod.restore()
        self.expected.restore()
        self._driver.release_pod()
        self._claims.release_pod()
        self._driver.republish_if_lost()
        if self._claims.was_broken:
            self._claims.was_broken = False
            self.expected.renew_probes()
        self.expected.begin_again()

    def heal(self) -> None:
        self._driver.heal()
        self.controller.clear()
        self._claims.is_broken = False

    def end(self) -> None:
        """Give all devices back."""
        if self._load is not None:
            self._load, self._clean_runs = None, {}
            self._looks.forget()
            self.expected.end()

    def _take(self, step: Step) -> bool | None:
        claims, driver, pods = self._claims, self._driver, self.pods
        match step:
            case Step(controller=controller) if controller:
                return self.controller.take(step)
            case Step(Verb.PREPARE):
                return claims.prepare(step)
            case Step(Verb.UNPREPARE):
                return claims.unprepare(step)
            case Step(Verb.OUTLAST):
                return claims.outlast(step)
            case Step(Verb.SERVE_BESIDE):
                return claims.serve_beside(step)
            case Step(Verb.RUN_POD | Verb.END_POD):
                return self._pod.play(step)
            case Step(Verb.COUNT_FILES):
                return claims.count_files(step)
            case Step(Verb.START_AFRESH, fault=fault) if fault:
                return driver.start_afresh(fault)
            case Step(Verb.AWAIT_STATUS, fault=fault) if fault:
                return driver.await_status(fault)
            case Step(Verb.CUT_WATCHES):
                return self._cut_watches()
            case Step(Verb.ARM, fault=fault) if fault:
                pods.arm(fault)
            case Step(Verb.RESTART | Verb.KILL | Verb.RESTART_KUBELET):
                self._restart(step.verb)
            case Step(Verb.RESTART_CONTAINER) if claims.pod:
                claims.pod.restart_container()
            case _:
                actions: dict[Verb, Callable[[], object]] = {
                    Verb.DELETE: lambda: claims.delete(step),
                    Verb.OUTAGE: lambda: claims.call_during_outage(step),
                    Verb.EXPECT_FREE: lambda: claims.expect_free(step),
                    Verb.START_POD: lambda: pods.start(step.name),
                    Verb.DELETE_POD: lambda: pods.delete(step.name),
                    Verb.FLAP: pods.flap,
                    Verb.SETTLE: pods.settle,
                    Verb.DRAIN: pods.drain,
                    Verb.RESTART_ON_OLD_SLICES: driver.restart_on_old_slices,
                    Verb.WIPE: driver.wipe,
                    Verb.AWAIT_SLICES: driver.await_slices,
                    Verb.BREAK: self._break,
                    Verb.HEAL: self.heal,
                    Verb.LINGER: self._linger,
                    Verb.PROBE: self._probe,
                    Verb.PROBE_ACROSS_RESTART: claims.probe_across_restart,
                    Verb.COMPARE: self._looks.assert_nothing_lacked,
                    Verb.REST: claims.rest,
                }
                actions[step.verb]()
        return None

    def _restart(self, verb: Verb) -> None:
        self.pods.lift_faults()
        if verb == Verb.RESTART_KUBELET:
            self._subject.restart_kubelet()
        else:
            self._subject.restart(kill=verb == Verb.KILL)
        self.pods.counts["restarts"] += 1

    def _cut_watches(self) -> bool:
        proxy = self._subject.api_proxy
        cut = proxy.cut_watches() if proxy.is_open else 0
        self.pods.counts["watches cut"] += cut
        return cut > 0

    def _break(self) -> None:
        if self._claims.was_broken:
            self._driver.wait_for_marks(broken=False)
        self._claims.is_broken = self._claims.was_broken = True
        self._driver.break_device()

    def _linger(self) -> None:
        wait_for("late work to land", passing_of(Deadline.SETTLE.seconds).fired, deadline=Deadline.REPUBLISH)

    def _probe(self) -> None:
        """A device's marks have followed it, the slices are those of a clean run, and so are the claims."""
        claims = self._claims
        if claims.was_broken:
            if claims.is_broken:
                self._driver.wait_for_marks(broken=True)
                self.heal()
            # A device that is missing with its slice counts as marked.
            self._subject.inventory.wait_until_published(Deadline.REPUBLISH)
            self._driver.wait_for_marks(broken=False)
            claims.was_broken = False
            self.expected.renew_probes()
        self._driver.assert_same_slices()
        claims.probe()
