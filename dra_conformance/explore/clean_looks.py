"""Holds what a claim got despite a fault against what the same claim gets in a clean run."""

from collections.abc import Callable
from functools import partial

from dra_conformance.driver.calls.wire import Answer
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.facts import Facts, listed
from dra_conformance.driver.oracles.samples import Difference, Look, Samples, confirmed
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.expected import Expected
from dra_conformance.explore.traced_steps import in_words
from dra_conformance.failures import Cause, Failure
from dra_conformance.workloads.pod import Pod
from node_agent.protocol.traced import TracedCall


class CleanLooks:
    """A hardware call's effect may show only in a mounted file, the probe, an expectation or `hooks.inspect`."""

    def __init__(self, subject: Subject, expected: Expected, note: Callable[[str], None]) -> None:
        self._subject, self._expected, self._note = subject, expected, note
        self._ignored: TracedCall | None = None
        # By configuration, and whether a pod had the claim.
        self._clean: dict[tuple[int, bool], Samples] = {}
        self._seen: tuple[Samples, Facts] | None = None

    def forget(self) -> None:
        """As the load changes."""
        self._clean, self._seen = {}, None

    def begin_case(self) -> None:
        self._seen = self._ignored = None

    def get_ready(self, config: int, *, in_pod: bool) -> None:
        if (config, in_pod) not in self._clean:
            look: Callable[[], Facts] = partial(self._in_pod if in_pod else self._on_socket, config)
            self._clean[config, in_pod] = Samples(Look(look()), look)
            self._clean[config, in_pod].again()

    def at_claim(self, config: int, claim: ClaimRef, answer: Answer, ignored: TracedCall | None = None) -> None:
        """`ignored` is a change that failed, in a call that succeeded."""
        if clean := self._clean.get((config, False)):
            self._seen, self._ignored = (clean, self._subject.observer.given_by(answer, claim)), ignored

    def into_pod(self, config: int, pod: Pod) -> bool:
        """Returns whether it seems to have all."""
        self._seen = self._clean[config, True], self._subject.observer.given_to(pod)
        return not self._lacking()

    def assert_nothing_lacked(self) -> None:
        """Once the claim has ended, since further clean runs tell what changes by itself."""
        if self._seen and (lacking := confirmed(self._lacking, self._seen[0]).lacking):
            names = {(fact.kind, fact.name) for fact in lacking}
            instead = [fact for fact in self._seen[1] - self._seen[0].ever if (fact.kind, fact.name) in names]
            what = f"The claim was said to be prepared, and lacked what each clean run has: {listed(lacking)}"
            raise Failure(what + f"\nIt had instead: {listed(instead)}" * bool(instead), Cause.NOT_DELIVERED)
        if self._ignored:
            self._note(
                f"A prepare succeeds though {in_words(self._ignored, self._subject.claims.namespace)} has failed, with "
                "no visible harm. If the device needs that step, let `hooks.inspect` or the `probe` show its effect."
            )

    def _lacking(self) -> Difference:
        assert self._seen is not None
        return Difference(self._seen[0].always - self._seen[1], frozenset())

    def _on_socket(self, config: int) -> Facts:
        expected = self._expected
        claim = expected.new_claim(expected.origins["a"], expected.configs(config))
        facts = self._subject.observer.given_by(self._subject.wire.prepare_with_retries(claim), claim)
        expected.unprepare(claim)
        return facts

    def _in_pod(self, config: int) -> Facts:
        pod = self._expected.new_pod(config)
        self._subject.assert_has_device(pod)
        facts = self._subject.observer.given_to(pod)
        self._expected.end_pod(pod)
        return facts
