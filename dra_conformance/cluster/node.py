"""A node of a cluster in use, and what a check can do to it."""

from abc import ABC, abstractmethod

from dra_conformance.arguments import checks_arguments
from dra_conformance.cluster.access import ClusterAccess
from dra_conformance.cluster.agent import AgentClient
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import Signal, harness_duty, wait_for
from node_agent.protocol import KubeletCheckpoint, RemoveDeadRegistrations, RunCommand

_OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "value": "nodeshutdown", "effect": "NoExecute"}
_CHECKPOINT = "dra_manager_state"


def node_is_ready(node: Object | None) -> bool:
    """Ready, and past the taints that a starting node carries."""
    if node is None:
        return False
    conditions = {condition["type"]: condition["status"] for condition in node["status"].get("conditions", [])}
    taints = {taint["key"] for taint in node["spec"].get("taints", [])}
    starting = {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}
    return conditions.get("Ready") == "True" and not taints & starting


@checks_arguments
class Node(ABC):
    agent: AgentClient

    def __init__(self, cluster: ClusterAccess, name: str) -> None:
        self.cluster, self.name = cluster, name
        self.kubelet_stopped = False
        self.reboots = 0
        # What a pod needs to be let onto this node.
        self.tolerations: list[Object] = []
        self._powered_off = self._runtime_stopped = self._runs_previous_minor = False
        self._checkpoint_damaged = self._out_of_use = False

    # The kubelet

    def stop_kubelet(self) -> None:
        """Containers and drivers keep running."""
        self.cluster.require("restarts_kubelet")
        self.kubelet_stopped = True
        journal.note("faults", f"Stop the kubelet of {self.name}")
        self._stop_kubelet()

    def start_kubelet(self) -> None:
        self._start_kubelet()
        self.kubelet_stopped = False
        self._wait_until_back()

    def restart_kubelet(self) -> None:
        self.stop_kubelet()
        self.start_kubelet()

    def try_to_start_kubelet(self) -> str | None:
        """The last line of its log if it exits, and it then counts as stopped. None if it comes up."""
        self._start_kubelet_that_may_exit()
        with harness_duty():
            wait_for(
                f"the kubelet of {self.name} to come up or to exit",
                lambda: self._kubelet_answers() or self._last_line_of_exited_kubelet(),
                deadline=Deadline.NODE_START,
            )
        last_line = None if self._kubelet_answers() else self._last_line_of_exited_kubelet()
        self._stop_kubelet()
        if last_line is None:
            self.start_kubelet()
        return last_line

    def downgrade_kubelet(self) -> None:
        """Restart it as the minor version before the run's."""
        self._change_kubelet(previous_minor=True)

    def upgrade_kubelet(self) -> None:
        """Restart it as the run's own version."""
        self._change_kubelet(previous_minor=False)

    def kubelet_minor_version(self) -> int:
        return int(self.object()["status"]["nodeInfo"]["kubeletVersion"].split(".")[1])

    def damage_checkpoint(self) -> None:
        """Cut the kubelet's DRA checkpoint short, as a failing disk might."""
        self._change_checkpoint("Damage", 'head -c 100 "$1" > "$1.cut" && mv "$1.cut" "$1"')
        self._checkpoint_damaged = True

    def remove_checkpoint(self) -> None:
        self._change_checkpoint("Remove", 'rm "$1"')
        self._checkpoint_damaged = False

    # The container runtime

    def stop_runtime(self) -> None:
        """Containers keep running."""
        self.cluster.require("outages")
        journal.note("faults", f"Stop containerd on {self.name}")
        self._runtime_stopped = True
        self._stop_runtime()

    def start_runtime(self) -> None:
        journal.note("faults", f"Start containerd on {self.name}")
        self._start_runtime()
        self._runtime_stopped = False
        self._wait_until_back()

    def report_of_runtime_outage(self) -> Signal:
        def is_reported() -> bool:
            return "container runtime" in objects.condition(self.object(), "Ready").get("message", "")

        return Signal("the kubelet reports that the runtime is down", is_reported, Deadline.KUBELET_GRACE)

    # The machine

    def reboot(self) -> None:
        """Containers die, /run is lost and /var/lib stays. Drivers stay down until they are started."""
        self.cluster.require("reboots")
        journal.note("faults", f"Reboot {self.name}")
        self._reboot()
        self.reboots += 1
        self.kubelet_stopped = self._runtime_stopped = self._powered_off = False
        self._wait_until_back()

    def power_off(self) -> None:
        """The first half of a reboot. Nothing on the node can be asked until `power_on`."""
        self.cluster.require("reboots")
        journal.note("faults", f"Power {self.name} off")
        self._powered_off = True
        self._power_off()

    def power_on(self) -> None:
        self.reboot()

    def wait_until_lost(self) -> None:
        """Until the node controller has given up on the node's heartbeats."""
        wait_for(
            f"{self.name} to be reported as lost",
            lambda: objects.condition(self.object(), "Ready"),
            lambda ready: ready.get("status") == "Unknown",
            Deadline.NODE_LOSS,
        )

    # The Node object

    def object(self) -> Object:
        found = self.cluster.api.get(kinds.NODE, self.name)
        if found is None:
            raise HarnessError(f"Node {self.name} is gone.")
        return found

    def architecture(self) -> str:
        return str(self.object()["status"]["nodeInfo"]["architecture"])

    def cordon(self) -> None:
        self._take_out_of_use("Cordon", {"unschedulable": True})

    def mark_out_of_service(self) -> None:
        self._take_out_of_use("Mark as out of service", {"taints": [*self._other_taints(), _OUT_OF_SERVICE]})

    def return_to_service(self) -> None:
        """Uncordon it, and remove the out-of-service taint."""
        spec = {"unschedulable": None, "taints": self._other_taints()}
        self.cluster.api.patch(kinds.NODE, self.name, None, {"spec": spec})
        self._out_of_use = False

    def delete_object(self) -> None:
        """Its kubelet must be down. The next one to start makes the Node anew."""
        self.cluster.require("deletes_node")
        if not (self.kubelet_stopped or self._powered_off):
            raise HarnessError(f"Stop the kubelet of {self.name} before its Node is deleted.")
        journal.note("faults", f"Delete the Node {self.name}")
        self.cluster.api.delete(kinds.NODE, self.name)

    # After the check

    def bring_within_reach(self) -> None:
        if self._powered_off:
            self.power_on()
        if self._runtime_stopped:
            self.start_runtime()

    def restore(self) -> None:
        self.bring_within_reach()
        if self._checkpoint_damaged and self.kubelet_stopped:
            self.remove_checkpoint()
        if self._runs_previous_minor:
            self.upgrade_kubelet()
        if self.kubelet_stopped:
            self.start_kubelet()
        if self._out_of_use:
            self.return_to_service()
        if self.reboots:
            # The driver under test died in the reboot too, and stays down until a check wants it.
            self.agent.call(RemoveDeadRegistrations())

    def close(self) -> None:  # noqa: B027
        """Let go of connections to the node."""

    def _change_kubelet(self, *, previous_minor: bool) -> None:
        self.cluster.require("upgrades")
        journal.note("faults", f"{'Downgrade' if previous_minor else 'Upgrade'} the kubelet of {self.name}")
        self._stop_kubelet()
        self._runs_previous_minor = previous_minor
        self.start_kubelet()

    def _change_checkpoint(self, verb: str, script: str) -> None:
        if not (self.kubelet_stopped and self.agent.call(KubeletCheckpoint())):
            raise HarnessError(f"The kubelet of {self.name} must be stopped, and have a DRA checkpoint.")
        journal.note("faults", f"{verb} the kubelet's DRA checkpoint")
        command = ["sh", "-c", script, "sh", f"{self.cluster.handle.kubelet_root}/{_CHECKPOINT}"]
        done = self.agent.call(RunCommand(command, {}, "/", Deadline.API_CALL.seconds))
        if done.code != 0:
            raise HarnessError(f"Cannot change the DRA checkpoint of {self.name}: {done.output}")

    def _take_out_of_use(self, verb: str, spec: Object) -> None:
        self.cluster.require("drains")
        journal.note("faults", f"{verb}: {self.name}")
        self._out_of_use = True
        self.cluster.api.patch(kinds.NODE, self.name, None, {"spec": spec})

    def _other_taints(self) -> list[Object]:
        return [taint for taint in self.object()["spec"].get("taints", []) if taint["key"] != _OUT_OF_SERVICE["key"]]

    def _kubelet_answers(self) -> bool:
        try:
            self.cluster.api.raw("GET", f"{kinds.NODE.path(name=self.name)}/proxy/healthz")
        except ApiError:
            return False
        return True

    def _wait_until_back(self) -> None:
        with harness_duty():
            wait_for(
                f"the kubelet of {self.name} to be back",
                lambda: self._kubelet_answers() and node_is_ready(self.object()),
                deadline=Deadline.NODE_START,
            )

    @abstractmethod
    def _stop_kubelet(self) -> None: ...

    @abstractmethod
    def _start_kubelet(self) -> None: ...

    @abstractmethod
    def _reboot(self) -> None:
        """Also starts a node that is powered off."""

    # A backend that lacks these refuses the checks that need them.

    def _start_kubelet_that_may_exit(self) -> None:
        raise NotImplementedError

    def _last_line_of_exited_kubelet(self) -> str | None:
        raise NotImplementedError

    def _stop_runtime(self) -> None:
        raise NotImplementedError

    def _start_runtime(self) -> None:
        raise NotImplementedError

    def _power_off(self) -> None:
        raise NotImplementedError
