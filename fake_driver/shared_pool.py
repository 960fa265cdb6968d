"""Keeps ordinary containers off the cores that claims hold."""

from contextlib import suppress
from pathlib import Path

from fake_driver.home import Home
from fake_driver.ledger import read_checkpoint
from fake_driver.node_root import on_node


def confine_other_pods(home: Home) -> None:
    """Only pods in a claim's own namespace are moved, so that bystanders on a shared cluster are left alone."""
    prepared = read_checkpoint(home).values()
    held = {core for claim in prepared for grant in claim.grants for core in grant.cores}
    free = {core for device in home.script().devices for core in device.cores} - held
    if not (held and free):
        return
    holders = {pod for claim in prepared for pod in claim.pods}
    for namespace in {claim.namespace for claim in prepared}:
        # The kubelet names each pod's log folder namespace_name_uid.
        for logs in on_node("/var/log/pods").glob(f"{namespace}_*"):
            if (uid := logs.name.rpartition("_")[2]) not in holders:
                # A cgroup may go while it is searched. The next tick looks again.
                with suppress(OSError):
                    _confine(uid, free)


def _confine(pod_uid: str, cores: set[int]) -> None:
    root = on_node("/sys/fs/cgroup")
    root = root / "cpuset" if (root / "cpuset").is_dir() else root
    for pod_group in _groups_named(root, f"*pod{pod_uid.replace('-', '[-_]')}*"):
        for container in pod_group.glob("*/cpuset.cpus"):
            with suppress(OSError):
                # One that has a single core is pinned already, as the second user of a shared claim.
                if not container.read_text().strip().isdigit():
                    container.write_text(",".join(map(str, sorted(cores))))


def _groups_named(root: Path, pattern: str) -> list[Path]:
    return [group for depth in (1, 2, 3) for group in root.glob("*kube*/" + "*/" * (depth - 1) + pattern)]
