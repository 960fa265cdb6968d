"""A pod, with what a check does to it and waits for."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dra_conformance.arguments import checks_arguments
from dra_conformance.cluster.base import Cluster
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.exec_errors import CommandDidNotEnd
from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.observer import unobserved
from dra_conformance.waiting.waits import Signal, hold, wait_for
from dra_conformance.workloads import pod_status
from dra_conformance.workloads.pod_status import describe_containers, describe_health, describe_scheduling, is_running
from dra_conformance.workloads.pod_view import PodView

FINALIZER = "dra-conformance.test/keep-visible"
_TOUCH_KEY = "dra-conformance.test/touched"
_TOUCH_SECONDS = 1.0
_DENIED_TO_NODE = "no relationship found between node"


@checks_arguments
class Pod(PodView):
    def __init__(self, cluster: Cluster, created: Object) -> None:
        super().__init__(cluster, created)
        self._touched_at = time.monotonic()
        self._denials = 0

    # Acting on it

    def delete(self, *, force: bool = False) -> None:
        self.object()
        self._api.delete(kinds.POD, self.name, self.namespace, gracePeriodSeconds=0 if force else None)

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
        self._wait("to run a new container", is_new, Deadline.POD_START, awaited=describe_containers)

    def keep_visible(self) -> None:
        """Add a finalizer, so that the pod's last state can be read after something deletes it."""
        finalizers = [*self._present()["metadata"].get("finalizers", []), FINALIZER]
        self._api.patch(kinds.POD, self.name, self.namespace, {"metadata": {"finalizers": finalizers}})

    def prompt_kubelet(self, *, always: bool = False) -> None:
        """Where the kubelet's pace could not be set, have it look at the pod again by changing an annotation."""
        if time.monotonic() - self._touched_at < _TOUCH_SECONDS:
            return
        # A check that measures the stock pace must not hurry it.
        if always or (self._newly_denied() if self._cluster.needs.stock_sync else not self._cluster.dedicated):
            self.force_sync()

    @unobserved()
    def _newly_denied(self) -> bool:
        """A kubelet may read a claim before the node authorizer knows of the pod. A stock one then waits a minute."""
        denials = sum(event.get("count", 1) for event in self.events() if _DENIED_TO_NODE in event.get("message", ""))
        earlier, self._denials = self._denials, denials
        return denials > earlier

    @unobserved()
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
        pod = self._wait(
            "to run",
            lambda pod: is_running(pod) or objects.has_ended(pod),
            Deadline.POD_START,
            before,
            however_brief=True,
        )
        assert is_running(pod), f"Expected {self} to run, but it ended.\n{self.describe(pod)}"

    def wait_until_container_answers(self, container: str | None = None, *, before: Signal | None = None) -> None:
        """Until a command runs in it. Unlike `wait_until_running`, this does not rest on the pod's status."""
        self._wait(
            f"to have its container {container or self._container} running",
            lambda _: self.container_answers(container),
            Deadline.POD_START,
            before,
            awaited=lambda _: "no command runs in it",
        )

    def wait_until_container_ends(self) -> None:
        """Until no command runs in it, whatever the pod's status says."""
        wait_for(
            f"the container of {self} to end",
            self.container_answers,
            lambda runs: not runs,
            Deadline.POD_END,
            describe=lambda _: "it still runs",
        )

    def wait_until_restarted(self, old_container_id: str, *, before: Signal | None = None) -> None:
        def replaced(pod: Object) -> bool:
            return is_running(pod) and pod["status"]["containerStatuses"][0]["containerID"] != old_container_id

        self._wait("to run a new container", replaced, Deadline.POD_START, before, awaited=describe_containers)

    def wait_until_failed(self, reason: str | None = None, *, before: Signal | None = None) -> None:
        pod = self._wait("to fail", objects.has_ended, Deadline.POD_END, before, however_brief=True)
        as_expected = objects.phase(pod) == "Failed" and reason in (None, pod["status"].get("reason"))
        assert as_expected, f"Expected {self} to fail{f' with {reason}' if reason else ''}.\n{self.describe(pod)}"

    def wait_until_succeeded(self) -> None:
        pod = self._wait("to succeed", objects.has_ended, Deadline.POD_END, however_brief=True)
        assert objects.phase(pod) == "Succeeded", f"Expected {self} to succeed.\n{self.describe(pod)}"

    def wait_for_scheduler(self, may_refuse_with: str) -> None:
        """Until the scheduler has either placed the pod, or refused it for this reason."""
        self._wait(
            f"to be placed, or refused with {may_refuse_with!r}",
            lambda pod: pod["spec"].get("nodeName") or may_refuse_with in pod_status.refusal(pod),
            awaited=describe_scheduling,
        )

    def wait_for_scheduling_attempt(self) -> Object:
        """Returns the condition PodScheduled, whatever it says."""

        def was_tried(pod: Object) -> bool:
            condition = objects.condition(pod, "PodScheduled")
            return bool(condition) and condition.get("reason") != "SchedulingGated"

        pod = self._wait("to be tried by the scheduler", was_tried, awaited=describe_scheduling, however_brief=True)
        return objects.condition(pod, "PodScheduled")

    def wait_until_scheduled(self, *, before: Signal | None = None) -> None:
        self._wait(
            "to be scheduled",
            lambda pod: pod["spec"].get("nodeName"),
            before=before,
            awaited=describe_scheduling,
            however_brief=True,
        )

    def wait_until_unschedulable(self, containing: str = "cannot allocate all claims") -> None:
        self.wait_for_scheduler(containing)
        self.assert_unschedulable(containing)

    def assert_unschedulable(self, containing: str) -> None:
        pod = self._present()
        refused = not pod["spec"].get("nodeName") and containing in pod_status.refusal(pod)
        assert refused, (
            f"Expected the scheduler to refuse {self} with {containing!r}.\n{self.describe(pod, describe_scheduling)}"
        )

    def wait_until_being_deleted(self, *, before: Signal | None = None) -> None:
        wait_for(
            f"{self} to be deleted",
            self.object,
            lambda pod: pod is None or "deletionTimestamp" in pod["metadata"],
            describe=partial(self.describe, awaited=objects.describe_deletion),
            before=before,
            however_brief=True,
        )

    def wait_until_gone(self, deadline: Deadline = Deadline.POD_END) -> None:
        wait_for(
            f"{self} to be gone",
            self._look,
            lambda pod: pod is None,
            deadline,
            describe=partial(self.describe, awaited=objects.describe_deletion),
            however_brief=True,
        )

    def wait_for_event(self, reason: str, containing: str = "", deadline: Deadline = Deadline.REACTION) -> None:
        def look() -> list[Object]:
            # The kubelet's first try may have failed for another reason.
            self.prompt_kubelet()
            return self.events()

        def matches(events: list[Object]) -> bool:
            return any(event.get("reason") == reason and containing in event.get("message", "") for event in events)

        def describe(events: list[Object]) -> str:
            said = [event.get("message", "") for event in events if event.get("reason") == reason]
            return f"events with the reason {reason}: {shown(said)}\n  {self.describe(self.object())}"

        wait_for(
            f"an event {reason} with {containing!r} on {self}",
            look,
            matches,
            deadline,
            describe=describe,
            however_brief=True,
        )

    def wait_for_health(
        self, device: str, health: str, deadline: Deadline = Deadline.REACTION, *, prompting: bool = False
    ) -> None:
        """With `prompting`, the kubelet is made to look at the pod meanwhile, whatever its own pace."""

        def shows(pod: Object) -> bool:
            self.prompt_kubelet(always=prompting)
            return pod_status.health_of(pod, device) == health

        self._wait(f"to show {device} as {health}", shows, deadline, awaited=describe_health)

    def wait_for_health_message(self, device: str, message: str) -> None:
        what = f"to say {message[:40]!r} of {device}"
        self._wait(what, lambda pod: pod_status.health_of(pod, device, "message") == message, awaited=describe_health)

    def wait_for_log(self, containing: str) -> None:
        wait_for(
            f"{containing!r} in the log of {self}",
            lambda: self.logs() or "",
            lambda log: containing in log,
            describe=lambda log: log or f"no log\n  {self.describe(self.object())}",
        )

    def wait_until_logs_are_gone(self) -> None:
        """A dead container and its log mostly go at once. Those that the kubelet misses go at its next collection."""
        wait_for(f"{self} to have no logs", self.logs, lambda log: log is None, Deadline.CONTAINER_GC)

    def keeps_health(self, device: str, health: str, *, until: Signal) -> None:
        self._hold(
            f"to keep showing {device} as {health}",
            lambda pod: pod_status.health_of(pod, device) == health,
            until,
            describe_health,
        )

    def stays_pending(self, *, until: Signal) -> None:
        self._hold("to stay Pending", lambda pod: objects.phase(pod) == "Pending", until)

    def stays_unbound(self, *, until: Signal) -> None:
        self._hold("to stay off the nodes", lambda pod: not pod["spec"].get("nodeName"), until, describe_scheduling)

    def stays_running(self, *, until: Signal) -> None:
        container = self.container_id()
        self._hold(
            "to keep running",
            lambda pod: is_running(pod) and pod["status"]["containerStatuses"][0]["containerID"] == container,
            until,
            lambda pod: f"{describe_containers(pod)}, and it was {container}",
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

    def _look(self) -> Object | None:
        self.prompt_kubelet()
        return self.object()

    def _wait(
        self,
        what: str,
        accept: Callable[[Object], Any],
        deadline: Deadline = Deadline.REACTION,
        before: Signal | None = None,
        *,
        awaited: Callable[[Object], str] | None = None,
        however_brief: bool = False,
    ) -> Object:
        pod: Object | None = wait_for(
            f"{self} {what}",
            self._look,
            lambda pod: pod is None or accept(pod),
            deadline,
            describe=partial(self.describe, awaited=awaited),
            before=before,
            however_brief=however_brief,
        )
        assert pod is not None, f"Expected {self} {what}, but it was deleted.\n{self.describe(pod)}"
        return pod

    def _hold(
        self, what: str, accept: Callable[[Object], bool], until: Signal, awaited: Callable[[Object], str] | None = None
    ) -> None:
        hold(
            f"{self} {what}",
            self._look,
            lambda pod: pod is not None and accept(pod),
            until=until,
            describe=partial(self.describe, awaited=awaited),
        )
