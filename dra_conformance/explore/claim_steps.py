"""The steps that act on a claim, with a fault or without, and those that ask the oracles about the claims."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import pairwise
from typing import NamedTuple

from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.oracles import state_rules
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.clean_looks import CleanLooks
from dra_conformance.explore.disturbed_call import DisturbedCall
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.generators.calls import LASTING_CALLS, METHODS
from dra_conformance.explore.injector import Injector
from dra_conformance.explore.slow_calls import SlowCalls
from dra_conformance.explore.steps import Load, Step, Verb
from dra_conformance.failures import Cause, Failure, after_restart, set_up
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.workloads.pod import Pod

_NAMED_AFTER_CLAIMS = (state_rules.SPECS, state_rules.FILES, state_rules.MOUNTS)
_AFTER_THE_FAULT = "after the fault"


class CleanRun(NamedTuple):
    """What a new process does when no fault came before. Where it does less than it should, other checks say so."""

    # It serves on, and can undo what the last one prepared.
    carries_on: bool
    refuses_overlap: bool
    call_seconds: float


class ClaimSteps:
    def __init__(
        self, subject: Subject, expected: Expected, injector: Injector, looks: CleanLooks, revive: Callable[[], None]
    ) -> None:
        """`revive` starts a driver again that has given up and exited."""
        self._expected, self._subject, self._injector, self._revive = expected, subject, injector, revive
        self._disturbed = DisturbedCall(subject.wire, subject.disruptions, expected, injector, revive)
        self._slow, self._looks = SlowCalls(subject, expected, injector, revive), looks
        self.load = Load.NONE
        self.pod: Pod | None = None
        # A device is broken, or has been since the last probe.
        self.is_broken = self.was_broken = False
        self._claims: dict[str, ClaimRef] = {}
        # Deleted while prepared, or refused on a broken device: the driver may keep them or drop them.
        self._orphans: set[str] = set()
        self._clean = CleanRun(True, True, 0)

    def forget(self) -> None:
        self._claims, self._orphans = {}, set()

    def run_cleanly(self, config: int) -> CleanRun:
        """The steps of a case that has a fault, without the fault."""
        expected = self._expected
        with set_up():
            self.prepare(Step(Verb.PREPARE, "a", config))
            expected.learn_what_holding_means(expected.origins["a"])
            seconds = self._subject.wire.unprepare(self._subject.claims.unknown()).seconds
            self._subject.restart(kill=True)
            try:
                self._assert_held_or_free(demands_refusal=False)
                refuses = self._still_refuses()
                self._wind_down(demands_refusal=refuses)
            except AssertionError:
                self.forget()
                expected.restore()
                expected.begin_again()
                return CleanRun(False, False, seconds)
        return CleanRun(True, refuses, seconds)

    def expect(self, clean: CleanRun) -> None:
        self._clean = clean

    # Steps

    def prepare(self, step: Step) -> bool:
        """Returns whether its fault, if it has one, met the driver."""
        subject, expected = self._subject, self._expected
        if self._is_of_pod(step):
            subject.disruptions.wait_for_kubelet()
            expected.containers_have_run = True
            self.pod = subject.pod(subject.claims.successor(expected.origins["a"], expected.configs(step.config)))
            subject.assert_has_device(self.pod)
            return True
        claim = self._claim(step)
        if step.fault:
            fired, answer = self._disturbed.play(step, claim, self._clean.call_seconds)
            if expected.is_prepared(claim):
                self._looks.at_claim(step.config, claim, answer, self._disturbed.ignored)
            return fired
        if not (self.is_broken or (self.was_broken and not subject.claims.consumers(claim))):
            expected.prepare(claim)
        # The driver may refuse a broken device, and its taint may have evicted the claim's pod.
        elif not (answer := subject.wire.prepare(claim)).refuses(claim):
            expected.add(claim, answer)
        elif not expected.is_prepared(claim):
            self._orphans.add(step.name)
        return True

    def unprepare(self, step: Step) -> bool:
        if self._is_of_pod(step):
            self.release_pod()
        elif step.fault:
            return self._disturbed.play(step, self._claim(step), self._clean.call_seconds)[0]
        else:
            self._expected.unprepare(self._claim(step))
            self._orphans.discard(step.name)
        return True

    def outlast(self, step: Step) -> bool:
        fired, answer = self._slow.outlast(step, claim := self._claim(step))
        self._expected.add(claim, answer)
        self._looks.at_claim(step.config, claim, answer)
        return fired

    def serve_beside(self, step: Step) -> bool:
        return self._slow.serve_beside(step, self._claim(step))

    def delete(self, step: Step) -> None:
        claim = self._claims[step.name]
        self._orphans |= {step.name} if claim.uid in self._subject.wire.outstanding else set()
        self._expected.discard(claim)
        self._expected.delete(claim)
        self._subject.wire.may_be_dropped(claim)

    def call_during_outage(self, step: Step) -> None:
        """The driver may refuse, or wait for the API server."""
        subject, claim, seconds = self._subject, self._claim(step), 1.5 * Deadline.SETTLE.seconds
        with subject.api_proxy.outage():
            subject.inventory.wipe()
            answer = subject.wire.prepare(claim, seconds=seconds)
            time.sleep(max(0, seconds - answer.seconds))
        self._revive()
        self._expected.add(claim, subject.wire.prepare_with_retries(claim) if answer.errors else answer)
        self._expected.unprepare(claim)

    def count_files(self, step: Step) -> bool:
        """While a step of the call `then` keeps failing."""
        subject, claim, files = self._subject, self._claim(step), list[set[str]]()
        assert step.fault
        assert step.then
        if step.then == Verb.UNPREPARE:
            subject.wire.prepare_with_retries(claim)
        with self._injector.armed(step.fault):
            while len(files) <= LASTING_CALLS and subject.wire.call(METHODS[step.then], claim).refuses(claim):
                files.append(subject.state.files())
            fired = self._injector.has_fired(step.fault)
        self._revive()
        self._expected.unprepare(claim)
        self.forget()
        is_piling = len(files) > LASTING_CALLS and all(len(later) > len(earlier) for earlier, later in pairwise(files))
        if is_piling and (left := sorted((files[-1] - files[0]) & subject.state.files())):
            what = f"Each call that fails leaves another file, and unprepare removes none: {'; '.join(left)}"
            raise Failure(what, Cause.FILES_PILE_UP)
        return fired

    # The oracles

    def probe(self) -> None:
        """Just the prepared claims hold devices and files. The next step on a claim that has ended gets a new one."""
        if self.pod:
            self._subject.assert_has_device(self.pod)
        self._claims = {name: claim for name, claim in self._claims.items() if self._may_hold(name, claim)}
        if not (self._claims or self.pod):
            self._expected.assert_at_rest()
            return
        holding = [*self._claims.values(), *([self._subject.claims.of(self.pod)] if self.pod else [])]
        self._subject.state.assert_as_before(self._expected.at_rest, parts=_NAMED_AFTER_CLAIMS, beside=holding)
        self._assert_held_or_free(demands_refusal=True)

    def probe_across_restart(self) -> None:
        """A checkpoint that is wrong does its harm in the next process, and a reservation in memory in this one."""
        subject, clean = self._subject, self._clean
        can_rewind = subject.has_node_to_itself
        if can_rewind:
            subject.disruptions.save_files(_AFTER_THE_FAULT)
        # The calls of a probe may mend the driver's files, so it comes first only where they can be put back.
        if can_rewind or not clean.carries_on:
            if any(map(self._expected.is_prepared, self._claims.values())):
                self._assert_held_or_free(demands_refusal=True)
            else:
                self._expected.assert_at_rest()
        with after_restart() if can_rewind or clean.carries_on else nullcontext():
            if can_rewind:
                subject.assert_survived()
                subject.disruptions.restart_on_saved_files(_AFTER_THE_FAULT)
            elif clean.carries_on:
                subject.restart(kill=True)
            if clean.carries_on or not can_rewind:
                self._assert_held_or_free(demands_refusal=clean.refuses_overlap, only_if_prepared=True)
                self._wind_down(demands_refusal=clean.refuses_overlap)
                return
        self.forget()
        self._expected.restore()
        self._expected.begin_again()

    def expect_free(self, step: Step) -> None:
        self._expected.assert_free(self._expected.origins[step.name])

    def rest(self) -> None:
        """All ends, and the node is as it was. After a probe that found nothing held, that is known already."""
        if self._claims or self.pod or self.load != Load.TWO:
            self.release_pod()
            self._wind_down(demands_refusal=True)
        if self._expected.makes_pods:
            self._expected.delete_claims()

    def release_pod(self) -> None:
        if pod := self.pod:
            self.pod = None
            self._subject.disruptions.wait_for_kubelet()
            self._subject.release(pod)

    def _still_refuses(self) -> bool:
        try:
            self._assert_refusals()
        except Failure:
            self._expected.unprepare_probes()
            return False
        return True

    def _wind_down(self, *, demands_refusal: bool) -> None:
        expected = self._expected
        for claim in self._claims.values():
            if claim.uid in self._subject.wire.outstanding:
                expected.unprepare(claim)
        self.forget()
        expected.assert_at_rest(demands_refusal=demands_refusal)
        expected.assert_neighbour_is_known()

    def _held(self) -> dict[str, ClaimRef]:
        held = {name: claim for name, claim in self._claims.items() if self._expected.is_prepared(claim)}
        return held | ({"a": self._subject.claims.of(self.pod)} if self.pod else {})

    def _assert_held_or_free(self, *, demands_refusal: bool, only_if_prepared: bool = False) -> None:
        expected, held = self._expected, self._held()
        expected.assert_whole()
        for name, origin in expected.origins.items() if held or not only_if_prepared else ():
            if name in held:
                expected.assert_serves_one_more(origin)
            elif name not in self._orphans:
                expected.assert_free(origin)
        if demands_refusal:
            self._assert_refusals()

    def _assert_refusals(self) -> None:
        for name, claim in self._held().items():
            self._expected.assert_refuses_one_more(claim, self._expected.origins[name])

    def _may_hold(self, name: str, claim: ClaimRef) -> bool:
        return self._expected.is_prepared(claim) or name in self._orphans

    def _is_of_pod(self, step: Step) -> bool:
        return self.load == Load.POD and step.name == "a"

    def _claim(self, step: Step) -> ClaimRef:
        if step.name not in self._claims:
            expected = self._expected
            self._claims[step.name] = expected.new_claim(expected.origins[step.name], expected.configs(step.config))
        return self._claims[step.name]
