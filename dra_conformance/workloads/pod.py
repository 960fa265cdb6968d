"""A pod, with what a check asks of it and waits for."""

import time
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from dra_conformance.audit.cores import parse_cpu_list
from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.needs import Feature
from dra_conformance.errors import HarnessError
from dra_conformance.kube import journal, kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.exec_errors import CommandDidNotEnd, ContainerNotRunning
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, Signal, hold, wait_for
from dra_conformance.text import shown
from dra_conformance.workloads import pod_status
from dra_conformance.workloads.claim import AllocatedDevice, Claim
from dra_conformance.workloads.pod_status import is_running

CONTAINER = "main"
FINALIZER = "dra-conformance.test/keep-visible"
_TOUCH_KEY = "dra-conformance.test/touched"
_TOUCH_SECONDS = 1.0
_EVENTS_SHOWN = 6
_DENIED_TO_NODE = "no relationship found between node"


class Pod:
    def __init__(self, cluster: Cluster, created: Object) -> None:
        self._cluster, self._api = cluster, cluster.api
        self.name: str = created["metadata"]["name"]
        self.namespace: str = created["metadata"]["namespace"]
        self.uid: str = created["metadata"]["uid"]
        self._last_seen = created
        self._noted: dict[str, str] = {}
        self._touched_at = time.monotonic()
        self._denials = 0

    def __repr__(self) -> str:
        return f"pod {self.name}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pod) and other.uid == self.uid

    def __hash__(self) -> int:
        return hash(self.uid)

    # What it is now

    def object(self) -> Object | None:
        found = self._api.get(kinds.POD, self.name, self.namespace)
        if found and found["metadata"]["uid"] != self.uid:
            found = None
        self._note(found)
        self._last_seen = found or self._last_seen
        return found

    def status(self) -> Object:
        return dict(self._present().get("status", {}))

    def phase(self) -> str:
        return objects.phase(self._present())

    def node_name(self) -> str | None:
        return self._present()["spec"].get("nodeName")  # type: ignore[no-any-return]

    def condition(self, name: str) -> Object:
        return objects.condition(self._present(), name)

    def container_id(self) -> str:
        return str(self.status()["containerStatuses"][0]["containerID"])

    def is_running(self) -> bool:
        return (pod := self.object()) is not None and is_running(pod)

    def container_answers(self, container: str = CONTAINER) -> bool:
        """A broken path to `exec` raises: it says nothing about the container."""
        return self._output_if_running("echo", "alive", container=container) == "alive\n"

    def is_placed(self) -> bool | None:
        """None until the scheduler has placed it or refused it."""
        pod = self._present()
        return True if pod["spec"].get("nodeName") else False if pod_status.refusal(pod) else None

    def is_being_deleted(self) -> bool:
        """True also once it is gone."""
        return (pod := self.object()) is None or "deletionTimestamp" in pod["metadata"]

    def claims(self) -> list[Claim]:
        """Known also after the pod is gone."""
        if len(objects.claim_names(self._last_seen)) < len(self._last_seen["spec"].get("resourceClaims", [])):
            self.object()
        return [Claim(self._api, self.namespace, name) for name in objects.claim_names(self._last_seen)]

    def names_claims(self) -> bool:
        """True also while a claim has yet to be made from its template."""
        return bool(self._last_seen["spec"].get("resourceClaims"))

    def allocated_device(self) -> AllocatedDevice:
        devices = [device for claim in self.claims() for device in claim.devices()]
        assert len(devices) == 1, f"Expected one device for {self}, but it has: {shown(devices)}"
        return devices[0]

    def device_health(self) -> dict[str, str]:
        """The health in the pod's status, by resource ID."""
        return pod_status.health(self._present())

    def claimed_amounts(self) -> dict[str, dict[str, Decimal]]:
        """What its status says that its claims take of the node's own resources: by claim, then by resource."""
        return pod_status.claimed_amounts(self._present(), self._cluster.names(Feature.NODE_ALLOCATABLE)["amounts"])

    def claimed_total(self) -> dict[str, Decimal]:
        """The same for all its claims together, by resource. From 1.38 its status has only this."""
        return pod_status.claimed_total(self._present(), self._cluster.names(Feature.NODE_ALLOCATABLE)["amounts"])

    def events(self) -> list[Object]:
        return self._api.all(kinds.EVENT, self.namespace, fields=f"involvedObject.uid={self.uid}")

    def logs(self) -> str | None:
        """None when the kubelet says that it has none to give."""
        try:
            text = self._api.raw("GET", f"{kinds.POD.path(self.namespace, self.name)}/log").decode(errors="replace")
        except ApiError as error:
            if error.status in (400, 404):
                return None
            raise
        return None if text.startswith("unable to retrieve container logs") else text

    def exec(self, *command: str, container: str = CONTAINER) -> str:
        code, output = self._api.exec(self.namespace, self.name, container, list(command))
        if code:
            raise HarnessError(f"{' '.join(command)} exited with {code} in {self}: {output}")
        return output

    def env(self, container: str = CONTAINER) -> dict[str, str]:
        """The environment of the container's first process."""
        variables = self.exec("cat", "/proc/1/environ", container=container).split("\0")
        return {name: value for name, _, value in (variable.partition("=") for variable in variables if variable)}

    def allowed_cores(self) -> frozenset[int]:
        return parse_cpu_list(self.exec("grep", "Cpus_allowed_list", "/proc/1/status").partition(":")[2])

    # Acting on it

    def delete(self, *, force: bool = False) -> None:
        self.object()
        self._api.delete(kinds.POD, self.name, self.namespace, **({"gracePeriodSeconds": 0} if force else {}))

    def lift_scheduling_gates(self) -> None:
        self._api.patch(kinds.POD, self.name, self.namespace, {"spec": {"schedulingGates": None}})

    def evict(self) -> None:
        """As `kubectl drain` does."""
        self.object()
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": self.name}}
        self._api.raw("POST", f"{kinds.POD.path(self.namespace, self.name)}/eviction", eviction)

    def restart_container(self) -> None:
        """End the container's first process, and wait for the kubelet to start another."""
        # /tmp goes with the container.
        self.exec("sh", "-c", "echo > /tmp/old-container")

        def output_of(script: str) -> str | None:
            with suppress(CommandDidNotEnd):
                return self._output_if_running("sh", "-c", script)
            return None

        def is_new(_: Object) -> bool:
            return output_of("test -e /tmp/old-container || echo new") == "new\n"

        output_of("kill 1")
        self._wait("to run a new container", is_new, Deadline.POD_START)

    def keep_visible(self) -> None:
        """Add a finalizer, so that the pod's last state can be read after something deletes it."""
        finalizers = [*self._present()["metadata"].get("finalizers", []), FINALIZER]
        self._api.patch(kinds.POD, self.name, self.namespace, {"metadata": {"finalizers": finalizers}})

    def prompt_kubelet(self, *, always: bool = False) -> None:
        """Where the kubelet's pace could not be set, have it look at the pod again by changing an annotation."""
        if time.monotonic() - self._touched_at < _TOUCH_SECONDS:
            return
        if always or not self._cluster.retries_by_itself or (self._cluster.needs.stock_sync and self._newly_denied()):
            self.force_sync()

    def _newly_denied(self) -> bool:
        """A kubelet may read a claim before the node authorizer knows of the pod. A stock one then waits a minute."""
        denials = sum(event.get("count", 1) for event in self.events() if _DENIED_TO_NODE in event.get("message", ""))
        earlier, self._denials = self._denials, denials
        return denials > earlier

    def force_sync(self) -> None:
        """Have the kubelet look at the pod now."""
        self._touched_at = time.monotonic()
        if (pod := self.object()) and pod["spec"].get("nodeName"):
            touch = {"metadata": {"annotations": {_TOUCH_KEY: str(time.time())}}}
            try:
                self._api.patch(kinds.POD, self.name, self.namespace, touch)
            except ApiError as error:
                if error.status != 404:
                    raise

    # Waiting

    def wait_until_running(self, *, before: Signal | None = None) -> None:
        pod = self._wait("to run", lambda pod: is_running(pod) or objects.has_ended(pod), Deadline.POD_START, before)
        assert is_running(pod), f"Expected {self} to run, but it ended.\n{self.describe(pod)}"

    def wait_until_container_answers(self, container: str = CONTAINER, *, before: Signal | None = None) -> None:
        """Until a command runs in it. Unlike `wait_until_running`, this does not rest on the pod's status."""
        self._wait(
            f"to have its container {container} running",
            lambda _: self.container_answers(container),
            Deadline.POD_START,
            before,
        )

    def wait_until_restarted(self, old_container_id: str, *, before: Signal | None = None) -> None:
        def replaced(pod: Object) -> bool:
            return is_running(pod) and pod["status"]["containerStatuses"][0]["containerID"] != old_container_id

        self._wait("to run a new container", replaced, Deadline.POD_START, before)

    def wait_until_failed(self, reason: str | None = None, *, before: Signal | None = None) -> None:
        pod = self._wait("to fail", objects.has_ended, Deadline.POD_END, before)
        as_expected = objects.phase(pod) == "Failed" and reason in (None, pod["status"].get("reason"))
        assert as_expected, f"Expected {self} to fail{f' with {reason}' if reason else ''}.\n{self.describe(pod)}"

    def wait_until_succeeded(self) -> None:
        pod = self._wait("to succeed", objects.has_ended, Deadline.POD_END)
        assert objects.phase(pod) == "Succeeded", f"Expected {self} to succeed.\n{self.describe(pod)}"

    def wait_for_scheduler(self, may_refuse_with: str) -> None:
        """Until the scheduler has either placed the pod, or refused it for this reason."""
        self._wait(
            f"to be placed, or refused with {may_refuse_with!r}",
            lambda pod: pod["spec"].get("nodeName") or may_refuse_with in pod_status.refusal(pod),
        )

    def wait_until_unschedulable(self, containing: str = "cannot allocate all claims") -> None:
        self.wait_for_scheduler(containing)
        self.assert_unschedulable(containing)

    def assert_unschedulable(self, containing: str) -> None:
        pod = self._present()
        refused = not pod["spec"].get("nodeName") and containing in pod_status.refusal(pod)
        assert refused, f"Expected the scheduler to refuse {self} with {containing!r}.\n{self.describe(pod)}"

    def wait_until_being_deleted(self, *, before: Signal | None = None) -> None:
        wait_for(
            f"{self} to be deleted",
            self.object,
            lambda pod: pod is None or "deletionTimestamp" in pod["metadata"],
            describe=self.describe,
            before=before,
        )

    def wait_until_gone(self, deadline: Deadline = Deadline.POD_END) -> None:
        wait_for(f"{self} to be gone", self._look, lambda pod: pod is None, deadline, describe=self.describe)

    def wait_for_event(self, reason: str, containing: str = "", deadline: Deadline = Deadline.REACTION) -> None:
        def look() -> list[Object]:
            # The kubelet's first try may have failed for another reason.
            self.prompt_kubelet()
            return self.events()

        def matches(events: list[Object]) -> bool:
            return any(event.get("reason") == reason and containing in event.get("message", "") for event in events)

        wait_for(
            f"an event {reason} with {containing!r} on {self}",
            look,
            matches,
            deadline,
            describe=lambda _: self.describe(self.object()),
        )

    def wait_for_health(
        self, device: str, health: str, deadline: Deadline = Deadline.REACTION, *, prompting: bool = False
    ) -> None:
        """With `prompting`, the kubelet is made to look at the pod meanwhile, whatever its own pace."""

        def shows(pod: Object) -> bool:
            self.prompt_kubelet(always=prompting)
            return pod_status.health_of(pod, device) == health

        self._wait(f"to show {device} as {health}", shows, deadline)

    def wait_for_health_message(self, device: str, message: str) -> None:
        what = f"to say {message[:40]!r} of {device}"
        self._wait(what, lambda pod: pod_status.health_of(pod, device, "message") == message)

    def health_of(self, device: str) -> str | None:
        return pod_status.health_of(self._present(), device)

    def wait_for_log(self, containing: str) -> None:
        wait_for(f"{containing!r} in the log of {self}", self.logs, lambda log: containing in (log or ""))

    def wait_until_logs_are_gone(self) -> None:
        """A dead container and its log mostly go at once. Those that the kubelet misses go at its next collection."""
        wait_for(f"{self} to have no logs", self.logs, lambda log: log is None, Deadline.CONTAINER_GC)

    def keeps_health(self, device: str, health: str, *, until: Signal) -> None:
        self._hold(
            f"to keep showing {device} as {health}", lambda pod: pod_status.health_of(pod, device) == health, until
        )

    def stays_pending(self, *, until: Signal) -> None:
        self._hold("to stay Pending", lambda pod: objects.phase(pod) == "Pending", until)

    def stays_unbound(self, *, until: Signal) -> None:
        self._hold("to stay off the nodes", lambda pod: not pod["spec"].get("nodeName"), until)

    def stays_running(self, *, until: Signal) -> None:
        container = self.container_id()
        self._hold(
            "to keep running",
            lambda pod: is_running(pod) and pod["status"]["containerStatuses"][0]["containerID"] == container,
            until,
        )

    def stays_present(self, *, until: Signal) -> None:
        self._hold("to stay in the API", lambda _: True, until)

    def deletion(self) -> Signal:
        return Signal(f"{self} is deleted", self.is_being_deleted)

    def disappearance(self) -> Signal:
        return Signal(f"{self} is gone", lambda: self.object() is None, Deadline.POD_END)

    def start(self) -> Signal:
        return Signal(f"{self} runs", self.is_running, Deadline.POD_START)

    def next_status(self) -> Signal:
        """Fires when the kubelet has written a status that it worked out after this call."""
        # Only a change to the spec raises the generation, and a toleration is one that a running pod allows.
        touch = {"key": _TOUCH_KEY, "value": str(time.time_ns()), "effect": "PreferNoSchedule"}
        changes = {"spec": {"tolerations": [*self._present()["spec"].get("tolerations", []), touch]}}
        generation = self._api.patch(kinds.POD, self.name, self.namespace, changes)["metadata"]["generation"]
        return Signal(
            f"the kubelet writes the status of {self} anew",
            lambda: self.status().get("observedGeneration", 0) >= generation,
        )

    def describe(self, pod: Object | None) -> str:
        health = [f"health: {shown(found)}"] if pod and (found := pod_status.health(pod)) else []
        events = map(objects.describe_event, self.events()[-_EVENTS_SHOWN:])
        return "\n  ".join([objects.describe_pod(pod), *health, *events])

    def _note(self, pod: Object | None) -> None:
        """Put each change that a look finds on the timeline."""
        health = pod_status.health(pod or {})
        states = {
            "pods": (objects.describe_pod(pod) if pod else f"{self} is gone", objects.phase(pod or {}) == "Failed"),
            "health": (f"{self} shows {shown(health)}" if health else "", "Unhealthy" in health.values()),
        }
        for lane, (label, bad) in states.items():
            if label and self._noted.get(lane) != label:
                self._noted[lane] = label
                journal.note(lane, label, bad=bad)

    def _output_if_running(self, *command: str, container: str = CONTAINER) -> str | None:
        with suppress(ContainerNotRunning):
            code, output = self._api.exec(self.namespace, self.name, container, list(command))
            # A container that ends kills the commands in it.
            return None if code else output
        return None

    def _present(self) -> Object:
        pod = self.object()
        assert pod is not None, f"Expected {self} to exist, but it is gone.\n{self.describe(pod)}"
        return pod

    def _look(self) -> Object | None:
        self.prompt_kubelet()
        return self.object()

    def _wait(
        self,
        what: str,
        accept: Callable[[Object], Any],
        deadline: Deadline = Deadline.REACTION,
        before: Signal | None = None,
    ) -> Object:
        pod = wait_for(
            f"{self} {what}",
            self._look,
            lambda pod: pod is None or accept(pod),
            deadline,
            describe=self.describe,
            before=before,
        )
        assert pod is not None, f"Expected {self} {what}, but it was deleted.\n{self.describe(pod)}"
        return pod

    def _hold(self, what: str, accept: Callable[[Object], bool], until: Signal) -> None:
        hold(
            f"{self} {what}",
            self._look,
            lambda pod: pod is not None and accept(pod),
            until=until,
            describe=self.describe,
        )
