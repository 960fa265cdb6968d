"""Sends one claim through each node before any check does, so that a cluster that cannot serve one is named once."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial

from dra_conformance.cluster.agent import AgentClient
from dra_conformance.cluster.agent_pod import AgentPods
from dra_conformance.cluster.existing.nodes import tolerations_for
from dra_conformance.cluster.handle import CHECK_LABEL, RUN_LABEL
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import Api
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for
from fake_driver.state.cdi import DEVICE_VARIABLE
from node_agent import protocol
from node_common.script import Device, Script

_NAME = "smoke-test"
# The container's exit code when it has started with no device.
_NO_DEVICE = 42
_CDI_ADVICE = (
    "DRA needs CDI. In containerd, set enable_cdi = true, which is the default only from 2.0, and have cdi_spec_dirs "
    "include /var/run/cdi."
)


def kubelet_roots(mounts: Sequence[str], pod_uid: str) -> list[str]:
    """By where the kubelet has mounted a pod's volumes. A folder that is mounted twice has two names."""
    found = (re.match(rf"(.+)/pods/{re.escape(pod_uid)}/volumes/", mount) for mount in mounts)
    return sorted({match[1] for match in found if match})


def verdict(pod: Object | None) -> bool:
    """Whether the pod has had its device. Raises once it is clear that it never will."""
    if pod and objects.phase(pod) == "Succeeded":
        return True
    node = pod and pod["spec"].get("nodeName")
    states = [status["state"] for status in (pod or {}).get("status", {}).get("containerStatuses", [])]
    detail: Object = next((detail for state in states for detail in state.values()), {})
    if detail.get("exitCode") == _NO_DEVICE:
        raise HarnessError(f"CDI is off on {node}: a container started without its claim's device. {_CDI_ADVICE}")
    if "CDI" in detail.get("message", ""):
        raise HarnessError(f"The runtime of {node} cannot use a CDI spec: {detail['message']}. {_CDI_ADVICE}")
    if pod is None or objects.has_ended(pod) or detail.get("reason") in objects.IMAGE_FAILURES:
        raise HarnessError(f"The smoke test's pod cannot run: {objects.describe_pod(pod)}")
    return False


class SmokeTest:
    """What it leaves after a failure carries the run's label, and goes with the run."""

    def __init__(self, api: Api, run_id: str, image: str, kubelet_root: str) -> None:
        self._api, self._image, self._kubelet_root = api, image, kubelet_root
        self._pods, self._labels = AgentPods(api, run_id), {RUN_LABEL: run_id}
        self._namespace = f"dra-{_NAME}-{run_id}"
        self._driver = f"{self._namespace}.test"

    def run(self, nodes: Sequence[Object]) -> None:
        by_name = {node["metadata"]["name"]: node for node in nodes}
        with ExitStack() as streams, harness_duty():
            agents = {
                name: AgentClient(name, streams.enter_context(closing(self._pods.transport(name))), str)
                for name in by_name
            }
            for name, agent in agents.items():
                self._confirm_kubelet_root(name, agent)
            self._start_drivers(agents)
            pods = {name: self._create_pod(f"pod-{number}", by_name[name]) for number, name in enumerate(by_name)}
            for name, pod in pods.items():
                look = partial(self._api.get, kinds.POD, pod, self._namespace)
                what = f"the smoke test's pod to get a device on {name}"
                wait_for(what, look, verdict, Deadline.POD_START, describe=self._describe)
            self._remove(agents, list(pods.values()))

    def _confirm_kubelet_root(self, node: str, agent: AgentClient) -> None:
        uid = (self._pods.pod(node) or {}).get("metadata", {}).get("uid", "")
        roots = kubelet_roots(agent.call(protocol.GetNodeState([])).mounts, uid)
        if roots and self._kubelet_root not in roots:
            raise HarnessError(
                f"The kubelet of {node} has its files in {roots[0]}, not in {self._kubelet_root}. "
                f"Give --kubelet-root-dir={roots[0]}"
            )

    def _start_drivers(self, agents: Mapping[str, AgentClient]) -> None:
        labels = self._labels | {CHECK_LABEL: "true", "pod-security.kubernetes.io/enforce": "baseline"}
        self._api.create(kinds.NAMESPACE, kinds.NAMESPACE.new(self._namespace, labels=labels))
        self._create(kinds.SERVICE_ACCOUNT, _NAME)
        selectors = [{"cel": {"expression": f'device.driver == "{self._driver}"'}}]
        self._create(kinds.DEVICE_CLASS, self._driver, spec={"selectors": selectors})
        for agent in agents.values():
            agent.call(protocol.WriteScript(Script(self._driver, devices=[Device("dev-0")], labels=self._labels)))
            agent.call(protocol.StartFake(self._driver))
        for node, agent in agents.items():
            self._await_driver(node, agent)

    def _await_driver(self, node: str, agent: AgentClient) -> None:
        def registered() -> bool:
            calls = agent.call(protocol.FakeCalls(self._driver))
            return any(call.method == "NotifyRegistrationStatus" and call.ok for call in calls)

        def published() -> bool:
            return any(found["spec"]["nodeName"] == node for found in self._slices())

        def output(_: object) -> str:
            return agent.call(protocol.FakeOutput(self._driver))[-2000:] or "the driver has printed nothing"

        sockets = f"{self._kubelet_root}/plugins_registry, which --kubelet-root-dir moves"
        for what, done in {
            f"the kubelet of {node} to register the smoke test's driver from {sockets}": registered,
            f"the smoke test's driver on {node} to publish a ResourceSlice through the kubernetes Service": published,
        }.items():
            wait_for(what, done, deadline=Deadline.DRIVER_START, describe=output)

    def _create_pod(self, name: str, node: Object) -> str:
        request = {"name": "device", "exactly": {"deviceClassName": self._driver}}
        self._create(kinds.CLAIM, name, spec={"devices": {"requests": [request]}})
        container = {
            "name": _NAME,
            "image": self._image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["sh", "-c", f'test -n "${DEVICE_VARIABLE}" || exit {_NO_DEVICE}'],
            "resources": {"claims": [{"name": "device"}]},
        }
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node["metadata"]["name"]]}]}
        spec = {
            "containers": [container],
            "resourceClaims": [{"name": "device", "resourceClaimName": name}],
            "restartPolicy": "Never",
            "serviceAccountName": _NAME,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "dnsPolicy": "Default",
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            },
            "tolerations": tolerations_for(node),
        }
        self._create(kinds.POD, name, spec=spec)
        return name

    def _remove(self, agents: Mapping[str, AgentClient], names: Sequence[str]) -> None:
        for name in names:
            for kind in (kinds.POD, kinds.CLAIM):
                self._api.delete(kind, name, self._namespace)
        # A pod cannot go unless its driver is there to unprepare.
        look = partial(self._api.all, kinds.POD, self._namespace)
        wait_for("the smoke test's pods to go", look, lambda left: not left, Deadline.POD_END)
        for agent in agents.values():
            agent.call(protocol.RemoveFake(self._driver))
        for found in self._slices():
            self._api.delete(kinds.SLICE, found["metadata"]["name"])
        self._api.delete(kinds.DEVICE_CLASS, self._driver)
        self._api.delete(kinds.NAMESPACE, self._namespace)

    def _create(self, kind: Kind, name: str, **body: object) -> None:
        self._api.create(kind, kind.new(name, self._namespace, self._labels, **body))

    def _slices(self) -> list[Object]:
        return self._api.all(kinds.SLICE, fields=f"spec.driver={self._driver}")

    def _describe(self, pod: Object | None) -> str:
        events = map(objects.describe_event, self._api.all(kinds.EVENT, self._namespace))
        return "\n  ".join([objects.describe_pod(pod), *events])
