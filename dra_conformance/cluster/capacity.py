"""How many clusters the machine has room for, by its inotify instances and its memory."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from dra_conformance.catalogue.needs import Settings
from dra_conformance.cluster import inotify, own_cgroups
from dra_conformance.cluster.definitions import read_definition
from dra_conformance.errors import HarnessError

# Taken to be held where they cannot be counted: by root's services, or in an engine's virtual machine.
UNSEEN_INSTANCES = 32
_MIB = 1 << 20
# For pytest's workers, which start after the room is measured.
_HARNESS_MIB = 1024
_AMPLE_INSTANCES = 1024


@dataclass(frozen=True)
class Amount:
    inotify: int
    # In MiB.
    memory: int


@dataclass(frozen=True)
class Room:
    """What was free before the run started any cluster."""

    free: Amount
    # The sysctl that limits the instances, and its value.
    sysctl: str = inotify.LIMITS[0]
    instances: int = 128
    # The cgroup whose limit leaves less memory than the machine has.
    cgroup: Path | None = None
    # The nodes run in a container engine's virtual machine.
    virtual: bool = False

    def fits(self, backend: str, clusters: Sequence[Settings]) -> bool:
        return not self.advice(backend, clusters)

    def advice(self, backend: str, clusters: Sequence[Settings]) -> list[str]:
        """What to raise so that these clusters can run at once. Empty if they can."""
        needed, lines, running = footprint(backend, clusters), [], f"Running {len(clusters)} at once takes"
        if (lacking := needed.inotify - self.free.inotify) > 0:
            free, ample = max(0, self.free.inotify), max(_AMPLE_INSTANCES, 2 * (self.instances + lacking))
            remedy = f"sudo sysctl {self.sysctl}={ample}"
            lines.append(
                f"{running} {needed.inotify} inotify instances, and {free} of {self.instances} are free: {remedy}"
            )
        if needed.memory > self.free.memory:
            remedy = f"raise the memory limit of the cgroup {self.cgroup}" if self.cgroup else "free or add memory"
            lines.append(f"{running} {needed.memory} MiB, and {max(0, self.free.memory)} MiB can be spared: {remedy}.")
        return [*lines, "These are the limits of the engine's virtual machine."] if lines and self.virtual else lines


def footprint(backend: str, clusters: Sequence[Settings]) -> Amount:
    plane, node = _footprints(backend)
    counts = [settings.nodes for settings in clusters]
    return Amount(
        len(counts) * plane.inotify + sum(counts) * node.inotify, len(counts) * plane.memory + sum(counts) * node.memory
    )


@cache
def _footprints(backend: str) -> tuple[Amount, Amount]:
    parts = read_definition("footprints.yaml")[backend]
    return Amount(**parts["control-plane"]), Amount(**parts["node"])


def describe(room: Room, backend: str, most: int) -> list[str]:
    """For `doctor`. `most` is how many clusters a run would start if it could."""
    count = sum(room.fits(backend, [Settings()] * number) for number in range(1, most + 1))
    if count == most:
        return [f"room for all {most} clusters that a run can use at once"]
    effect = "a run is slower" if count else "a run tries one, which may fail to start"
    return [f"room for {count} of {most} clusters at once, so {effect}", *room.advice(backend, [Settings()] * most)]


def of_this_machine(held: int | None = None) -> Room:
    """`held` is the number of inotify instances that the clusters' user has, if the caller could count them."""
    if held is None:
        # Nodes run as root, or with a rootless engine as this user.
        held = inotify.held_by(0) if os.geteuid() == 0 else max(UNSEEN_INSTANCES, inotify.held_by(os.geteuid()))
    own = [found.own for found in own_cgroups.hierarchies() if found.controllers in ("", "memory")]
    return measure(lambda name: Path("/proc", name).read_text(), held, own, _HARNESS_MIB)


def of_virtual_machine(read: Callable[[str], str]) -> Room | None:
    try:
        return replace(measure(lambda name: read(f"/proc/{name}"), UNSEEN_INSTANCES), virtual=True)
    except HarnessError:
        return None


def measure(read_proc: Callable[[str], str], held: int, cgroups: Sequence[Path] = (), kept_back: int = 0) -> Room:
    """`read_proc` gives the text of a file under the /proc of the machine that runs the nodes."""
    limits = {}
    for sysctl in inotify.LIMITS:
        with suppress(OSError):
            limits[sysctl] = int(read_proc(inotify.file_of(sysctl)))
    sysctl, instances = min(limits.items(), key=lambda limit: limit[1], default=(Room.sysctl, Room.instances))
    of_machine: tuple[int, Path | None] = (_counters(read_proc("meminfo"))["MemAvailable"] * 1024, None)
    memory, cgroup = min([of_machine, *_left_in(cgroups)], key=lambda left: left[0])
    return Room(Amount(instances - held, memory // _MIB - kept_back), sysctl, instances, cgroup)


def _left_in(cgroups: Sequence[Path]) -> Iterator[tuple[int, Path]]:
    """The bytes that each limit on a cgroup or above it leaves. Cached files give way, so they are not counted."""
    for group in (found for own in cgroups for found in (own, *own.parents)):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            # An unlimited cgroup says `max`.
            with suppress(OSError, ValueError):
                limit, use = int((group / name).read_text()), _counters((group / "memory.stat").read_text())
                parts = ("total_rss", "total_shmem") if "total_rss" in use else ("anon", "shmem")
                yield limit - sum(use.get(part, 0) for part in parts), group


def _counters(text: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^(\w+):?\s+(\d+)", text, re.MULTILINE)}
