"""Keeps ordinary containers off the cores that claims hold."""

from contextlib import suppress
from pathlib import Path

from node_common.api import NodeApi, NodeApiError, claim_path
from node_common.checkpoint import PreparedClaim, Refusal, read_checkpoint
from node_common.home import Home
from node_common.node_root import on_node
from node_common.script import Script


def free_cores(script: Script, prepared: dict[str, PreparedClaim]) -> set[int]:
    held = {core for claim in prepared.values() for grant in claim.grants for core in grant.cores}
    return {core for device in script.devices for core in device.cores} - held


class SharedPool:
    """Only pods in a claim's own namespace are moved, so that bystanders on a shared cluster are left alone."""

    def __init__(self, home: Home, api: NodeApi, *, gives_back: bool = True) -> None:
        self._home, self._api, self._gives_back = home, api, gives_back
        self._has_claim: dict[str, bool] = {}

    def tick(self) -> None:
        # A cgroup may go while it is searched. After that or any other failure, the next tick looks again.
        with suppress(Refusal, NodeApiError, OSError):
            self._confine_other_pods()

    def _confine_other_pods(self) -> None:
        namespaces = {claim.namespace for claim in read_checkpoint(self._home).values()}
        # The kubelet names each pod's log folder namespace_name_uid.
        folders = (logs for namespace in namespaces for logs in on_node("/var/log/pods").glob(f"{namespace}_*"))
        pods = {logs.name.rpartition("_")[2] for logs in folders}
        # Read again: a pod's claims are prepared before its log folder is made, so none of theirs is missing now.
        prepared = read_checkpoint(self._home)
        holders = self._holders(prepared) if pods - set(self._has_claim) else set()
        for pod in self._has_claim.keys() - pods if self._gives_back else ():
            if not self._has_claim[pod]:
                _set_cores(pod, None)
        self._has_claim = {pod: self._has_claim.get(pod, pod in holders) for pod in pods}
        if free := free_cores(self._home.script(), prepared):
            for pod in pods:
                if not self._has_claim[pod]:
                    _set_cores(pod, free)

    def _holders(self, prepared: dict[str, PreparedClaim]) -> set[str]:
        """The kubelet does not call the driver for the second pod of a claim, so only the claim tells of that pod."""
        holders: set[str] = set()
        for claim in prepared.values():
            found = self._api.find(claim_path(claim.namespace, claim.name)) or {}
            holders.update(claim.pods, (user["uid"] for user in found.get("status", {}).get("reservedFor", [])))
        return holders


def _set_cores(pod_uid: str, cores: set[int] | None) -> None:
    """With None, its containers get all that the pod has."""
    root = on_node("/sys/fs/cgroup")
    root = root / "cpuset" if (root / "cpuset").is_dir() else root
    for pod_group in _groups_named(root, f"*pod{pod_uid.replace('-', '[-_]')}*"):
        for container in pod_group.glob("*/cpuset.cpus"):
            with suppress(OSError):
                of_pod = pod_group / "cpuset.cpus"
                container.write_text(",".join(map(str, sorted(cores))) if cores else of_pod.read_text())


def _groups_named(root: Path, pattern: str) -> list[Path]:
    return [group for depth in (1, 2, 3) for group in root.glob("*kube*/" + "*/" * (depth - 1) + pattern)]
