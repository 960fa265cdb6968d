"""How many checks and clusters at once suit this machine's cores."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dra_conformance.cluster import own_cgroups

# Beyond this many, the longest checks alone decide how long a run takes.
_MOST_CORES = 4


def workers(cores: int) -> int:
    """Checks mostly wait for Kubernetes, so there are more workers than cores."""
    return 2 + 4 * min(cores, _MOST_CORES)


def workers_without_driver(cores: int) -> int:
    """No check then sweeps, and they wait even more."""
    return workers(cores) + 2


def workers_of_quick_run(cores: int) -> int:
    """Each starts a cluster, which costs as much as ten of its checks."""
    return 2 + min(cores, _MOST_CORES)


def native_clusters(cores: int) -> int:
    """Each check of a driver has a cluster to itself."""
    return 1 + 3 * min(cores, _MOST_CORES)


def kind_clusters(cores: int) -> int:
    """Each is at least two containers, and takes many times as long to start as a native one."""
    return 1 + min(cores, _MOST_CORES)


def usable() -> int:
    """A container may see all of the machine's cores, and have a quota of a few."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    own = [found.own for found in own_cgroups.hierarchies() if {"", "cpu"} & set(found.controllers.split(","))]
    return min([len(os.sched_getaffinity(0)), *quotas(own)])


def quotas(cgroups: Sequence[Path]) -> Iterator[int]:
    """The cores that each limit on a cgroup or above it allows."""
    for group in (found for own in cgroups for found in (own, *own.parents)):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            # An unlimited cgroup says `max` or -1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in names for word in (group / name).read_text().split())
                if quota > 0:
                    yield math.ceil(quota / period)
