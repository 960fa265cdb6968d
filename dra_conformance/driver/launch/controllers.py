"""A controller that is a companion of the driver's program, or a workload of its install."""

import copy
import signal
from collections.abc import Callable
from contextlib import suppress

from dra_conformance.driver.launch import routing, webhooks
from dra_conformance.driver.launch.driver_controller import DriverController
from dra_conformance.driver.launch.ending import Ending, Exited, Killed, of_return_code
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.launch.pods import output_of
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, harness_duty, wait_for
from dra_conformance.workloads.pod_templates import CONTROLLERS, is_a
from node_agent import protocol
from node_agent.protocol import ApiRoute

# The kubelet sends these when a liveness probe fails, as it may without an API server.
_OF_THE_KUBELET = (signal.SIGTERM, signal.SIGKILL)
_BY_SIGNAL = 128


class CompanionController(DriverController):
    def __init__(self, client: NodeClient, program: str, start: Callable[[ApiRoute | None], None]) -> None:
        self._client, self._program, self._start = client, program, start
        self.name, self._earlier_output = program.rpartition("+")[2], ""

    def stop(self, *, kill: bool) -> None:
        self._client.call(protocol.StopProgram(self._program, kill, Deadline.DRIVER_REACTION.seconds))

    def start(self, route: ApiRoute | None) -> None:
        self._earlier_output = self._client.call(protocol.ProgramOutput(self._program))
        self._start(route)

    def ending(self) -> Ending | None:
        state = self._client.call(protocol.GetProgramState(self._program))
        return None if state is None or state.exit_code is None else of_return_code(state.exit_code)

    def output(self) -> str:
        return self._client.call(protocol.ProgramOutput(self._program)).removeprefix(self._earlier_output)

    def is_kubelet_plugin(self) -> bool:
        state = self._client.call(protocol.GetProgramState(self._program))
        return state is not None and any(found.session == state.pid for found in self._client.registrations())


class WorkloadController(DriverController):
    """A Deployment or a StatefulSet. All of its replicas stop and start together."""

    def __init__(
        self, client: NodeClient, installed: InstalledObjects, workload: Object, pods: Callable[[], list[Object]]
    ) -> None:
        self._client, self._api, self._pods = client, client.api, pods
        self.name, self._spec = workload["metadata"]["name"], workload["spec"]
        kind = next(kind for kind in CONTROLLERS if is_a(workload, kind))
        self._path = kind.path(workload["metadata"]["namespace"], self.name)
        self._webhooks = installed.present(*webhooks.CONFIGURATIONS)
        self.serves_webhook = webhooks.is_served_by(client.api, self._webhooks, workload)

    def stop(self, *, kill: bool) -> None:
        """On a node without our agent, a pod that is to be killed gets SIGTERM, and SIGKILL 2 s later."""
        for pod in self._pods() if kill else ():
            self._client.call(protocol.KillPod(pod["metadata"]["uid"]))
        self._replace(replicas=0)

        def remaining() -> list[Object]:
            pods = self._pods()
            for metadata in (pod["metadata"] for pod in pods if kill):
                if metadata.get("deletionGracePeriodSeconds", 0) > 1:
                    self._api.delete(kinds.POD, metadata["name"], metadata["namespace"], gracePeriodSeconds=1)
            return pods

        self._wait_for_pods("to go", remaining, lambda pods: not pods)

    def start(self, route: ApiRoute | None) -> None:
        template = copy.deepcopy(self._spec["template"])
        if route:
            routing.route_through(route, template)
        self._replace(template=template, replicas=self._spec["replicas"])
        self._wait_for_pods("to start", self._pods, lambda pods: any(map(_has_started, pods)))
        if route is None:
            with suppress(WaitTimeout):
                wait_for(f"{self.name} to be ready", self._is_ready, deadline=Deadline.POD_START)

    def ending(self) -> Ending | None:
        states = (one.get(key, {}) for pod in self._pods() for one in _statuses(pod) for key in ("state", "lastState"))
        return next((ending_of(state["terminated"]) for state in states if "terminated" in state), None)

    def output(self) -> str:
        return output_of(self._api, self._pods())

    def _is_ready(self) -> bool:
        if self.serves_webhook and webhooks.not_ready(self._api, self._webhooks):
            return False
        return any(_statuses(pod) and all(one["ready"] for one in _statuses(pod)) for pod in self._pods())

    def _replace(self, **fields: object) -> None:
        changes = [{"op": "replace", "path": f"/spec/{name}", "value": value} for name, value in fields.items()]
        self._api.raw("PATCH", self._path, changes, content_type="application/json-patch+json")

    def _wait_for_pods(self, what: str, look: Callable[[], list[Object]], done: Callable[[list[Object]], bool]) -> None:
        with harness_duty():
            wait_for(
                f"the pods of {self.name} {what}",
                look,
                done,
                Deadline.CLUSTER_START,
                describe=lambda pods: "\n  ".join(map(objects.describe_pod, pods)),
            )


def ending_of(terminated: Object) -> Ending:
    """Of a container, from its status."""
    if terminated.get("reason") == "OOMKilled":
        return Killed(signal.SIGKILL.value)
    code = terminated["exitCode"]
    number = code - _BY_SIGNAL
    return Killed(number) if 0 < number < signal.SIGRTMIN and number not in _OF_THE_KUBELET else Exited(code)


def _statuses(pod: Object) -> list[Object]:
    return list(pod.get("status", {}).get("containerStatuses", []))


def _has_started(pod: Object) -> bool:
    return any("waiting" not in one["state"] or one["restartCount"] for one in _statuses(pod))
