"""Each sweep: its clean run, and the generator that makes cases of it."""

from collections.abc import Callable
from typing import Literal

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.controller_recording import ControllerRecorder
from dra_conformance.explore.generators import calls, controller, orders, requests
from dra_conformance.explore.generators.calls import Trace
from dra_conformance.explore.hardware_sweeps import Consent, HardwareSweeps
from dra_conformance.explore.loads import loads_for_calls
from dra_conformance.explore.player import Player
from dra_conformance.explore.recording import Recorder
from dra_conformance.explore.steps import Load, Verb
from dra_conformance.explore.sweep import Sweep
from dra_conformance.explore.walk import Walk
from dra_conformance.failures import set_up
from dra_conformance.waiting.deadlines import Deadline

_UNSEEN = "no request of the driver's came through the API proxy: it finds the API server in a way of its own"
_UNTRACED = "the driver's CDI specs are written by another process than the one that serves its socket, or by io_uring"
TracedFault = Literal["fail", "keep-failing", "kill", "stall"]
_OF_THE_TRACER = {one.id: one for one in (calls.FAIL_ONCE, calls.KEEP_FAILING, calls.KILL, calls.STALL)}


class Sweeps:
    """The `dra_sweep` fixture. Each method makes cases of a clean run, plays them, and fails with all findings."""

    def __init__(
        self, subject: Subject, start: Callable[[Subject, str], tuple[Player, Sweep]], consent: Consent
    ) -> None:
        self._start, self._consent = start, consent
        # The steps of the smallest claim, for each kind of device that was swept.
        self._swept: list[object] = []
        self.turn_to(subject, "")

    def turn_to(self, subject: Subject, prefix: str) -> None:
        """For the harness, which runs the check again on each kind of device."""
        self._subject, (self._player, self._sweep) = subject, self._start(subject, prefix)
        self._expected, self._recorder = self._player.expected, Recorder(subject, self._player, self._sweep.note)

    def recover(self) -> bool:
        """For the harness, before it turns to another kind."""
        return self._sweep.recover()

    def file_operations(self, *faults: TracedFault) -> None:
        """Each fault at each file operation of both calls."""
        traces = self._recorder.traces("file", loads_for_calls(self._subject))
        self._require_file_operations(traces)
        if self._is_new(traces):
            self._sweep.play(calls.cases(traces, [_OF_THE_TRACER[fault] for fault in faults]))

    def piling_files(self) -> None:
        """Each file operation keeps failing, while the driver's files are counted."""
        traces = self._recorder.traces("file", [Load.ALONE], with_configs=False)
        self._require_file_operations(traces)
        if self._is_new(traces):
            self._sweep.play(calls.piling_cases(traces[0]))

    def hardware_calls(self, *faults: TracedFault) -> None:
        """Each fault at each hardware call of both calls."""
        self._hardware().of_calls([_OF_THE_TRACER[fault] for fault in faults])

    def hardware_calls_for_pods(self) -> None:
        """Each hardware call of a pod's start and end fails, or is followed by a kill."""
        self._hardware().of_pods()

    def slow_hardware_calls(self) -> None:
        """Each hardware call of a prepare takes longer than the kubelet waits."""
        self._hardware().slow()

    def hanging_hardware_calls(self) -> None:
        """Each hardware call for one device hangs, while a claim for another is served."""
        self._hardware().hanging()

    def requests_at_start(self) -> None:
        """Each API request at the driver's start is refused, delayed or loses its reply."""
        self._player.use(Load.ALONE)
        self._open_proxy()
        seen = requests.without_repeats(self._recorder.requests_at_start())
        self._subject.require(seen, _UNSEEN)
        # Informers start side by side, so the order of their requests differs from start to start.
        self._sweep.play(requests.at_start(sorted(seen, key=requests.usual_order), Deadline.SETTLE.seconds))

    def requests_in_calls(self) -> None:
        """Each API request of both calls is refused, delayed or loses its reply."""
        subject = self._subject
        self._open_proxy()
        subject.published()
        is_routed = bool(subject.api_proxy.requests())
        traces = self._recorder.traces("api", loads_for_calls(subject)[-1:])
        if not any(trace.form for trace in traces):
            subject.require(is_routed, _UNSEEN)
            subject.offers(False, "the driver makes no API request in NodePrepareResources or NodeUnprepareResources")
        disturbances = (calls.REFUSE, calls.KEEP_REFUSING, calls.LOSE_REPLY, calls.DELAY)
        if self._is_new(traces):
            self._sweep.play(calls.cases(traces, disturbances, Deadline.CALL_TIMEOUT.seconds))

    def claim_status(self) -> None:
        """Each API request for the claim of a starting pod is refused, delayed or loses its reply."""
        self._open_proxy()
        seen = self._recorder.requests_as_pod_starts()
        self._subject.require(seen, "status.devices is not written by the process that serves the driver's socket")
        self._sweep.play(requests.as_pod_starts(seen, Deadline.SETTLE.seconds))

    def outages(self) -> None:
        """The driver's watches are cut, and the API server is away for a while."""
        subject = self._subject
        self._player.use(Load.ALONE)
        versions = subject.inventory.versions()
        self._open_proxy()
        with set_up():
            self._expected.slices = subject.inventory.wait_until_quiet()
            subject.require(seen := subject.api_proxy.requests(), _UNSEEN)
            # A wipe that follows an update has a check of its own.
            if subject.inventory.versions() != versions:
                subject.disruptions.restart_without_slices()
            self._expected.begin()
        self._sweep.play(requests.outages(has_watches=any(request.name.startswith("watch ") for request in seen)))

    def controller(self) -> None:
        """The driver's controller is killed or cut off at each of its requests, and misses each event."""
        subject, cases = self._subject, []
        candidates = subject.installation.controllers()
        subject.offers(candidates, "the launch runs nothing beside the kubelet plugin that could be a controller")
        for one in candidates:
            recorder = ControllerRecorder(subject, self._player.controller, one)
            with set_up():
                seen = recorder.record()
            if not (seen and recorder.has_written):
                self._sweep.note(f"{one.name} wrote nothing through the API proxy, or is a kubelet plugin.")
                continue
            if not seen.writes_for_a_claim:
                self._sweep.note(f"{one.name} writes nothing for a plain claim, so its real work met no fault.")
            cases += controller.cases(one.name, seen, serves_webhook=one.serves_webhook, is_named=len(candidates) > 1)
        subject.offers(cases, "nothing that runs beside the kubelet plugin writes through the API proxy")
        self._sweep.play(cases)
        subject.disruptions.proxy_controller(None)

    def orders_of_events(self, slow_step: Literal["restart-container", "wipe", "break"] | None = None) -> None:
        """Orders of calls, deletions and restarts on two claims. With a slow step, a fixed list that has it."""
        subject, sweep, about = self._subject, self._sweep, Verb(slow_step) if slow_step else None
        model = orders.ClaimModel(subject.has(DriverFeature.SEVERAL_CLAIMS), len(subject.configuration.valid), about)
        self._expected.makes_pods = about == Verb.BREAK
        if about in (Verb.WIPE, Verb.BREAK):
            with set_up():
                self._expected.slices = subject.inventory.wait_until_quiet()
        if about is None and sweep.only_case is None:
            Walk(sweep, model).play()
            return
        cases = orders.listed(model) if about else [leg.case for leg in orders.legs(model, slow=sweep.slow)]
        # Any order that can happen is a case that can be named.
        named = model.case(model.read(sweep.only_case), is_required=False) if sweep.only_case else None
        sweep.play([*cases, *([named] if named and named.id not in (case.id for case in cases) else [])])

    def deleted_claims(self) -> None:
        """A prepared claim is deleted with no NodeUnprepareResources, and the driver restarts."""
        self._sweep.play(orders.deleted_claims())

    def _hardware(self) -> HardwareSweeps:
        return HardwareSweeps(self._subject, self._player, self._sweep, self._consent, self._is_new)

    def _is_new(self, traces: list[Trace]) -> bool:
        """A driver's kinds of device that take the same steps need one sweep between them."""
        form = self._subject.name, [trace.form for trace in traces if not trace.config][-1]
        if form in self._swept and not self._sweep.slow:
            self._player.end()
            return False
        self._swept.append(form)
        return True

    def _require_file_operations(self, traces: list[Trace]) -> None:
        subject = self._subject
        if not any(trace.form for trace in traces):
            subject.require(not subject.has(DriverFeature.CDI_SPEC_PER_CLAIM), _UNTRACED)
            subject.offers(False, "the driver changes no file in NodePrepareResources or NodeUnprepareResources")

    def _open_proxy(self) -> None:
        with set_up():
            self._subject.api_proxy.open()
