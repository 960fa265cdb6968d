"""The node that the driver under test runs on, through its agent's vendor tools."""

from dataclasses import dataclass
from typing import Any

from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.handle import RUN_LABEL
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.waiting import Deadline, wait_for
from dra_conformance.under_test.profile.model import LoadedProfile


@dataclass(frozen=True)
class Registration:
    """A registration socket with a process behind it. The fields after `pod` are its answer to GetInfo."""

    socket: str
    pid: int
    since: float
    pod: str | None
    endpoint: str = ""
    type: str = ""
    name: str = ""
    supported_versions: tuple[str, ...] = ()

    @property
    def dra_versions(self) -> list[str]:
        """Those that the kubelet knows, in the driver's order of preference."""
        known = ("v1.DRAPlugin", "v1beta1.DRAPlugin")
        return [service.removesuffix(".DRAPlugin") for service in self.supported_versions if service in known]


class Site:
    def __init__(self, cluster: Cluster, loaded: LoadedProfile, run_id: str) -> None:
        self.cluster, self.api, self.node = cluster, cluster.api, cluster.nodes[0]
        self.loaded, self.profile, self.name = loaded, loaded.profile, loaded.profile.driver
        self.run_id, self.labels = run_id, {RUN_LABEL: run_id}
        # On a cluster that people use, a call that the kubelet did not make needs the user's leave.
        self.is_ours = cluster.handle.backend != "existing"
        self.may_call = self.is_ours or cluster.needs.touches_driver

    def tool(self, tool: str, /, **given: object) -> Any:
        return self.node.agent.call("vendor", tool=tool, given=given)

    def registrations(self, name_part: str = "") -> list[Registration]:
        found = self.tool("registrations" if self.may_call else "listening", name_part=name_part)
        return [
            Registration(**entry | {"supported_versions": tuple(entry.get("supported_versions", ()))})
            for entry in found
        ]

    def registration(self) -> Registration | None:
        """That of the driver's newest instance."""
        found = [entry for entry in self.registrations(self.name) if self._is_drivers(entry)]
        if not found and self.may_call:
            found = [entry for entry in self.registrations() if entry.name == self.name]
        return found[-1] if found else None

    def wait_until_kubelet_has(self, registration: Registration) -> None:
        """After quick restarts it may spend 10 s on the socket of an instance that is gone, and only then get to it."""
        entry = f'{registration.socket.rpartition("/")[2]}",state="actual_state_of_world"'

        def registered() -> bool:
            try:
                metrics = self.api.raw("GET", f"{kinds.NODE.path(name=self.node.name)}/proxy/metrics")
            except ApiError as error:
                if error.status not in (401, 403):
                    raise
                metrics = b""
            # On an existing cluster the right is optional, and the metric may be turned off.
            return entry.encode() in metrics or not (self.is_ours or b"plugin_manager_total_plugins" in metrics)

        wait_for(f"the kubelet to register {self.name}", registered, deadline=Deadline.DRIVER_START)

    def hook(self, name: str, script: str, device: str = "") -> str:
        done = self.tool(
            "run_hook",
            script=script,
            environment={"DRIVER_NAME": self.name, "DEVICE": device},
            folder=str(self.loaded.folder),
            seconds=Deadline.DRIVER_START.seconds,
        )
        if done["code"] != 0:
            how = (
                f"did not end within {Deadline.DRIVER_START}" if done["code"] is None else f"exited with {done['code']}"
            )
            raise UsageError(f"The profile's hook {name} {how}:\n{done['output'][-2000:]}")
        return str(done["output"])

    def _is_drivers(self, entry: Registration) -> bool:
        return entry.name == self.name if self.may_call else entry.socket.rpartition("/")[2].startswith(self.name)
