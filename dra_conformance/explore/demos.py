"""Plays each of the vendor's demos as a case, goes on past one that fails, and counts those that were judged."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress

from msgspec.structs import replace

from dra_conformance.catalogue.coverage import Input
from dra_conformance.driver.demos.creating import NotServed
from dra_conformance.driver.demos.images import Images
from dra_conformance.driver.demos.reading import Demo, demos_of
from dra_conformance.driver.demos.trial import Trial
from dra_conformance.driver.discovered import DeviceKind
from dra_conformance.driver.subject import Subject
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.explore.findings import CasesFailed
from dra_conformance.explore.sweep import Tally
from dra_conformance.failures import as_failure, may_be_for_no_answer
from dra_conformance.skips import CannotApply
from dra_conformance.text import suggestion
from dra_conformance.verdict.observation import CaseIds, Symptom
from dra_conformance.waiting import journal
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod_history import PodHistory

_BEFORE_THE_DEMOS = "before-the-demos"


class Demos:
    """The `dra_demos` fixture."""

    def __init__(
        self,
        subject: Subject,
        workloads: Workloads,
        tally: Tally,
        kinds: Sequence[DeviceKind],
        turn_to: Callable[[DeviceKind], Subject],
        *,
        only_case: str | None,
        exit_first: bool,
    ) -> None:
        """`turn_to` gives the subject for another driver of the install."""
        self._subject, self._workloads, self._tally, self._kinds = subject, workloads, tally, kinds
        self._turn_to, self._only_case, self._exit_first = turn_to, only_case, exit_first
        self._first_driver, self._demos = subject.name, demos_of(subject.client.loaded)
        self._coverage = subject.coverage.of(Input.DEMOS, [demo.name for demo in self._demos])
        self._images: Images | None = None
        self._symptoms: list[Symptom] = []
        self._judged: list[str] = []
        self._not_served: dict[str, str] = {}

    def play(self) -> None:
        """Fails with a finding for each demo that went wrong. It passes only if some demo was judged in full."""
        __tracebackhide__ = True
        chosen = sorted(self._chosen(), key=lambda demo: [kind.driver for kind in self._of_other_drivers(demo)])
        try:
            for number, demo in enumerate(chosen, 1):
                if why_not := demo.problem or self._why_not_one_drivers(demo):
                    self._pass_over(demo, why_not)
                elif not self._play(demo, number):
                    self._tally.note("The driver could not be restored after a demo, so the check ended there.")
                    break
                if self._symptoms and self._exit_first:
                    break
        except HarnessError as error:
            if not self._symptoms:
                raise
            self._tally.note(f"After a finding, the check ended in an error: {error}")
        finally:
            required = tuple(demo.name for demo in self._demos if demo.name not in self._not_served)
            self._tally.cases = CaseIds(required, tuple(self._judged), self._only_case) if self._judged else None
        if self._symptoms:
            raise CasesFailed(self._symptoms)
        reasons = [f"\n  {name}: {why}" for name, why in self._not_served.items()]
        self._subject.require(self._judged, f"no demo can be judged here{':' * bool(reasons)}{''.join(reasons)}")

    def _chosen(self) -> Sequence[Demo]:
        self._subject.require(self._demos, "the profile's `demos` has no manifest that uses a claim")
        if self._only_case is None:
            return self._demos
        if not (named := [demo for demo in self._demos if demo.name == self._only_case]):
            close = suggestion(self._only_case, [demo.name for demo in self._demos])
            raise UsageError(f"The profile has no demo {self._only_case!r}.{close} `validate` lists them.")
        self._tally.note(f"Only the demo {self._only_case} was asked for.")
        return named

    def _of_other_drivers(self, demo: Demo) -> list[DeviceKind]:
        """A kind of device for each of its classes that a further driver of the install serves."""
        others = [kind for kind in reversed(self._kinds) if kind.driver != self._first_driver]
        by_class = {kind.device_class: kind for kind in others}
        return [by_class[name] for name in demo.class_names if name in by_class]

    def _why_not_one_drivers(self, demo: Demo) -> str | None:
        others = self._of_other_drivers(demo)
        if others and (len(others) < len(demo.class_names) or len({kind.driver for kind in others}) > 1):
            return "it needs the devices of several drivers"
        return next((kind.left_out for kind in others if kind.left_out), None)

    def _get_ready_for(self, demo: Demo) -> Images:
        for kind in self._of_other_drivers(demo)[:1]:
            if kind.driver != self._subject.name:
                # Without traits, it is not narrowed to that kind.
                self._subject = self._turn_to(replace(kind, discovered=replace(kind.discovered, traits=None)))
                self._images = None
        if self._images is None:
            subject = self._subject
            subject.published()
            subject.disruptions.save_files(_BEFORE_THE_DEMOS)
            self._images = Images(subject.client, self._workloads, subject.claims, subject.pods)
        return self._images

    def _play(self, demo: Demo, number: int) -> bool:
        """Returns whether the driver is fit for another."""
        images, subject = self._get_ready_for(demo), self._subject
        client = subject.client
        workloads = Workloads(client.cluster, f"{self._workloads.namespace}-{number}", client.run_id)
        parts = (subject.scheduling, subject.inventory, subject.wire, subject.disruptions, subject.discovered)
        trial = Trial(client, workloads, *parts, self._kinds)
        with ExitStack() as stack:
            stack.callback(workloads.close, delete_namespace=not client.cluster.dedicated)
            workloads.open(admin_access=any(request.get("adminAccess") for request in demo.requests))
            stack.enter_context(closing(PodHistory(client.api, workloads.namespace))).start()
            try:
                with journal.condensed("steps", f"Run the demo {demo.name}"):
                    why_not = self._why_not_judged(demo, trial, images)
                    subject.assert_survived()
                    trial.clear()
            except AssertionError as error:
                self._symptoms.append(self._symptom_of(demo, error))
                self._count(demo)
                return self._restore(trial)
        if why_not:
            self._pass_over(demo, why_not.replace(f"{workloads.namespace}/", ""))
        else:
            self._count(demo)
        return True

    def _why_not_judged(self, demo: Demo, trial: Trial, images: Images) -> str | None:
        try:
            trial.run(demo, images)
        except NotServed as reason:
            return str(reason)
        except CannotApply as skip:
            return skip.reason
        return None

    def _count(self, demo: Demo) -> None:
        self._judged.append(demo.name)
        self._coverage.tested(demo.name)
        if demo.left_out:
            self._tally.note(f"{demo.name} ran without its {', '.join(demo.left_out)}.")

    def _pass_over(self, demo: Demo, why: str) -> None:
        self._not_served[demo.name] = why
        self._coverage.not_tested(demo.name, why)
        self._tally.note(f"Not tested: {demo.name}: {why}")

    def _symptom_of(self, demo: Demo, error: AssertionError) -> Symptom:
        failure = as_failure(error)
        try:
            self._subject.assert_survived()
        except AssertionError as death:
            failure = as_failure(death)
        if (unanswered := self._subject.wire.unanswered) and may_be_for_no_answer(failure.cause):
            failure.cause = unanswered
        return Symptom.of(failure, case=demo.name, done=f"The demo {demo.name}", target=demo.name)

    def _restore(self, trial: Trial) -> bool:
        """So that the next demo does not fail for this one's fault. Plain claims show whether that has worked."""
        subject = self._subject
        with suppress(AssertionError, CannotApply):
            # First, since their claims may be what ends the driver.
            trial.delete_pods()
            subject.installation.ensure()
            for claim in subject.wire.outstanding_claims():
                subject.wire.unprepare(claim)
            if subject.has_node_to_itself:
                trial.delete_pods(force=True)
                subject.disruptions.restart_on_saved_files(_BEFORE_THE_DEMOS)
                subject.disruptions.wait_for_kubelet()
            trial.clear()
            subject.state.assert_all_free()
            return True
        return False
