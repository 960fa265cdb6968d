"""Do containers that were each promised their own cores run on the same ones?"""

import re
from collections import defaultdict
from collections.abc import Mapping, Set


def parse_cpu_list(text: str) -> frozenset[int]:
    """The kernel's list format, as in `Cpus_allowed_list`: `0-2,5`."""
    cores: set[int] = set()
    for part in filter(None, text.strip().split(",")):
        found = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else None
        if not span:
            raise ValueError(f"{text!r} is not a list of CPUs")
        cores.update(span)
    return frozenset(cores)


def shared_cores(cores_by_holder: Mapping[str, Set[int]]) -> dict[int, list[str]]:
    """Each core that has more than one holder, with its holders."""
    holders = defaultdict(list)
    for holder, cores in cores_by_holder.items():
        for core in cores:
            holders[core].append(holder)
    return {core: sorted(names) for core, names in sorted(holders.items()) if len(names) > 1}
