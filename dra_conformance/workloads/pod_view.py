"""What can be read of a pod: its object, its events, and the inside of its containers."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal

from dra_conformance.arguments import checks_arguments
from dra_conformance.audit.cores import parse_cpu_list
from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster.base import Cluster
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.exec_errors import ContainerNotRunning
from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown
from dra_conformance.workloads import pod_status
from dra_conformance.workloads.claim import AllocatedDevice, Claim
from dra_conformance.workloads.pod_status import is_running

CONTAINER = "main"
_EVENTS_SHOWN = 6


@checks_arguments
class PodView:
    def __init__(self, cluster: Cluster, created: Object) -> None:
        self._cluster, self._api = cluster, cluster.api
        self.name: str = created["metadata"]["name"]
        self.namespace: str = created["metadata"]["namespace"]
        self.uid: str = created["metadata"]["uid"]
        self._last_seen = created
        # The one that commands run in, unless another is named.
        names = [container["name"] for container in created.get("spec", {}).get("containers", [])]
        self._container: str = names[0] if names and CONTAINER not in names else CONTAINER

    def __repr__(self) -> str:
        return f"pod {self.name}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PodView) and other.uid == self.uid

    def __hash__(self) -> int:
        return hash(self.uid)

    def object(self) -> Object | None:
        found = self._api.get(kinds.POD, self.name, self.namespace)
        if found and found["metadata"]["uid"] != self.uid:
            found = None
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

    def container_answers(self, container: str | None = None) -> bool:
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

    def health_of(self, device: str) -> str | None:
        return pod_status.health_of(self._present(), device)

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

    def exec(self, *command: str, container: str | None = None) -> str:
        code, output = self._api.exec(self.namespace, self.name, container or self._container, list(command))
        if code:
            raise HarnessError(f"{' '.join(command)} exited with {code} in {self}: {output}")
        return output

    def env(self, container: str | None = None) -> dict[str, str]:
        """The environment of the container's first process."""
        variables = self.exec("cat", "/proc/1/environ", container=container).split("\0")
        return {name: value for name, _, value in (variable.partition("=") for variable in variables if variable)}

    def allowed_cores(self) -> frozenset[int]:
        return parse_cpu_list(self.exec("grep", "Cpus_allowed_list", "/proc/1/status").partition(":")[2])

    def describe(self, pod: Object | None, awaited: Callable[[Object], str] | None = None) -> str:
        """`awaited` puts the field that matters into words. It comes first, also where the pod lacks it."""
        first = [awaited(pod)] if pod and awaited else []
        health = [pod_status.describe_health(pod)] if pod and pod_status.health(pod) else []
        events = map(objects.describe_event, self.events()[-_EVENTS_SHOWN:])
        return "\n  ".join(dict.fromkeys([*first, objects.describe_pod(pod), *health, *events]))

    def _output_if_running(self, *command: str, container: str | None = None) -> str | None:
        with suppress(ContainerNotRunning):
            code, output = self._api.exec(self.namespace, self.name, container or self._container, list(command))
            # A container that ends kills the commands in it.
            return None if code else output
        return None

    def _present(self) -> Object:
        pod = self.object()
        assert pod is not None, f"Expected {self} to exist, but it is gone.\n{self.describe(pod)}"
        return pod
