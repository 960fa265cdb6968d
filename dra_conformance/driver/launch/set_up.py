"""Finds what keeps the driver's pods from starting at all. That is a problem of set-up, and no verdict."""

import copy
import json
import time
from collections.abc import Sequence

from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds, objects, pulls
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.workloads import pod_templates
from dra_conformance.workloads.pod_templates import container_statuses, is_a

_CANNOT_CREATE = ("CreateContainerConfigError", "CreateContainerError")
_MOST_EVENTS = 5
_NO_WORKLOAD = (
    "The launch has no DaemonSet, nor anything else that makes a pod. "
    "Files in subfolders are read only where a folder has none of its own."
)


class SetUp:
    def __init__(self, client: NodeClient, installed: InstalledObjects) -> None:
        self._client, self._api, self._objects = client, client.api, installed
        self._stuck_since: float | None = None

    def watch_node_plugin(self) -> None:
        """For each look while the driver starts."""
        workloads = self._workloads()
        plugins = _node_plugins(workloads)
        if not plugins and not workloads and self._has_custom_resources():
            return
        obstacles = [self.obstacle(one) for one in plugins or workloads] or [_NO_WORKLOAD]
        others = [one for one in workloads if plugins and one not in plugins]
        self._give_up_in_time(obstacles if all(obstacles) else [], others)

    def watch(self, waited_for: list[Object]) -> None:
        """For each look while all of these workloads are needed."""
        others = [one for one in self._workloads() if one["metadata"]["uid"] not in _uids(waited_for)]
        self._give_up_in_time([obstacle for one in waited_for if (obstacle := self.obstacle(one))], others)

    def obstacle(self, workload: Object) -> str | None:
        """Why the workload has no pod that has started, if Kubernetes says why."""
        pods = self.pods_of(workload)
        for pod in pods:
            _refuse_hopeless(pod)
            pulls.wait_while_pulling(self._api, pod)
        if any(map(_has_started, pods)) or workload.get("spec", {}).get("replicas") == 0:
            return None
        metadata, warnings = workload["metadata"], self._warnings(workload, pods)
        name = f"{workload['kind']} {metadata['namespace']}/{metadata['name']}"
        if pods:
            if not (warnings or any(map(_is_stuck, pods))):
                return None
            return "\n  ".join([f"No pod of {name} starts.", *map(objects.describe_pod, pods), *warnings])
        status = workload.get("status", {})
        if (
            is_a(workload, kinds.DAEMON_SET)
            and status.get("observedGeneration")
            and not status["desiredNumberScheduled"]
        ):
            return f"{name} gets no pod: {self._why_not_selected(workload['spec']['template']['spec'])}"
        return "\n  ".join([f"{name} gets no pod. Its events:", *warnings]) if warnings else None

    def _give_up_in_time(self, obstacles: Sequence[str | None], others: list[Object]) -> None:
        if not obstacles:
            self._stuck_since = None
            return
        self._stuck_since = self._stuck_since or time.monotonic()
        waited = time.monotonic() - self._stuck_since
        if waited < Deadline.SET_UP.seconds:
            return
        # Another pod of the launch may yet label the node, or make the Secret that is missing.
        if waited < Deadline.DRIVER_REACTION.seconds and not all(map(self.obstacle, others)):
            return
        later = f"It was so for {waited:.0f} s. If something else mends it later, raise --timeout-scale."
        raise UsageError("\n".join([*filter(None, obstacles), later]))

    def _workloads(self) -> list[Object]:
        """Also the DaemonSets that an operator has made in the launch's own namespaces."""
        found = self._objects.present(*pod_templates.WORKLOADS)
        for namespace in self._objects.entries(kinds.NAMESPACE):
            made = self._api.all(kinds.DAEMON_SET, namespace.name)
            found += [kinds.DAEMON_SET.new("") | one for one in made if one["metadata"]["uid"] not in _uids(found)]
        return found

    def _has_custom_resources(self) -> bool:
        """An operator that the run did not install may make pods of them."""
        groups = (entry.kind.api_version.rpartition("/")[0] for entry in self._objects.entries())
        return any("." in group and not group.endswith(".k8s.io") for group in groups)

    def pods_of(self, workload: Object) -> list[Object]:
        if is_a(workload, kinds.POD):
            return [workload]
        labels = workload["spec"]["template"]["metadata"].get("labels", {})
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        return self._api.all(kinds.POD, workload["metadata"]["namespace"], labels=selector)

    def _warnings(self, workload: Object, pods: list[Object]) -> list[str]:
        metadata = workload["metadata"]

        def is_about_it(subject: Object) -> bool:
            of_replica_set = subject["kind"] == "ReplicaSet" and subject["name"].rpartition("-")[0] == metadata["name"]
            return subject.get("uid") in _uids(pods or [workload]) or (of_replica_set and not pods)

        events = self._api.all(kinds.EVENT, metadata["namespace"], fields="type=Warning")
        return [objects.describe_event(one) for one in events if is_about_it(one["involvedObject"])][-_MOST_EVENTS:]

    def _why_not_selected(self, spec: Object) -> str:
        node = self._client.node.object()
        terms = (term.get("matchExpressions") for term in pod_templates.node_selector_terms(copy.deepcopy(spec)))
        asked = {"nodeSelector": spec.get("nodeSelector"), "node affinity": list(filter(None, terms))}
        lines = [f"it does not select {self._client.node.name}. The profile's nodeLabels can label the node."]
        lines += [f"Its {name}: {json.dumps(value)}" for name, value in asked.items() if value]
        if taints := node["spec"].get("taints"):
            lines.append(f"The node's taints, which it must tolerate: {json.dumps(taints)}")
        return "\n  ".join(lines)


def _node_plugins(workloads: list[Object]) -> list[Object]:
    registering = [one for one in workloads if any(map(pod_templates.mounts_plugins_registry, _spec_of(one)))]
    return registering or [one for one in workloads if is_a(one, kinds.DAEMON_SET)]


def _spec_of(workload: Object) -> list[Object]:
    return list(pod_templates.specs_in([workload]))


def _uids(found: list[Object]) -> set[str]:
    return {one["metadata"]["uid"] for one in found}


def _has_started(pod: Object) -> bool:
    return not _is_stuck(pod) and any(
        "waiting" not in container["state"] or container.get("restartCount") for container in container_statuses(pod)
    )


def _is_stuck(pod: Object) -> bool:
    reasons = (container["state"].get("waiting", {}).get("reason") for container in container_statuses(pod))
    is_rejected = objects.phase(pod) == "Failed" and bool(pod["status"].get("reason"))
    is_unschedulable = objects.condition(pod, "PodScheduled").get("reason") == "Unschedulable"
    return is_rejected or is_unschedulable or any(reason in _CANNOT_CREATE for reason in reasons)


def _refuse_hopeless(pod: Object) -> None:
    for container in container_statuses(pod):
        waiting = container["state"].get("waiting", {})
        if waiting.get("reason") in objects.IMAGE_FAILURES:
            raise UsageError(
                f"The node cannot get the image {container['image']}. Name it in launch.images, or say in "
                f"launch.binaries which programs it holds.\n  {waiting.get('message', waiting['reason'])}"
            )
        for state in (container["state"], container.get("lastState", {})):
            if state.get("terminated", {}).get("reason") == "StartError" and not container.get("started"):
                raise UsageError(
                    f"Container {container['name']} of pod {pod['metadata']['name']} cannot be started: "
                    f"{state['terminated'].get('message')}"
                )
