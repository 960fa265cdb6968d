"""The node that the driver under test runs on, through its agent."""

from collections.abc import Sequence

from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.handle import RUN_LABEL
from dra_conformance.driver.profile.model import LoadedProfile, Profile
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.metrics import samples
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from node_agent import protocol
from node_agent.protocol import CommandResult, Registration


class NodeClient:
    def __init__(
        self, cluster: Cluster, loaded: LoadedProfile, run_id: str, node: int = 0, profile: Profile | None = None
    ) -> None:
        """`profile` is the loaded one as it reads for another DeviceClass, which may be another driver's."""
        self.cluster, self.api, self.node = cluster, cluster.api, cluster.nodes[node]
        self.loaded, self.profile = loaded, profile or loaded.profile
        self.name, self.first_driver = self.profile.driver, loaded.profile.driver
        self.run_id, self.labels = run_id, {RUN_LABEL: run_id}
        self.call = self.node.agent.call
        # On a cluster that people use, a call that the kubelet did not make needs the user's permission.
        self.may_call = cluster.dedicated or cluster.needs.touches_driver
        self.state_paths = self.profile.state_paths or [f"{cluster.handle.kubelet_root}/plugins/{self.name}"]

    def require_calls(self) -> None:
        if not self.may_call:
            raise HarnessError("A check that calls the driver's socket must declare Needs(touches_driver=True).")

    def require_disruptions(self) -> None:
        if not self.cluster.needs.touches_driver:
            raise HarnessError("A check that does this to the driver must declare Needs(touches_driver=True).")

    def registrations(self, name_part: str = "") -> list[Registration]:
        return self.call(protocol.Registrations(name_part, self.may_call, Deadline.DRIVER_REACTION.seconds))

    def for_second_node(self) -> "NodeClient":
        return NodeClient(self.cluster, self.loaded, self.run_id, node=1, profile=self.profile)

    def for_class(self, device_class: str, driver: str, selector: str | None = None) -> "NodeClient":
        profile = self.loaded.profile.for_class(device_class, driver, selector)
        return NodeClient(self.cluster, self.loaded, self.run_id, profile=profile)

    def for_first_driver(self) -> "NodeClient":
        return NodeClient(self.cluster, self.loaded, self.run_id)

    def registration(self) -> Registration | None:
        """That of the driver's newest instance, preferring one whose pod is to stay."""
        found = self.instances()
        leaving = self.pods_being_deleted() if len(found) > 1 else ()
        return next(reversed([one for one in found if one.pod not in leaving] or found), None)

    def pods_being_deleted(self) -> set[str]:
        """By UID. The kubelet may restart a killed container before it learns that its pod is deleted."""
        pods = self.api.each(kinds.POD, fields=f"spec.nodeName={self.node.name}")
        return {pod["metadata"]["uid"] for pod in pods if "deletionTimestamp" in pod["metadata"]}

    def instances(self) -> list[Registration]:
        """Oldest first."""
        found = [entry for entry in self.registrations(self.name) if self._is_drivers(entry)]
        if not found and self.may_call:
            found = [entry for entry in self.registrations() if entry.name == self.name]
        return found

    def kubelet_has(self, registration: Registration) -> bool:
        try:
            metrics = self.api.raw("GET", f"{kinds.NODE.path(name=self.node.name)}/proxy/metrics")
        except ApiError as error:
            if error.status not in (401, 403):
                raise
            metrics = b""
        plugins = [labels for labels, _ in samples(metrics.decode(), "plugin_manager_total_plugins")]
        name = registration.socket.rpartition("/")[2]
        has_it = any(one["socket_path"].endswith(name) and one["state"] == "actual_state_of_world" for one in plugins)
        # On an existing cluster the right is optional, and the metric may be turned off.
        return has_it or not (self.cluster.dedicated or plugins)

    def wait_until_kubelet_has(self, registration: Registration) -> None:
        """After quick restarts it may spend 10 s on the socket of an instance that is gone, and only then get to it."""
        wait_for(
            f"the kubelet to register {self.name}",
            # Twice: the kubelet lists a plugin for a moment before it drops one whose registration failed.
            lambda: self.kubelet_has(registration) and self.kubelet_has(registration),
            deadline=Deadline.DRIVER_START,
            describe=lambda _: f"{registration.socket} is not among its plugins. The kubelet's log says why.",
        )

    def command(self, command: Sequence[str], device: str = "") -> protocol.RunCommand:
        variables = {"DRIVER_NAME": self.first_driver, "DEVICE": device}
        return protocol.RunCommand(list(command), variables, str(self.loaded.folder), Deadline.DRIVER_START.seconds)

    def hook_command(self, script: str, device: str = "") -> protocol.RunCommand:
        return self.command(["/bin/sh", "-ec", script], device)

    def hook(self, name: str, script: str) -> str:
        return hook_output(name, self.call(self.hook_command(script)))

    def _is_drivers(self, entry: Registration) -> bool:
        return entry.name == self.name if self.may_call else entry.socket.rpartition("/")[2].startswith(self.name)


def hook_output(name: str, done: CommandResult) -> str:
    if done.code != 0:
        how = f"did not end within {Deadline.DRIVER_START}" if done.code is None else f"exited with {done.code}"
        raise UsageError(f"The profile's hook {name} {how}:\n{done.output[-2000:]}")
    return done.output
