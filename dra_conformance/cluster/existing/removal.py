"""Removes all that carries one run's label. Each step can be repeated, so an attempt that fails can be made again."""

from collections.abc import Callable
from contextlib import closing, suppress

from dra_conformance.cluster import node_labels
from dra_conformance.cluster.agent import AgentClient
from dra_conformance.cluster.agent_pod import HOMES, AgentPods
from dra_conformance.cluster.existing.discovery import taint_rule_apis
from dra_conformance.cluster.handle import CHECK_LABEL, RUN_LABEL
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.text import printable
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for
from node_agent.protocol import CloseTap, GetUndoLog, HealFakes, UndoAll

_OWN_FINALIZERS = "dra-conformance.test/"


def labelled_runs(api: Api) -> set[str]:
    """Each run that has an object that is not yet being deleted."""
    found = (item for kind in (kinds.NAMESPACE, *_cluster_wide(api)) for item in api.each(kind, labels=RUN_LABEL))
    return {item["metadata"]["labels"][RUN_LABEL] for item in found if "deletionTimestamp" not in item["metadata"]}


def remove_run(api: Api, run_id: str, *, last_try: bool = False) -> None:
    """The empty namespaces are left to finish by themselves.

    Damage that cannot be undone is an error. The agents then stay for another try, unless this is the last.
    """
    removal = _Removal(api, run_id)
    with harness_duty():
        # First, since a driver with a damaged checkpoint or device may be unable to unprepare.
        failures = removal.undo_damage()
        try:
            removal.remove_workloads()
            node_labels.remove(api, run_id)
            if last_try or not failures:
                removal.remove_the_rest()
        except HarnessError as error:
            if not failures:
                raise
            failures.append(str(error))
    if failures:
        raise HarnessError("\n".join(failures))


def _cluster_wide(api: Api) -> list[Kind]:
    rules = [kinds.taint_rule_kind(served) for served in taint_rule_apis(api)[:1]]
    return [*rules, kinds.SLICE, kinds.DEVICE_CLASS, kinds.CLUSTER_ROLE_BINDING, kinds.CLUSTER_ROLE]


class _Removal:
    def __init__(self, api: Api, run_id: str) -> None:
        self._api, self._selector = api, f"{RUN_LABEL}={run_id}"
        self._agents = AgentPods(api, run_id)
        self._undo_folder = f"{HOMES}/{run_id}/undo_log"
        self._closed: set[str] = set()

    def undo_damage(self) -> list[str]:
        """Returns a line for each entry that stays in an agent's undo log."""
        failures: list[str] = []

        def undo(node: str, agent: AgentClient) -> None:
            agent.call(CloseTap())
            agent.call(UndoAll())
            failures.extend(
                f"On {node}, could not {entry.action} for {entry.undo_id!r}, which stays in {self._undo_folder}: "
                + printable(" ".join((entry.failure or "it is new").split()))
                for entry in agent.call(GetUndoLog())
            )

        self._with_each_agent(undo)
        return failures

    def remove_workloads(self) -> None:
        # Workloads go first: a pod cannot end unless its driver is there to unprepare.
        if self._delete_workloads():
            self._with_each_agent(lambda _, agent: agent.call(HealFakes()))
        wait_for("the run's pods and claims to go", self._delete_workloads, _none, Deadline.POD_END, describe=_names)
        # Then a driver that the run launched from manifests, which had to be there for those pods to end.
        wait_for(
            "the driver's pods to go",
            lambda: self._delete_workloads(every=True),
            _none,
            Deadline.POD_END,
            describe=_names,
        )

    def remove_the_rest(self) -> None:
        # As an agent ends, it stops its drivers and removes their files from the node.
        if self._has_agents():
            wait_for("the agents to end", self._delete_agents, _none, Deadline.POD_END, describe=_names)
        for kind in _cluster_wide(self._api):
            for item in self._own(kind):
                self._delete(kind, item)
        # Last, since it is by this namespace that `clean` knows of the run.
        for namespace in self._own(kinds.NAMESPACE):
            self._delete(kinds.NAMESPACE, namespace)

    def _own(self, kind: Kind) -> list[Object]:
        return self._api.all(kind, labels=self._selector)

    def _delete(self, kind: Kind, item: Object) -> None:
        metadata = item["metadata"]
        if "deletionTimestamp" not in metadata:
            self._api.delete(kind, metadata["name"], metadata.get("namespace"))

    def _delete_workloads(self, *, every: bool = False) -> list[Object]:
        """Of the checks' namespaces, or of `every` one but the agents'. Returns what was still there."""
        left = []
        for namespace in self._own(kinds.NAMESPACE):
            name = namespace["metadata"]["name"]
            if name == self._agents.namespace or not (every or CHECK_LABEL in namespace["metadata"]["labels"]):
                continue
            if name not in self._closed:
                # Nothing new can be made in it from here on. Its controller would empty it too, but later.
                self._delete(kinds.NAMESPACE, namespace)
                for kind in (kinds.DEPLOYMENT, kinds.DAEMON_SET, kinds.JOB):
                    self._api.raw("DELETE", kind.path(name), {"propagationPolicy": "Background"})
                self._closed.add(name)
            for kind in (kinds.POD, kinds.CLAIM):
                for item in self._api.all(kind, name):
                    self._delete(kind, item)
                    self._lift_own_finalizers(kind, item["metadata"])
                    left.append(item)
        return left

    def _lift_own_finalizers(self, kind: Kind, metadata: Object) -> None:
        others = [name for name in metadata.get("finalizers", []) if not name.startswith(_OWN_FINALIZERS)]
        if others != metadata.get("finalizers", []):
            try:
                self._api.patch(kind, metadata["name"], metadata["namespace"], {"metadata": {"finalizers": others}})
            except ApiError as error:
                # Another finalizer went meanwhile, or the object did. The next look settles it.
                if error.status not in (404, 422):
                    raise

    def _has_agents(self) -> bool:
        return any(namespace["metadata"]["name"] == self._agents.namespace for namespace in self._own(kinds.NAMESPACE))

    def _with_each_agent(self, act: Callable[[str, AgentClient], None]) -> None:
        pods = self._api.all(kinds.POD, self._agents.namespace, labels=self._selector) if self._has_agents() else []
        for pod in pods:
            if objects.phase(pod) == "Running":
                node = pod["spec"]["nodeName"]
                # An agent out of reach replays its undo log by itself. A pod that is left stuck is named by a wait.
                with closing(self._agents.transport(node)) as transport, suppress(HarnessError):
                    act(node, AgentClient(node, transport, str))

    def _delete_agents(self) -> list[Object]:
        pods = self._api.all(kinds.POD, self._agents.namespace, labels=self._selector)
        for pod in pods:
            self._delete(kinds.POD, pod)
        return pods


def _none(left: list[Object]) -> bool:
    return not left


def _names(left: list[Object]) -> str:
    return ", ".join(f"{item['metadata']['namespace']}/{item['metadata']['name']}" for item in left)
