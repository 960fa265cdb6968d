"""Each sweep: its clean run, and the generator that makes cases of it."""

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.faults.api_proxy import ApiProxyClient
from dra_conformance.explore import recording
from dra_conformance.explore.generators import calls, orders, requests
from dra_conformance.explore.generators.calls import Disturbance, Trace
from dra_conformance.explore.loads import loads_for_calls
from dra_conformance.explore.steps import Load, Verb
from dra_conformance.explore.sweep import Sweep
from dra_conformance.explore.walk import Walk
from dra_conformance.failures import set_up
from dra_conformance.waiting.deadlines import Deadline

_UNSEEN = "no request of the driver's came through the API proxy: it finds the API server in a way of its own"


def file_operations(sweep: Sweep, *disturbances: Disturbance) -> None:
    traces = recording.traces(sweep, "file", loads_for_calls(sweep.subject))
    _require_file_operations(sweep, traces)
    sweep.play(calls.cases(traces, disturbances))


def piling_files(sweep: Sweep) -> None:
    traces = recording.traces(sweep, "file", [Load.ALONE], with_configs=False)
    _require_file_operations(sweep, traces)
    sweep.play(calls.piling_cases(traces[0]))


def requests_at_start(sweep: Sweep) -> None:
    sweep.player.use(Load.ALONE)
    _open_proxy(sweep)
    seen = requests.without_repeats(recording.requests_at_start(sweep))
    sweep.subject.require(seen, _UNSEEN)
    # Informers start side by side, so the order of their requests differs from start to start.
    sweep.play(requests.at_start(sorted(seen, key=requests.usual_order), Deadline.SETTLE.seconds))


def requests_in_calls(sweep: Sweep) -> None:
    subject, proxy = sweep.subject, _open_proxy(sweep)
    subject.published()
    is_routed = bool(proxy.requests())
    traces = recording.traces(sweep, "api", loads_for_calls(subject)[-1:])
    if not any(trace.form for trace in traces):
        subject.require(is_routed, _UNSEEN)
        subject.offers(False, "the driver makes no API request in NodePrepareResources or NodeUnprepareResources")
    disturbances = (calls.REFUSE, calls.KEEP_REFUSING, calls.LOSE_REPLY, calls.DELAY)
    sweep.play(calls.cases(traces, disturbances, Deadline.CALL_TIMEOUT.seconds))


def claim_status(sweep: Sweep) -> None:
    _open_proxy(sweep)
    seen = recording.requests_as_pod_starts(sweep)
    sweep.subject.require(seen, "status.devices is not written by the process that serves the driver's socket")
    sweep.play(requests.as_pod_starts(seen, Deadline.SETTLE.seconds))


def outages(sweep: Sweep) -> None:
    subject = sweep.subject
    sweep.player.use(Load.ALONE)
    versions, proxy = subject.inventory.versions(), _open_proxy(sweep)
    with set_up():
        sweep.player.expected.slices = subject.inventory.wait_until_quiet()
        subject.require(seen := proxy.requests(), _UNSEEN)
        # A wipe that follows an update has a check of its own.
        if subject.inventory.versions() != versions:
            subject.disruptions.restart_without_slices()
        sweep.player.expected.begin()
    sweep.play(requests.outages(has_watches=any(request.name.startswith("watch ") for request in seen)))


def orders_of_events(sweep: Sweep, about: Verb | None = None) -> None:
    """`about` is the slow step that each sequence has."""
    subject, expected = sweep.subject, sweep.player.expected
    model = orders.ClaimModel(subject.has(DriverFeature.SEVERAL_CLAIMS), len(subject.profile.configs.valid), about)
    expected.makes_pods = about == Verb.BREAK
    if about in (Verb.WIPE, Verb.BREAK):
        with set_up():
            expected.slices = subject.inventory.wait_until_quiet()
    if about is None and sweep.only_case is None:
        Walk(sweep, model).play()
        return
    cases = orders.listed(model) if about else [leg.case for leg in orders.legs(model, slow=sweep.slow)]
    # Any order that can happen is a case that can be named.
    named = model.case(model.read(sweep.only_case), is_required=False) if sweep.only_case else None
    sweep.play([*cases, *([named] if named and named.id not in (case.id for case in cases) else [])])


def deleted_claims(sweep: Sweep) -> None:
    sweep.play(orders.deleted_claims())


def _require_file_operations(sweep: Sweep, traces: list[Trace]) -> None:
    if not any(trace.form for trace in traces):
        sweep.subject.require(
            not sweep.subject.has(DriverFeature.CDI_SPEC_PER_CLAIM),
            "the driver's CDI specs are written by another process than the one that serves its socket, or by io_uring",
        )
        sweep.subject.offers(False, "the driver changes no file in NodePrepareResources or NodeUnprepareResources")


def _open_proxy(sweep: Sweep) -> ApiProxyClient:
    with set_up():
        sweep.subject.disruptions.api_proxy.open()
    return sweep.subject.disruptions.api_proxy
