"""A Deployment, a Job or a DaemonSet, seen through its pods."""

from collections.abc import Callable, Collection

from dra_conformance.arguments import checks_arguments
from dra_conformance.cluster.base import Cluster
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.pod_status import is_running

OWNER_LABEL = "dra-conformance.test/owner"


@checks_arguments
class Controller:
    def __init__(self, cluster: Cluster, kind: Kind, namespace: str, name: str) -> None:
        self._cluster, self.kind, self.namespace, self.name = cluster, kind, namespace, name

    def __repr__(self) -> str:
        return f"{self.kind.name} {self.name}"

    def pods(self, phase: str | None = None) -> list[Pod]:
        return [Pod(self._cluster, pod) for pod in self._pod_objects() if phase in (None, objects.phase(pod))]

    def wait_for_pod(self, other_than: Collection[Pod] = ()) -> Pod:
        return self._wait("a pod", lambda _: True, other_than)

    def wait_for_running_pod(self, other_than: Collection[Pod] = ()) -> Pod:
        return self._wait("a running pod", is_running, other_than)

    def set_spec(self, fields: Object) -> None:
        self._cluster.api.patch(self.kind, self.name, self.namespace, {"spec": fields}, strict=True)

    def wait_for_event(self, reason: str) -> None:
        wait_for(
            f"an event {reason} on {self}",
            lambda: self._cluster.api.all(kinds.EVENT, self.namespace, fields=f"involvedObject.name={self.name}"),
            lambda events: any(event.get("reason") == reason for event in events),
            describe=lambda events: "\n  ".join(map(objects.describe_event, events)) or "no events",
        )

    def wait_until_being_deleted(self) -> None:
        wait_for(
            f"{self} to be deleted",
            lambda: self._cluster.api.get(self.kind, self.name, self.namespace),
            lambda found: found is None or "deletionTimestamp" in found["metadata"],
            describe=objects.describe_deletion,
        )

    def _pod_objects(self) -> list[Object]:
        return self._cluster.api.all(kinds.POD, self.namespace, labels=f"{OWNER_LABEL}={self.name}")

    def _wait(self, what: str, accept: Callable[[Object], bool], other_than: Collection[Pod]) -> Pod:
        known = {pod.uid for pod in other_than}

        def matching(pods: list[Object]) -> list[Object]:
            return [pod for pod in pods if pod["metadata"]["uid"] not in known and accept(pod)]

        waiting: dict[str, Pod] = {}

        def look() -> list[Object]:
            pods = self._pod_objects()
            for pod in pods:
                if objects.phase(pod) == "Pending":
                    waiting.setdefault(pod["metadata"]["uid"], Pod(self._cluster, pod)).prompt_kubelet()
            return pods

        seen = wait_for(
            f"{what} of {self}" + (f" other than {list(other_than)}" if known else ""),
            look,
            matching,
            Deadline.POD_START,
            describe=lambda pods: "\n  ".join(Pod(self._cluster, pod).describe(pod) for pod in pods) or "no pods",
        )
        return Pod(self._cluster, matching(seen)[0])
