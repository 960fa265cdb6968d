"""Disturbs each of the driver's API requests in turn, and takes its watches and its API server away."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal

from dra_conformance.errors import DriverDidNotStart
from dra_conformance.explore.call_case import (
    LASTING_CALLS,
    CallCase,
    Disturbance,
    follow_ups,
    revive_if_exited,
    run_cleanly,
)
from dra_conformance.explore.expected import Expected, held_origins
from dra_conformance.explore.loads import loads
from dra_conformance.explore.sweep import Case, Sweep
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, WaitTimeout, wait_for
from dra_conformance.text import shown
from dra_conformance.under_test.api_proxy import ApiProxy
from dra_conformance.under_test.claim_ref import ClaimRef
from dra_conformance.under_test.subject import Subject, set_up
from dra_conformance.workloads.pod import Pod
from node_agent.protocol import ApiFault, ApiRequest

REFUSE = Disturbance("refuse", "Refused", "error")
KEEP_REFUSING = Disturbance("keep-refusing", f"For {LASTING_CALLS} calls, refused", "lasting error")
LOSE_REPLY = Disturbance("lose-reply", "Lost the reply to", "error")
DELAY = Disturbance("delay", "Delayed", "stall")
_ACTIONS: dict[Disturbance, Literal["refuse", "lose-reply", "stall"]] = {
    REFUSE: "refuse",
    KEEP_REFUSING: "refuse",
    LOSE_REPLY: "lose-reply",
    DELAY: "stall",
}
_UNSEEN = "no request of the driver's came through the API proxy: it finds the API server in a way of its own"


def sweep_start(sweep: Sweep) -> None:
    """Each start is on a node without ResourceSlices."""
    subject, expected = sweep.subject, Expected(sweep.subject)
    origin, proxy = held_origins(expected)[0], _open_proxy(subject)
    with set_up(), proxy.watching():
        subject.disruptions.restart_without_slices()
        requests = proxy.requests()
        slices = subject.inventory.wait_until_quiet()
    subject.require(requests, _UNSEEN)

    def play(fault: ApiFault) -> bool:
        subject.disruptions.kill()
        subject.inventory.wipe()
        with proxy.watching(fault):
            try:
                subject.disruptions.come_back()
            except DriverDidNotStart:
                if not proxy.has_fired() or subject.installation.has_crashed():
                    raise
            fired = _fires(proxy, fault)
        _assert_slices_return(sweep, slices)
        expected.assert_free(origin)
        return fired

    sweep.play(
        Case(
            f"start,{number},{how.id}",
            f"{how.words} {request.name}, request {number} of {len(requests)} at start",
            partial(play, _fault(how, request)),
        )
        # The first of each kind comes first, in case the time runs out.
        for number, request in sorted(enumerate(requests, 1), key=lambda entry: entry[1].occurrence)
        for how in (REFUSE, LOSE_REPLY, DELAY)
    )
    expected.end()


def sweep_calls(sweep: Sweep) -> None:
    subject, expected = sweep.subject, Expected(sweep.subject)
    proxy, steps = _open_proxy(subject), dict[str, list[ApiRequest]]()
    is_routed = bool(proxy.requests())

    @contextmanager
    def watch(method: str) -> Iterator[None]:
        with proxy.watching():
            yield
            steps[method] = [request for request in proxy.requests() if not _is_routine(request)]

    for load in loads(sweep, expected, all_capacity=False):
        clean = run_cleanly(expected, load, watch)
        if not any(steps.values()):
            subject.require(is_routed, _UNSEEN)
            subject.offers(False, "the driver makes no API request in NodePrepareResources or NodeUnprepareResources")
        cases = (
            CallCase(sweep, expected, load, clean, method, how, _ApiInjector(proxy, request, how), follow_up).at(
                number, len(requests), request.name
            )
            for how in _ACTIONS
            for method, requests in steps.items()
            for number, request in enumerate(requests, 1)
            for follow_up in follow_ups(method)
        )
        sweep.play(cases, expected.reset, until_share=load.until_share)


def sweep_claim_status(sweep: Sweep) -> None:
    """With real pods, since a driver may write the status only once the pod has a sandbox."""
    subject = sweep.subject
    proxy = _open_proxy(subject)
    subject.disruptions.wait_for_kubelet()
    with set_up(), proxy.watching():
        pod = subject.running_pod()
        wait_for("the driver to write status.devices", partial(_status_of, subject, pod))
        time.sleep(Deadline.SETTLE.seconds / 2)
        clean, seen = _status_of(subject, pod), proxy.requests()
        subject.release(pod)
    requests = [request for request in seen if "resourceclaims" in request.name and not _is_routine(request)]
    subject.require(requests, "status.devices is not written by the process that serves the driver's socket")

    def play(fault: ApiFault) -> bool:
        with proxy.watching(fault):
            pod = subject.pod()
            subject.pods.wait_until_started(pod)
            fired = _fires(proxy, fault)
        subject.assert_has_device(pod)
        wait_for(
            f"status.devices of the running pod's claim to be as in a clean run, which has: {shown(clean)}",
            partial(_status_of, subject, pod),
            lambda status: status == clean,
            Deadline.DRIVER_REACTION,
        )
        subject.release(pod)
        return fired

    sweep.play(
        Case(
            f"pod,{number},{how.id}",
            f"{how.words} {request.name}, request {number} of {len(requests)} as a pod starts",
            partial(play, _fault(how, request)),
        )
        for how in (REFUSE, LOSE_REPLY, DELAY)
        for number, request in enumerate(requests, 1)
    )


def sweep_outages(sweep: Sweep) -> None:
    """A driver that has lost its watch shows it by not noticing that its slices are gone."""
    subject, expected = sweep.subject, Expected(sweep.subject)
    origin, versions = held_origins(expected)[0], subject.inventory.versions()
    proxy = _open_proxy(subject)
    slices = subject.inventory.wait_until_quiet()
    subject.require(proxy.requests(), _UNSEEN)
    with set_up():
        # A slice that is wiped after an update is ORD-003's matter.
        if subject.inventory.versions() != versions:
            subject.disruptions.restart_without_slices()
        expected.begin()

    def cut_watches() -> bool:
        if not proxy.cut_watches():
            return False
        subject.inventory.wipe()
        recover()
        return True

    def take_server_away() -> bool:
        claim = expected.new_claim(origin)
        with proxy.outage():
            subject.inventory.wipe()
            _call_during_outage(expected, claim)
        revive_if_exited(sweep)
        if not expected.is_prepared(claim):
            expected.prepare(claim)
        expected.unprepare(claim)
        recover()
        return True

    def recover() -> None:
        _assert_slices_return(sweep, slices)
        expected.assert_at_rest()

    sweep.play(
        [
            Case("cut-watches", "Cut the driver's watches, and wiped its ResourceSlices", cut_watches),
            Case("outage", "Took the API server away for a while, and wiped the ResourceSlices", take_server_away),
        ]
    )
    expected.end()


def status_form(entries: list[Object]) -> list[str]:
    """What a claim's status.devices has in common with that of another claim."""
    return sorted(
        " ".join(
            [
                *sorted(name for name in ("data", "networkData") if entry.get(name)),
                *sorted(f"{one['type']}={one['status']}" for one in entry.get("conditions") or []),
            ]
        )
        or "an entry"
        for entry in entries
    )


def _assert_slices_return(sweep: Sweep, slices: list[Object]) -> None:
    """They are looked at after a pause, since a request that is repeated may spoil what the first one did."""
    time.sleep(Deadline.SETTLE.seconds * 0.75)
    revive_if_exited(sweep)
    sweep.subject.state.assert_same_inventory(slices, Deadline.REPUBLISH)


def _status_of(subject: Subject, pod: Pod) -> list[str]:
    entries = subject.claims.device_statuses(subject.claims.of(pod))
    return status_form([entry for entry in entries if entry["driver"] == subject.name])


def _call_during_outage(expected: Expected, claim: ClaimRef) -> None:
    """The driver may refuse, or wait for the API server."""
    seconds = 1.5 * Deadline.SETTLE.seconds
    answer = expected.subject.wire.prepare(claim, seconds=seconds)
    time.sleep(max(0, seconds - answer.seconds))
    if not answer.errors:
        expected.add(claim, answer)


def _open_proxy(subject: Subject) -> ApiProxy:
    with set_up():
        subject.disruptions.api_proxy.open()
    return subject.disruptions.api_proxy


def _is_routine(request: ApiRequest) -> bool:
    return request.name.startswith("watch ") or request.name in ("list resourceslices", "list resourceclaims")


def _fault(how: Disturbance, request: ApiRequest, delay: Deadline = Deadline.SETTLE) -> ApiFault:
    lasting = how.effect == "lasting error"
    return ApiFault(_ACTIONS[how], request.occurrence, request.name, lasting, delay.seconds * (how == DELAY))


def _fires(proxy: ApiProxy, fault: ApiFault) -> bool:
    """Returns once the fault is over."""
    try:
        wait_for(f"the driver to {fault.request}", proxy.has_fired, deadline=Deadline.LEAK)
    except WaitTimeout:
        return False
    time.sleep(fault.seconds)
    return True


@dataclass(frozen=True)
class _ApiInjector:
    proxy: ApiProxy
    request: ApiRequest
    how: Disturbance

    def armed(self) -> AbstractContextManager[None]:
        return self.proxy.watching(_fault(self.how, self.request, Deadline.CALL_TIMEOUT))

    def has_fired(self) -> bool:
        return self.proxy.has_fired()

    def steps_taken(self) -> int:
        return sum(not _is_routine(request) for request in self.proxy.requests())

    def end_stall(self, after_seconds: float) -> None:
        self.proxy.end_stall(after_seconds)
