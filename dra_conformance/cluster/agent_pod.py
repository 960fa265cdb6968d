"""The agent as a pod on each chosen node, in a namespace of its own. It listens on no port."""

import hashlib
import itertools
import re
from collections.abc import Mapping, Sequence

from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster import agent_image, versions
from dra_conformance.cluster.agent_stream import ExecStream, StreamTransport
from dra_conformance.cluster.handle import RUN_LABEL
from dra_conformance.errors import ClusterDown, HarnessError
from dra_conformance.kube import kinds, objects, pulls
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.options.table import STOCK_KUBELET_ROOT
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for

CONTAINER = "agent"
# In the container's own files: only a command that runs in it can reach the agent.
SOCKET = "/tmp/agent.sock"
RELAY = ["python", "-m", "node_agent", "relay", SOCKET]
HOMES = "/var/lib/dra-conformance"
RULES = [
    {"apiGroups": ["resource.k8s.io"], "resources": ["resourceslices"], "verbs": ["list", "create", "update"]},
    {"apiGroups": ["resource.k8s.io"], "resources": ["resourceclaims"], "verbs": ["get"]},
    {"apiGroups": ["resource.k8s.io"], "resources": ["resourceclaims/status"], "verbs": ["update"]},
]
DEVICE_STATUS_RULE = {
    "apiGroups": ["resource.k8s.io"],
    "resources": ["resourceclaims/driver"],
    "verbs": ["associated-node:update"],
}
_CANNOT_START = ("CrashLoopBackOff", "CreateContainerError", "RunContainerError")
# The kubelet's event, when a folder cannot be made on a node whose file system is read-only.
_NO_KUBELET_FOLDER = re.compile(r'failed for volume "plugins(-registry)?"')


def _node_folders(kubelet_root: str) -> dict[str, str]:
    return {
        "plugins": f"{kubelet_root}/plugins",
        "plugins-registry": f"{kubelet_root}/plugins_registry",
        # The kubelet's --root-dir does not move this one.
        "device-plugins": f"{STOCK_KUBELET_ROOT}/device-plugins",
        "cdi": "/var/run/cdi",
        "homes": HOMES,
    }


def _last_message(pod: Object) -> str:
    """What the container left when it last ended."""
    statuses = pod["status"].get("containerStatuses", [])
    ends = (status.get(when, {}).get("terminated", {}) for status in statuses for when in ("state", "lastState"))
    return next((str(end["message"]).strip() for end in ends if end.get("message")), "")


class AgentPods:
    def __init__(self, api: Api, run_id: str) -> None:
        """Any process that knows `run_id` finds the same pods."""
        self._api, self._run_id = api, run_id
        self.namespace = f"dra-agent-{run_id}"

    def pod_name(self, node: str) -> str:
        # A node's name may be as long as a pod's can be.
        return f"agent-{node[:40].rstrip('.-')}-{hashlib.sha256(node.encode()).hexdigest()[:6]}"

    def deploy(
        self,
        nodes: Sequence[str],
        image: str,
        kubernetes: str,
        environment: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        kubelet_root: str = STOCK_KUBELET_ROOT,
    ) -> None:
        """Make the agents. `environment` adds to the agent's own; `annotations` go on the namespace."""
        labels = {RUN_LABEL: self._run_id}
        privileged = {f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "warn", "audit")}
        binding = {
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": self.namespace},
            "subjects": [{"kind": "ServiceAccount", "name": CONTAINER, "namespace": self.namespace}],
        }
        namespace = kinds.NAMESPACE.new(self.namespace, labels=labels | privileged)
        namespace["metadata"]["annotations"] = dict(annotations or {})
        self._create_privileged(kinds.NAMESPACE, namespace)
        self._api.create(kinds.SERVICE_ACCOUNT, kinds.SERVICE_ACCOUNT.new(CONTAINER, self.namespace, labels))
        # Nobody may grant a right that they lack, and users of older versions have no cause to hold this one.
        granular = Feature.CLAIM_STATUS_PERMISSION in versions.requirements(kubernetes)
        rules = [*RULES, DEVICE_STATUS_RULE] if granular else RULES
        self._api.create(kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE.new(self.namespace, None, labels, rules=rules))
        self._api.create(
            kinds.CLUSTER_ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING.new(self.namespace, None, labels, **binding)
        )
        for node in nodes:
            spec = self._spec(node, image, environment or {}, kubelet_root)
            self._create_privileged(kinds.POD, kinds.POD.new(self.pod_name(node), self.namespace, labels, spec=spec))

    def wait_until_running(self, nodes: Sequence[str]) -> None:
        """An image that cannot be had, or an agent that cannot start, ends the wait at once."""
        for node in nodes:
            with harness_duty():
                wait_for(
                    f"the agent's pod on {node}",
                    lambda node=node: self.pod(node),  # type: ignore[misc]
                    self._has_started,
                    Deadline.CLUSTER_START,
                    describe=self._describe,
                )

    def pod(self, node: str) -> Object | None:
        return self._api.get(kinds.POD, self.pod_name(node), self.namespace)

    def log(self, node: str) -> str:
        path = f"{kinds.POD.path(self.namespace, self.pod_name(node))}/log"
        return self._api.raw("GET", path, query={"tailLines": 500}).decode(errors="replace")

    def transport(self, node: str) -> StreamTransport:
        """Through the API server and the kubelet. For another way in, give StreamTransport a stream to RELAY."""

        streams = itertools.count()

        def open_stream() -> ExecStream:
            # Such a container counts as running for a moment, and then each stream to it ends at once.
            if next(streams) and (found := self.pod(node)):
                self._refuse_other_architecture(found)
            try:
                client = self._api.open_exec(self.namespace, self.pod_name(node), CONTAINER, RELAY, stdin=True)
            except HarnessError as error:
                if (pod := self.pod(node)) is None or objects.has_ended(pod):
                    raise ClusterDown(f"The agent on {node} has ended: {objects.describe_pod(pod)}") from None
                raise ConnectionError(str(error)) from None
            return ExecStream(client)

        return StreamTransport(open_stream)

    def _create_privileged(self, kind: Kind, body: Object) -> None:
        try:
            self._api.create(kind, body)
        except ApiError as error:
            # Admission refuses with any of these.
            if error.status not in (400, 403, 422):
                raise
            raise HarnessError(
                f"The cluster refuses the agent's privileged {kind.name}: {error}\n"
                "Pod Security and any policy engine must let privileged pods into namespaces named dra-agent-*. "
                "On OpenShift, the role in clusters/existing/rbac.yaml grants the privileged SCC."
            ) from None

    def _has_started(self, pod: Object | None) -> bool:
        if pod is None or objects.has_ended(pod):
            raise HarnessError(f"The agent cannot start: {objects.describe_pod(pod)}")
        node, image = pod["spec"]["nodeName"], pod["spec"]["containers"][0]["image"]
        state: Object = next((status["state"] for status in pod["status"].get("containerStatuses", [])), {})
        waiting = state.get("waiting", {})
        if waiting.get("reason") in objects.IMAGE_FAILURES:
            raise HarnessError(
                f"Node {node} cannot get the image {image}: {waiting.get('message', waiting['reason'])}. "
                f"{self._how_to_build(node)}, and --image-registry names the registry that holds it."
            )
        self._refuse_other_architecture(pod)
        if waiting.get("reason") in _CANNOT_START:
            raise HarnessError(f"The agent cannot start on {node}: {_last_message(pod) or waiting.get('message')}")
        if "running" not in state:
            self._refuse_missing_folder(pod)
            pulls.wait_while_pulling(self._api, pod)
        return "running" in state

    def _refuse_other_architecture(self, pod: Object) -> None:
        if "exec format error" in (message := _last_message(pod)):
            node, image = pod["spec"]["nodeName"], pod["spec"]["containers"][0]["image"]
            raise HarnessError(
                f"The image {image} is for another architecture than {node}: {message}. {self._how_to_build(node)}."
            )

    def _how_to_build(self, node: str) -> str:
        architecture = (self._api.get(kinds.NODE, node) or {})["status"]["nodeInfo"]["architecture"]
        return f"`dra-conformance images build --platform linux/{architecture}` makes it for this node"

    def _refuse_missing_folder(self, pod: Object) -> None:
        selector = f"reason=FailedMount,involvedObject.uid={pod['metadata']['uid']}"
        for event in self._api.all(kinds.EVENT, self.namespace, fields=selector):
            if _NO_KUBELET_FOLDER.search(event.get("message", "")):
                raise HarnessError(
                    f"The agent cannot mount the kubelet's folder on {pod['spec']['nodeName']}: {event['message']}. "
                    "--kubelet-root-dir names the kubelet's --root-dir."
                )

    def _describe(self, pod: Object | None) -> str:
        events = map(objects.describe_event, self._api.all(kinds.EVENT, self.namespace))
        return "\n  ".join([objects.describe_pod(pod), *events])

    def _spec(self, node: str, image: str, environment: Mapping[str, str], kubelet_root: str) -> Object:
        folders = _node_folders(kubelet_root)
        # Homes of its own, so that an agent that removes all its drivers spares those of another run.
        variables = {"NODE_NAME": node, "NODE_ROOT": "/proc/1/root", "FAKE_DRIVER_HOMES": f"{HOMES}/{self._run_id}"}
        variables["KUBELET_ROOT"] = kubelet_root
        container = {
            "name": CONTAINER,
            "image": image,
            "imagePullPolicy": "Never" if image.startswith(f"{agent_image.LOCAL_REGISTRY}/") else "IfNotPresent",
            "command": ["python", "-m", "node_agent", "serve", "--socket", SOCKET],
            "env": [{"name": name, "value": value} for name, value in {**variables, **environment}.items()],
            "securityContext": {"privileged": True},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [{"name": name, "mountPath": path} for name, path in folders.items()],
        }
        return {
            "nodeName": node,
            "serviceAccountName": CONTAINER,
            "hostPID": True,
            "hostNetwork": True,
            "restartPolicy": "Always",
            "terminationGracePeriodSeconds": 30,
            "enableServiceLinks": False,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            "volumes": [
                {"name": name, "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
                for name, path in folders.items()
            ],
        }
