"""The node that the driver under test runs on, through its agent's vendor tools."""

from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.handle import RUN_LABEL
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.waiting import Deadline, wait_for
from dra_conformance.under_test.profile.model import LoadedProfile
from node_agent import protocol

Registration = protocol.Registration


class Site:
    def __init__(self, cluster: Cluster, loaded: LoadedProfile, run_id: str) -> None:
        self.cluster, self.api, self.node = cluster, cluster.api, cluster.nodes[0]
        self.agent = self.node.agent
        self.loaded, self.profile, self.name = loaded, loaded.profile, loaded.profile.driver
        self.run_id, self.labels = run_id, {RUN_LABEL: run_id}
        # On a cluster that people use, a call that the kubelet did not make needs the user's leave.
        self.is_ours = cluster.handle.backend != "existing"
        self.may_call = self.is_ours or cluster.needs.touches_driver

    def registrations(self, name_part: str = "") -> list[Registration]:
        return self.agent.call(protocol.Registrations(name_part, self.may_call, Deadline.LEAK.seconds))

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

    def hook_command(self, script: str, device: str = "") -> protocol.RunCommand:
        environment = {"DRIVER_NAME": self.name, "DEVICE": device}
        return protocol.RunCommand(
            ["/bin/sh", "-ec", script], environment, str(self.loaded.folder), Deadline.DRIVER_START.seconds
        )

    def hook(self, name: str, script: str, device: str = "") -> str:
        return self.hook_output(name, self.agent.call(self.hook_command(script, device)))

    def hook_output(self, name: str, done: protocol.CommandResult) -> str:
        if done.code != 0:
            how = f"did not end within {Deadline.DRIVER_START}" if done.code is None else f"exited with {done.code}"
            raise UsageError(f"The profile's hook {name} {how}:\n{done.output[-2000:]}")
        return done.output

    def is_connected_to_nri(self, running: Registration | None) -> bool:
        facts = self.agent.call(protocol.GetProcessFacts(running.pid)) if running else None
        return facts is not None and facts.connected_to_nri

    def _is_drivers(self, entry: Registration) -> bool:
        return entry.name == self.name if self.may_call else entry.socket.rpartition("/")[2].startswith(self.name)
