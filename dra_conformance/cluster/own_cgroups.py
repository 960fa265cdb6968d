"""Finds the cgroups of this process, on cgroup v1 and v2."""

from dataclasses import dataclass
from pathlib import Path

from node_common import mountinfo

# On v2 a cgroup that hands controllers down may hold no process, so the caller's wait in this leaf. The name lists
# the controllers that were turned on, so that whichever run is last can undo it all.
CALLERS = "dra-conformance-callers"


@dataclass(frozen=True)
class Hierarchy:
    # As /proc/self/cgroup spells them; empty on v2.
    controllers: str
    own: Path


def is_v2() -> bool:
    return Path("/sys/fs/cgroup/cgroup.controllers").exists()


def find_hierarchies(membership: str, mounts: list[mountinfo.Mount], v2: bool) -> list[Hierarchy]:
    """Where the process's own cgroups are. `membership` is the text of /proc/self/cgroup."""
    found = []
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        if v2 != (controllers == ""):
            continue
        for mount in reversed(mounts):
            serves = mount.type == "cgroup2" if v2 else set(controllers.split(",")) <= set(mount.options)
            if serves and mount.type.startswith("cgroup") and Path(path).is_relative_to(mount.root):
                own = mount.path / Path(path).relative_to(mount.root)
                found.append(Hierarchy(controllers, own.parent if own.name.startswith(CALLERS) else own))
                break
    return found


def hierarchies() -> list[Hierarchy]:
    return find_hierarchies(Path("/proc/self/cgroup").read_text(), mountinfo.of_process(), is_v2())
