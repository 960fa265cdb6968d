"""Which claims each container of a pod names. NRI does not say, so the pod is read from the API server."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from node_common.api import NodeApi, NodeApiError
from node_common.checkpoint import Refusal
from node_common.protos import nri_pb2

# The runtime drops a plugin that takes 2 s, and then starts the container without it.
_WAIT_SECONDS = 1.2


class Use(NamedTuple):
    container: str
    claim: str
    # None means every request of the claim.
    request: str | None


class PodClaims:
    def __init__(self, api: NodeApi) -> None:
        self._api = api
        self._reader = ThreadPoolExecutor(max_workers=1)
        self._reads: dict[str, Future[list[Use]]] = {}

    def read_ahead(self, pod: nri_pb2.Pod) -> None:
        earlier = self._reads.get(pod.uid)
        if earlier is None or (earlier.done() and earlier.exception()):
            self._reads[pod.uid] = self._reader.submit(self._read, pod.namespace, pod.name, pod.uid)

    def of(self, pod: nri_pb2.Pod) -> list[Use]:
        self.read_ahead(pod)
        try:
            return self._reads[pod.uid].result(_WAIT_SECONDS)
        except (NodeApiError, TimeoutError) as error:
            # The kubelet tries again, which is better than a container without its device.
            raise Refusal(f"cannot read pod {pod.name}: {str(error) or 'no answer yet'}") from error

    def forget(self, pod: nri_pb2.Pod) -> None:
        self._reads.pop(pod.uid, None)

    def _read(self, namespace: str, name: str, uid: str) -> list[Use]:
        pod = self._api.find(f"/api/v1/namespaces/{namespace}/pods/{name}")
        return _uses(pod) if pod and pod["metadata"]["uid"] == uid else []


def _uses(pod: Any) -> list[Use]:
    spec, status = pod["spec"], pod.get("status", {})
    # The name of a claim that was made from a template is in the status.
    entries = [*spec.get("resourceClaims", []), *status.get("resourceClaimStatuses", [])]
    names = {entry["name"]: entry["resourceClaimName"] for entry in entries if entry.get("resourceClaimName")}
    extended = status.get("extendedResourceClaimStatus", {})
    return [
        Use(mapping["containerName"], extended["resourceClaimName"], mapping["requestName"])
        for mapping in extended.get("requestMappings", [])
    ] + [
        Use(container["name"], names[named["name"]], named.get("request"))
        for container in (*spec.get("initContainers", []), *spec["containers"])
        for named in container.get("resources", {}).get("claims", [])
        if named["name"] in names
    ]
