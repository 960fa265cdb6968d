"""The rules about pools, and about nodes that lack one."""

from collections import defaultdict
from collections.abc import Iterator

from dra_conformance.audit.facts import ClusterSnapshot, NodeFacts, PoolFacts
from dra_conformance.audit.findings import AuditFinding, Criteria, span

_PEERS_SHOWN = 3


def _settled(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[tuple[str, PoolFacts]]:
    """A driver writes its slices one by one."""
    for (driver, name), pool in seen.pools.items():
        if seen.taken_at - pool.written_at >= criteria.older_than:
            yield f"{driver}/{name}", pool


def empty_pools(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[AuditFinding]:
    for subject, pool in _settled(seen, criteria):
        if pool.is_complete and not pool.devices:
            age = seen.taken_at - pool.written_at
            summary = f"Its ResourceSlices have listed no device for {span(age)}."
            yield AuditFinding(subject, pool.node, summary, {"slices": pool.slices, "seconds": int(age)})


def incomplete_pools(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[AuditFinding]:
    for subject, pool in _settled(seen, criteria):
        if not pool.is_complete:
            stated = sorted(pool.stated_counts)
            summary = (
                f"Generation {pool.generation} has {pool.slices} ResourceSlice{'s' * (pool.slices > 1)}, "
                f"and resourceSliceCount says {' and '.join(map(str, stated))}."
            )
            details = {"generation": pool.generation, "slices": pool.slices, "resourceSliceCount": stated}
            yield AuditFinding(subject, pool.node, summary, details, (str(pool.generation),))


def missing_slices(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[AuditFinding]:
    """Peers are nodes of one shape with the same labels, as far as those that have the driver agree on them."""
    shapes: dict[object, dict[str, NodeFacts]] = defaultdict(dict)
    for name, node in seen.nodes.items():
        if node.is_ready and seen.taken_at - node.ready_changed_at >= criteria.older_than:
            shapes[node.shape][name] = node
    published_on: dict[str, dict[str | None, float]] = defaultdict(dict)
    for (driver, _), pool in seen.pools.items():
        published_on[driver][pool.node] = pool.created_at
    for driver, since in published_on.items():
        for alike in shapes.values():
            peers = sorted(
                name for name in alike if name in since and seen.taken_at - since[name] >= criteria.older_than
            )
            if not peers:
                continue
            shared_labels = frozenset.intersection(*(alike[name].labels for name in peers))
            lacking = [name for name, node in alike.items() if name not in since and shared_labels <= node.labels]
            # Where most lack it, the few that have the hardware are the exception.
            for name in lacking if len(lacking) <= len(peers) else ():
                shown = ", ".join(peers[:_PEERS_SHOWN]) + (" and others" if peers[_PEERS_SHOWN:] else "")
                summary = f"Ready, with no ResourceSlice of {driver}, unlike {shown}."
                yield AuditFinding(f"{driver}/{name}", name, summary, {"driver": driver, "peers": len(peers)})
