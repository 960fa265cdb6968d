"""What an audit is told, and what it finds."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Criteria:
    # Seconds for which a pod, a pool or a node must have been in its state.
    older_than: float = 300
    # Drivers that hand out the node's own CPUs or memory, where their slices do not show it.
    cpu_drivers: frozenset[str] = frozenset()
    memory_drivers: frozenset[str] = frozenset()


@dataclass(frozen=True)
class AuditFinding:
    subject: str
    node: str | None
    summary: str
    details: dict[str, object]
    # Tells whether a second look sees the same trouble, and not a new one under the same name.
    identity: tuple[str, ...] = field(default=(), repr=False)


def span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)} {unit}"
    return f"{max(0, int(seconds))} s"
