"""Whether allocations meet their claims, and book nothing twice. Each function yields what is wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from dra_conformance.allocation.devices import Published
from dra_conformance.allocation.rules import Result, Rule, Violation
from dra_conformance.allocation.world import ALLOCATABLE, Choice, Claim, Constraint, Pod, Request
from dra_conformance.kube.quantity import format_quantity

Devices = Mapping[str, Published]
# By claim.
Results = Mapping[str, Sequence[Result]]


def of_claim(devices: Devices, claim: Claim, results: Sequence[Result], node: int) -> Iterator[Violation]:
    choices = claim.named_choices()
    for result in results:
        if result.request not in choices:
            yield Violation(Rule.COUNT, f"{claim.name} has a device for {result.request}, which it does not request.")
        elif result.device not in devices:
            yield Violation(Rule.MATCHES, f"{claim.name} got {result.device}, which no current slice has.")
        else:
            yield from _of_result(devices[result.device], claim, choices[result.request], result, node)
    for request in claim.requests:
        yield from _of_request(devices, claim, request, results, node)
    yield from of_constraints(devices, claim, results)


def _of_result(device: Published, claim: Claim, choice: Choice, result: Result, node: int) -> Iterator[Violation]:
    got, share = f"{result.request} of {claim.name} got {device.id}", device.share_for(choice)
    if node not in device.nodes:
        yield Violation(Rule.NODE_ACCESS, f"{got}, to which test-node-{node} has no access.")
    if not device.is_tolerated_by(choice):
        yield Violation(Rule.TAINTS, f"{got}, which is tainted.")
    if result.admin_access != choice.admin_access:
        yield Violation(Rule.ADMIN_ACCESS, f"{got} {'with' if result.admin_access else 'without'} adminAccess.")
    consumes = f"{got}, and consumes {_amounts(result.consumed_capacity)}"
    if any(amount < 0 for amount in result.consumed_capacity.values()):
        yield Violation(Rule.SHARE, f"{consumes}, which is negative.")
    if not device.matches(choice):
        yield Violation(Rule.MATCHES, f"{got}, which lacks the attribute or the capacity that it asks for.")
    # What admin access consumes is not documented, and counts for nothing.
    if not choice.admin_access:
        if share is None:
            yield Violation(Rule.SHARE, f"{consumes}, though the policy does not allow the request.")
        elif share != result.consumed_capacity:
            yield Violation(Rule.SHARE, f"{consumes} in place of {_amounts(share)}.")
        if bool(result.share_id) != device.is_shared:
            yield Violation(Rule.SHARE, f"{got} {'with' if result.share_id else 'without'} a shareID.")


def _of_request(
    devices: Devices, claim: Claim, request: Request, results: Sequence[Result], node: int
) -> Iterator[Violation]:
    choices = request.named_choices()
    used = {result.request for result in results} & set(choices)
    if len(used) != 1:
        yield Violation(Rule.COUNT, f"{request.name} of {claim.name} has devices for {_names(used)}.")
        return
    name = used.pop()
    choice, ids = choices[name], [result.device for result in results if result.request == name]
    got = f"{name} of {claim.name} got {_names(ids)}"
    if len(set(ids)) < len(ids):
        yield Violation(Rule.COUNT, f"{got}, which are not distinct.")
    if not choice.all and len(ids) != choice.count:
        yield Violation(Rule.COUNT, f"{got}, and asks for {choice.count}.")
    if choice.all:
        on_node = (one for one in devices.values() if node in one.nodes)
        matching = [one for one in on_node if one.matches(choice) and one.is_eligible_for(choice)]
        if incomplete := {one.pool.name for one in matching if one.pool.incomplete}:
            yield Violation(Rule.ALL, f"{got} on test-node-{node}, while {_names(incomplete)} is incomplete.")
        elif left_out := {one.id for one in matching} - set(ids):
            yield Violation(Rule.ALL, f"{got} on test-node-{node}, without {_names(left_out)}.")


def of_constraints(devices: Devices, claim: Claim, results: Sequence[Result]) -> Iterator[Violation]:
    def under(constraint: Constraint) -> tuple[list[str], list[object]]:
        """The devices that it applies to, and the attribute of each that has it."""
        names = constraint.only_requests
        ids = [one.device for one in results if not names or {one.request, one.request.split("/")[0]} & set(names)]
        attributes = (attribute for one in ids if one in devices for attribute in devices[one].device.attributes)
        return ids, [attribute for attribute in attributes if attribute.name == constraint.attribute]

    for constraint in claim.match_attribute:
        ids, values = under(constraint)
        if len(values) < len(ids) or len(set(values)) > 1:
            seen = f"{claim.name} got {_names(ids)}, which do not all have the same {constraint.attribute}."
            yield Violation(Rule.CONSTRAINTS, seen)
    for constraint in claim.distinct_attribute:
        ids, values = under(constraint)
        if len(set(values)) < len(ids):
            seen = f"{claim.name} got {_names(ids)}, which do not each have another {constraint.attribute}."
            yield Violation(Rule.CONSTRAINTS, seen)


def of_bookings(devices: Devices, allocated: Results) -> Iterator[Violation]:
    """Admin access books nothing, but the requests of one claim are for distinct devices all the same."""
    holders: dict[str, list[tuple[str, Result]]] = defaultdict(list)
    for claim, results in allocated.items():
        for name, times in Counter(result.device for result in results).items():
            if times > 1 and not devices[name].is_shared:
                yield Violation(Rule.DEVICE_ONCE, f"{claim} got {name} twice.")
        for result in results:
            if not result.admin_access:
                holders[result.device].append((claim, result))
    for name, held in holders.items():
        claims = _names([claim for claim, _ in held])
        if not devices[name].is_shared:
            if len(held) > 1:
                yield Violation(Rule.DEVICE_ONCE, f"{name} is allocated to {claims}.")
            continue
        if len({result.share_id for _, result in held}) < len(held):
            yield Violation(Rule.SHARE, f"The shares of {name} in {claims} have the same shareID.")
        for capacity in devices[name].device.capacity:
            if (total := sum(result.consumed_capacity[capacity.name] for _, result in held)) > capacity.value:
                seen = f"{claims} consume {total} {capacity.name} of {name}, which has {capacity.value}."
                yield Violation(Rule.CAPACITY, seen)
    yield from _of_counters([devices[name] for name in holders])


def _of_counters(allocated: list[Published]) -> Iterator[Violation]:
    """A device consumes its counters once, however many shares it has."""
    for pool in dict.fromkeys(one.pool for one in allocated if one.device.consumes_counters):
        for counter in pool.shared_counters:
            consumed = {
                one.id: use.amount
                for one in allocated
                for use in one.device.consumes_counters
                if one.pool is pool and (use.counter_set, use.name) == (counter.counter_set, counter.name)
            }
            if (total := sum(consumed.values())) > counter.amount:
                has = f"{counter.name} of {counter.counter_set}, which has {counter.amount}"
                yield Violation(Rule.COUNTERS, f"{_names(consumed)} are allocated, and consume {total} {has}.")


def of_node(devices: Devices, node: int, pods: Sequence[Pod], results: Sequence[Result]) -> Iterator[Violation]:
    """`pods` are those on the node, and `results` those of their claims."""
    booked: dict[str, Decimal] = defaultdict(Decimal)
    for amount in (amount for pod in pods for amount in pod.resources):
        booked[amount.name] += amount.value
    for result in results:
        device = devices[result.device].device
        for mapping in device.mappings:
            # Admin access may consume nothing.
            units = result.consumed_capacity.get(device.capacity[0].name, 0) if device.allow_multiple_allocations else 1
            booked[mapping.resource] += units * mapping.multiplier
    for name, total in booked.items():
        if total > ALLOCATABLE[name]:
            seen = f"{_names([pod.name for pod in pods])} book {format_quantity(total)} {name} on test-node-{node}"
            yield Violation(Rule.NODE_RESOURCES, f"{seen}, which has {ALLOCATABLE[name]}.")


def _names(names: Sequence[str] | set[str] | Mapping[str, object]) -> str:
    return ", ".join(sorted(names)) or "none"


def _amounts(amounts: Mapping[str, Decimal]) -> str:
    return ", ".join(f"{amount} {name}" for name, amount in sorted(amounts.items())) or "nothing"
