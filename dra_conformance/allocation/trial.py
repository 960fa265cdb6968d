"""One trial of one world: its pods arrive and go, and the reference judges each decision of the scheduler."""

import time

from dra_conformance.allocation.objects import Spelling
from dra_conformance.allocation.pod_watch import PodWatch
from dra_conformance.allocation.reference import Reference
from dra_conformance.allocation.rules import Decision, Rule, Violation
from dra_conformance.allocation.world import Claim, Pod, World
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline

_INVALID = 422


class Trial:
    def __init__(self, api: Api, pods: PodWatch, world: World, spelling: Spelling, retry: Deadline) -> None:
        """`retry` is how long a pending pod that has got room may stay pending."""
        self._api, self._pods, self._world, self._spelling, self._retry = api, pods, world, spelling, retry
        self._reference = Reference(world)

    def publish(self) -> None:
        for one in self._spelling.slices(self._world):
            self._api.create(kinds.SLICE, one)

    def play(self) -> Violation | None:
        for pod in self._world.pods:
            if not all(map(self._create, pod.claims)):
                return None
            if violation := self._schedule(pod, pod.name) or self._delete_after(pod):
                return violation
        return None

    def play_with_retries(self) -> Violation | None:
        """For a world of one pod, which the scheduler may try before it has seen the slices."""
        violation, pod = self.play(), self._world.pods[0]
        if violation and violation.rule.may_be_broken_briefly:
            found = self._pods.wait_for(self._spelling.prefix + pod.name, _node, Deadline.REACTION)
            return self._judge(pod, found) if found else violation
        return violation

    def _create(self, claim: Claim) -> bool:
        """False if the API server rightly refuses it."""
        try:
            self._api.create(kinds.CLAIM, self._spelling.claim(claim))
        except ApiError as error:
            if error.status == _INVALID and claim.has_negative_capacity:
                return False
            raise
        return True

    def _schedule(self, pod: Pod, name: str) -> Violation | None:
        body = self._spelling.pod(pod, self._world)
        body["metadata"]["name"] = self._spelling.prefix + name
        self._api.create(kinds.POD, body)
        if found := self._pods.wait_for(self._spelling.prefix + name, _condition, Deadline.REACTION):
            return self._judge(pod, found)
        return Violation(Rule.ANSWERS, f"{pod.name} has no PodScheduled condition after {Deadline.REACTION}.")

    def _judge(self, pod: Pod, found: Object) -> Violation | None:
        decision = self._decision(pod, found)
        violation = self._reference.judge(pod, decision)
        self._reference = self._reference.after(pod, decision)
        return violation

    def _decision(self, pod: Pod, found: Object) -> Decision:
        if not (node := _node(found)):
            condition = _condition(found)
            return Decision(reason=condition["reason"], message=self._spelling.plain(condition.get("message", "")))
        claims = {claim.name: self._claim(claim.name) for claim in self._world.claims_of(pod)}
        allocations = {name: self._spelling.allocation_of(claim, self._world) for name, claim in claims.items()}
        numbers = {self._spelling.node_name(number): number for number in self._world.nodes}
        return Decision(numbers[node], {name: one for name, one in allocations.items() if one})

    def _delete_after(self, pod: Pod) -> Violation | None:
        """A pending pod stays only if it now gets room. So no two pods compete, and a replay takes the same course."""
        before = self._reference
        after = self._reference = before.without(pod.then_deleted)
        # One that shares a claim might join it just before it is deallocated.
        stays = pod not in before.scheduled and not pod.shared_claims and after.way_to_fit(pod)
        if pod not in before.scheduled and not stays:
            self._delete(pod.name)
        for gone in before.scheduled.keys() - after.scheduled.keys():
            self._delete(gone.name)
        until = time.monotonic() + Deadline.REACTION.seconds
        for name in before.allocations.keys() - after.allocations.keys():
            while "allocation" in self._claim(name).get("status", {}):
                if time.monotonic() > until:
                    return Violation(
                        Rule.DEALLOCATED, f"{name} has no pod, and is allocated after {Deadline.REACTION}."
                    )
                time.sleep(0.03)
        return self._await_retry(pod) if stays else None

    def _await_retry(self, pod: Pod) -> Violation | None:
        if found := self._pods.wait_for(self._spelling.prefix + pod.name, _node, self._retry):
            violation = self._judge(pod, found)
            # It may have been tried when only some of the room was free.
            return None if violation and violation.rule == Rule.FIRST_AVAILABLE else violation
        # Nothing says whether it was tried again in vain. What the scheduler makes of a copy does.
        how = self._reference.way_to_fit(pod)
        self._delete(pod.name)
        violation = self._schedule(pod, f"{pod.name}-copy")
        if violation and violation.rule in (Rule.FITS, Rule.NO_ERROR):
            return violation
        return Violation(Rule.REQUEUED, f"{pod.name} now fits {how}, and is still Pending after {self._retry}.")

    def _delete(self, pod: str) -> None:
        self._api.delete(kinds.POD, self._spelling.prefix + pod, self._spelling.namespace, gracePeriodSeconds=0)

    def _claim(self, name: str) -> Object:
        return self._api.get(kinds.CLAIM, self._spelling.prefix + name, self._spelling.namespace) or {}


def _node(pod: Object) -> str:
    return str(pod["spec"].get("nodeName", ""))


def _condition(pod: Object) -> Object:
    return next((one for one in pod["status"].get("conditions", []) if one["type"] == "PodScheduled"), {})
