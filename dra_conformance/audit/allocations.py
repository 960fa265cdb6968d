"""The rule that no device, capacity or counter is allocated beyond what there is of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal

from dra_conformance.audit.facts import ClusterSnapshot, DeviceId, Share
from dra_conformance.audit.findings import AuditFinding, Criteria

Holders = dict[DeviceId, list[tuple[str, Share]]]


def double_allocations(seen: ClusterSnapshot, _: Criteria) -> Iterator[AuditFinding]:
    """The list of claims is not of one instant, so only a second look makes these findings good."""
    holders: Holders = defaultdict(list)
    for name, claim in seen.claims.items():
        for share in claim.shares:
            if not share.admin_access:
                holders[share.device].append((name, share))
    yield from _devices(seen, holders)
    yield from _counters(seen, holders)


def _devices(seen: ClusterSnapshot, holders: Holders) -> Iterator[AuditFinding]:
    for device, held in holders.items():
        listed, claims = seen.devices.get(device), [name for name, _ in held]
        node = listed.node if listed else None
        if len(held) > 1 and any(share.portions is None for _, share in held):
            yield _finding(seen, str(device), node, "Allocated", claims, len(held), 1)
            continue
        for capacity, amount in listed.shared_capacity.items() if listed else ():
            if (used := sum((share.portions or {}).get(capacity, Decimal()) for _, share in held)) > amount:
                yield _finding(
                    seen, f"{device}/{capacity}", node, f"{used} of {amount} is allocated", claims, used, amount
                )


def _counters(seen: ClusterSnapshot, holders: Holders) -> Iterator[AuditFinding]:
    """A device consumes its counters once, however many claims share it."""
    consumers: dict[tuple[str, str, str], dict[DeviceId, Decimal]] = defaultdict(dict)
    for device in holders.keys() & seen.devices.keys():
        for counter, amount in seen.devices[device].counters.items():
            consumers[device.driver, device.pool, counter][device] = amount
    for (driver, pool_name, counter), devices in consumers.items():
        pool, used = seen.pools[driver, pool_name], sum(devices.values(), Decimal())
        if counter in pool.counters and used > (available := pool.counters[counter]):
            claims = (name for device in devices for name, _ in holders[device])
            what = f"{used} of {available} is consumed by {', '.join(sorted(one.name for one in devices))}, allocated"
            yield _finding(seen, f"{driver}/{pool_name}/{counter}", pool.node, what, claims, used, available)


def _finding(
    seen: ClusterSnapshot,
    subject: str,
    node: str | None,
    what: str,
    claims: Iterable[str],
    used: Decimal | int,
    of: Decimal | int,
) -> AuditFinding:
    names = sorted(set(claims))
    details = {"claims": names, "allocated": float(used), "available": float(of)}
    return AuditFinding(
        subject, node, f"{what} to {', '.join(names)}.", details, tuple(seen.claims[name].uid for name in names)
    )
