"""ClusterIP Services over TCP, and their DNS names, for a driver's pods. It runs in the control plane's namespace."""

import random
import socket
import threading
import time
from contextlib import suppress
from functools import partial

import dns.exception
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

from dra_conformance.cluster.native import forwarder, network, plan
from dra_conformance.kube.kinds import Object
from node_common.api import NodeApi, NodeApiError

_SUFFIX = f".svc.{plan.CLUSTER_DOMAIN}."
_PAUSE_SECONDS = 1


class Services:
    def __init__(self) -> None:
        self._api = NodeApi()
        self._listeners: dict[tuple[str, int], socket.socket] = {}
        # The namespace, the Service's name and the port's name, by the address that stands for them.
        self._ports: dict[tuple[str, int], tuple[str, str, str]] = {}

    def start(self) -> None:
        network.receive_for_services()
        names = socket.socket(type=socket.SOCK_DGRAM)
        names.bind((plan.CONTROL_PLANE_ADDRESS, 53))
        for work in (self._follow_services, partial(self._answer_queries, names)):
            threading.Thread(target=work, daemon=True).start()

    def _follow_services(self) -> None:
        while True:
            with suppress(NodeApiError):
                for service in self._api.request("GET", "/api/v1/services")["items"]:
                    self._listen_for(service)
            time.sleep(_PAUSE_SECONDS)

    def _listen_for(self, service: Object) -> None:
        metadata, host = service["metadata"], service["spec"].get("clusterIP")
        if host in (None, "", "None", plan.API_SERVICE_ADDRESS):
            return
        for port in service["spec"].get("ports", []):
            if port["protocol"] != "TCP":
                continue
            address = (host, port["port"])
            self._ports[address] = (metadata["namespace"], metadata["name"], port.get("name", ""))
            if address not in self._listeners:
                # The API server listens on port 443 of every address. The more exact listener wins.
                with suppress(OSError):
                    listener = self._listeners[address] = socket.create_server(address, reuse_port=True)
                    target = partial(self._endpoint, address)
                    threading.Thread(target=forwarder.forward_to_chosen, args=(listener, target), daemon=True).start()

    def _endpoint(self, address: tuple[str, int]) -> tuple[str, int]:
        namespace, name, port_name = self._ports[address]
        try:
            ready = [
                (host, port["port"])
                for found in self._slices(namespace, name)
                for port in found.get("ports") or []
                if port.get("name", "") == port_name
                for host in _ready_addresses(found)
            ]
        except NodeApiError:
            ready = []
        if not ready:
            raise ConnectionRefusedError
        return random.choice(ready)

    def _slices(self, namespace: str, name: str) -> list[Object]:
        path = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"
        return list(self._api.request("GET", f"{path}?labelSelector=kubernetes.io/service-name={name}")["items"])

    def _answer_queries(self, names: socket.socket) -> None:
        while True:
            packet, client = names.recvfrom(4096)
            with suppress(dns.exception.DNSException, NodeApiError, OSError, IndexError):
                query = dns.message.from_wire(packet)
                reply, question = dns.message.make_response(query, recursion_available=True), query.question[0]
                addresses = self._addresses(question.name.to_text().lower())
                if not addresses:
                    reply.set_rcode(dns.rcode.NXDOMAIN)
                elif question.rdtype == dns.rdatatype.A:
                    reply.answer.append(dns.rrset.from_text_list(question.name, 1, "IN", "A", addresses))
                names.sendto(reply.to_wire(), client)

    def _addresses(self, domain: str) -> list[str]:
        name, _, namespace = domain.removesuffix(_SUFFIX).partition(".")
        if not (domain.endswith(_SUFFIX) and all(part.replace("-", "").isalnum() for part in (name, namespace))):
            return []
        if (service := self._api.find(f"/api/v1/namespaces/{namespace}/services/{name}")) is None:
            return []
        if (host := service["spec"].get("clusterIP")) in (None, "", "None"):
            return [host for found in self._slices(namespace, name) for host in _ready_addresses(found)]
        return [host]


def _ready_addresses(found: Object) -> list[str]:
    return [one["addresses"][0] for one in found.get("endpoints") or [] if one["conditions"].get("ready", True)]
