"""Asks the kubelet's PodResources API which devices a pod's containers have."""

from typing import Any

from node_agent.inspect.dra_client import dial
from node_agent.protocol import ListedDevice, PodResources
from node_common.home import KUBELET_ROOT
from node_common.protos import pod_resources_pb2

_SOCKET = KUBELET_ROOT / "pod-resources" / "kubelet.sock"
_SECONDS = 20


def devices_of(request: PodResources) -> list[ListedDevice]:
    asked = pod_resources_pb2.GetRequest(pod_name=request.pod, pod_namespace=request.namespace)
    with dial(_SOCKET) as channel:
        stub: Any = channel.unary_unary(f"/v1.PodResourcesLister/{request.method}")
        reply = stub(asked.SerializeToString() if request.method == "Get" else b"", timeout=_SECONDS)
    return [
        ListedDevice(device.driver, device.pool, device.name, device.share_id)
        for pod in pod_resources_pb2.Listing.FromString(reply).pods
        if (pod.namespace, pod.name) == (request.namespace, request.pod)
        for container in pod.containers
        for claim in container.claims
        for device in claim.devices
    ]
