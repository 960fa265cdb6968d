"""The reference: it follows one world, and judges each of the scheduler's decisions.

It is written from the API's documentation, and finds out whether a pod fits by trying every allocation. Where the
documentation leaves room, an allocation is accepted and none is demanded.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, combinations

from dra_conformance.allocation import devices, soundness
from dra_conformance.allocation.rules import Allocation, Decision, Result, Rule, Violation
from dra_conformance.allocation.soundness import Results
from dra_conformance.allocation.world import Choice, Claim, Pod, Request, World

# The API's limit for one claim.
MOST_DEVICES = 32


@dataclass(frozen=True)
class Reference:
    world: World
    # The node of each pod that has one, and the allocation of each claim that has one.
    scheduled: dict[Pod, int] = field(default_factory=dict)
    allocations: dict[str, Allocation] = field(default_factory=dict)

    def after(self, pod: Pod, decision: Decision) -> "Reference":
        if decision.node is None:
            return self
        return Reference(
            self.world, self.scheduled | {pod: decision.node}, {**self.allocations, **decision.allocations}
        )

    def without(self, names: Collection[str]) -> "Reference":
        """Once these pods are deleted."""
        scheduled = {pod: node for pod, node in self.scheduled.items() if pod.name not in names}
        in_use = {claim.name for pod in scheduled for claim in self.world.claims_of(pod)}
        return Reference(self.world, scheduled, {name: self.allocations[name] for name in sorted(in_use)})

    def judge(self, pod: Pod, decision: Decision) -> Violation | None:
        if decision.node is not None:
            return next(self._faults_of_scheduled(pod, decision, decision.node), None)
        if decision.reason != "Unschedulable" and not self._may_be_an_error(pod):
            return Violation(Rule.NO_ERROR, f"{pod.name} is Pending with {decision.reason}:", decision.message)
        if how := self.way_to_fit(pod):
            return Violation(Rule.FITS, f"{pod.name} fits {how}, and is {decision.reason}:", decision.message)
        return None

    def way_to_fit(self, pod: Pod) -> str | None:
        """In words, if the pod must be scheduled."""
        if self._may_be_an_error(pod):
            return None
        for node in self.world.nodes:
            if (way := self._way_on(pod, node)) is not None:
                given = (f"{one.device} for {one.request} of {claim}" for claim in way for one in way[claim])
                return " with ".join(filter(None, [f"on test-node-{node}", ", ".join(given)]))
        return None

    def _way_on(self, pod: Pod, node: int) -> Results | None:
        claims = self.world.claims_of(pod)
        held = [self._devices[result.device] for claim in claims for result in self._results.get(claim.name, ())]
        # Pods cannot share a claim for a node's own resources (KEP-5517, "Handling Shared Claims").
        if any(node not in one.nodes or one.device.mappings for one in held):
            return None
        new = [claim for claim in claims if claim.name not in self.allocations]
        if self._may_wait_for_a_pool(new, node) or self._all_meets_an_ineligible_device(new, node):
            return None
        ways = self._ways([(claim, request) for claim in new for request in claim.requests], self._results, node)
        first = next(ways, None)
        # The scheduler picks devices first, and does not pick others if the node lacks the CPUs that they stand for:
        # https://github.com/kubernetes/enhancements/tree/master/keps/sig-scheduling/5517-dra-node-allocatable-resources#kube-scheduler-changes
        others = ways if any(one.device.mappings for one in self._devices.values()) else ()
        if first is None or any(any(self._overbooking(pod, node, way, admin=True)) for way in chain([first], others)):
            return None
        return {claim.name: first.get(claim.name, ()) for claim in new}

    def _ways(self, requests: Sequence[tuple[Claim, Request]], so_far: Results, node: int) -> Iterator[Results]:
        if not requests:
            yield so_far
            return
        claim, request = requests[0]
        for name, choice in request.named_choices().items():
            for more in self._ways_for(claim, name, choice, so_far, node):
                yield from self._ways(requests[1:], more, node)

    def _ways_for(self, claim: Claim, name: str, choice: Choice, so_far: Results, node: int) -> Iterator[Results]:
        """`so_far`, with each set of devices that the request can get."""
        matching = [one for one in self._devices.values() if node in one.nodes and one.matches(choice)]
        usable = [
            Result(name, one.id, choice.admin_access, share, f"{claim.name}/{name}" if one.is_shared else None)
            for one in matching
            if not one.pool.incomplete and one.is_tolerated_by(choice) and (share := one.share_for(choice)) is not None
        ]
        count = len(matching) if choice.all else choice.count
        if not 0 < count <= len(usable) or any(amount.value < 0 for amount in choice.capacity_requests):
            return
        for picked in combinations(usable, count):
            results = (*so_far.get(claim.name, ()), *picked)
            more = {**so_far, claim.name: results}
            unmet = soundness.of_constraints(self._devices, claim, results)
            if not (any(unmet) or any(soundness.of_bookings(self._devices, more))):
                yield more

    def _may_wait_for_a_pool(self, claims: Sequence[Claim], node: int) -> bool:
        """For All, "a consumer should wait until the driver has completed updating the pool"."""
        wants_all = any(choice.all for claim in claims for choice in claim.named_choices().values())
        return wants_all and any(
            node in (*devices.nodes_of(pool, self.world), pool.outdated_slice)
            or any(node in device.per_device_nodes for device in pool.devices)
            for pool in self.world.pools
            if pool.incomplete
        )

    def _all_meets_an_ineligible_device(self, claims: Sequence[Claim], node: int) -> bool:
        """The API calls it "ineligible for allocation", and does not say whether All then leaves it out or fails."""
        choices = [choice for claim in claims for choice in claim.named_choices().values() if choice.all]
        on_node = [one for one in self._devices.values() if node in one.nodes]
        return any(one.matches(choice) and not one.is_eligible_for(choice) for one in on_node for choice in choices)

    def _may_be_an_error(self, pod: Pod) -> bool:
        """Whether a claim asks for a negative capacity, or may come to more devices than an allocation can list."""

        def most(request: Request) -> int:
            return max(len(self._devices) if choice.all else choice.count for choice in request.choices)

        claims = self.world.claims_of(pod)
        return any(claim.has_negative_capacity or sum(map(most, claim.requests)) > MOST_DEVICES for claim in claims)

    def _faults_of_scheduled(self, pod: Pod, decision: Decision, node: int) -> Iterator[Violation]:
        """Only the first counts: each part takes for granted that those before it found nothing."""
        for claim in self.world.claims_of(pod):
            yield from self._faults_of_claim(pod, claim, decision.allocations.get(claim.name), node)
        results = self.after(pod, decision)._results
        yield from soundness.of_bookings(self._devices, results)
        yield from self._overbooking(pod, node, results, admin=False)
        new = [claim for claim in self.world.claims_of(pod) if claim.name not in self.allocations]
        for claim in () if self._may_wait_for_a_pool(new, node) else new:
            for request in claim.requests:
                yield from self._earlier_subrequests(claim, request, results, node)

    def _faults_of_claim(self, pod: Pod, claim: Claim, found: Allocation | None, node: int) -> Iterator[Violation]:
        if found is None or pod.name not in found.reserved_for:
            state = "reserved for it" if found else "allocated"
            yield Violation(Rule.RESERVED, f"{pod.name} is scheduled, and {claim.name} is not {state}.")
            return
        if (before := self.allocations.get(claim.name)) is None:
            yield from soundness.of_claim(self._devices, claim, found.results, node)
        elif replace(before, reserved_for=found.reserved_for) != found:
            yield Violation(Rule.RESERVED, f"The allocation of {claim.name} changed when {pod.name} was scheduled.")
        if node not in found.nodes:
            yield Violation(
                Rule.NODE_ACCESS, f"{pod.name} is on test-node-{node}, where {claim.name} is not available."
            )
        for result in found.results:
            for other in sorted(found.nodes - self._devices[result.device].nodes):
                seen = f"{claim.name} is available on test-node-{other}, which has no access to {result.device}."
                yield Violation(Rule.NODE_ACCESS, seen)

    def _earlier_subrequests(self, claim: Claim, request: Request, results: Results, node: int) -> Iterator[Violation]:
        """The other requests keep their devices: the API says that the first set that satisfies all is taken."""
        choices = request.named_choices()
        used = next(result.request for result in results[claim.name] if result.request in choices)
        others = {**results, claim.name: [result for result in results[claim.name] if result.request != used]}
        for name in list(choices)[: list(choices).index(used)]:
            for way in self._ways_for(claim, name, choices[name], others, node):
                ids = ", ".join(result.device for result in way[claim.name] if result.request == name)
                yield Violation(Rule.FIRST_AVAILABLE, f"{claim.name} uses {used}, though {name} could have {ids}.")

    def _overbooking(self, pod: Pod, node: int, results: Results, *, admin: bool) -> Iterator[Violation]:
        """With `admin`, admin access counts too. Whether it does is not documented."""
        pods = [*(other for other, its_node in self.scheduled.items() if its_node == node), pod]
        claims = dict.fromkeys(claim.name for one in pods for claim in self.world.claims_of(one))
        counted = [one for name in claims for one in results.get(name, ()) if admin or not one.admin_access]
        return soundness.of_node(self._devices, node, pods, counted)

    @cached_property
    def _devices(self) -> dict[str, devices.Published]:
        return devices.published(self.world)

    @property
    def _results(self) -> Results:
        return {name: allocation.results for name, allocation in self.allocations.items()}
