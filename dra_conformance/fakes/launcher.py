"""Starts a check's fake drivers, each under a name that no other check has."""

import string
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from dra_conformance.arguments import checks_arguments
from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster.node import Node
from dra_conformance.fakes import mappings
from dra_conformance.fakes.device_plugin import DevicePlugin
from dra_conformance.fakes.fake import FakeDriver
from dra_conformance.fakes.process import ScriptedProcess
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.workloads.namespace import Workloads
from node_agent.protocol import Cores, HasCpuset
from node_common.script import HEALTH_VERSIONS, Device, Script, Service

P = TypeVar("P", bound=ScriptedProcess)

# A slice holds 128 devices at most, and two cores show all that more would.
_MOST_CORES = 16


@checks_arguments
class Drivers:
    def __init__(self, workloads: Workloads) -> None:
        self._workloads = workloads
        self._nodes = workloads.cluster.nodes
        self._suffixes = iter(string.ascii_lowercase)
        self.started: list[ScriptedProcess] = []

    def start(
        self,
        devices: int | Sequence[Device] = 2,
        *,
        registered: bool = True,
        api_versions: Sequence[str] = ("v1", "v1beta1"),
        health_versions: Sequence[str] = HEALTH_VERSIONS,
        info_error: str = "",
        service: Service = "served",
    ) -> FakeDriver:
        """A driver on the first node, with a device class of the same name. Devices are dev-0, dev-1 and so on."""
        listed = _numbered(devices) if isinstance(devices, int) else list(devices)
        script = Script(self._new_class(), devices=listed, registered=registered, api_versions=list(api_versions))
        script.health_versions, script.info_error, script.service = list(health_versions), info_error, service
        return self._start_driver(self._nodes[0], script)

    def start_successor(self, old: FakeDriver, *, info_error: str = "") -> FakeDriver:
        """A second instance of the driver beside the first, as in a rolling update."""
        script = old.script_of_successor()
        script.info_error = info_error
        return self._start_driver(old.node, script)

    def start_with_partitions(self, *, shareable: bool = False) -> FakeDriver:
        """One card as the devices whole, left and right. Two claims can share each, if they are shareable."""
        parts = {"whole": ["left", "right"], "left": ["left"], "right": ["right"]}
        capacity = {"slots": "2"} if shareable else {}
        return self.start(
            [Device(name, capacity=capacity, counter_set="card", counters=used) for name, used in parts.items()]
        )

    def start_with_health_timeout(self, seconds: int) -> FakeDriver:
        """dev-0 states this time-out in its reports, and dev-1 states none."""
        return self.start([Device("dev-0", health_timeout=seconds), Device("dev-1")])

    def start_with_binding_conditions(self, *, ready: str, failed: str) -> FakeDriver:
        """The scheduler binds a pod to dev-0 only once the condition `ready` is true. dev-1 has no conditions."""
        fields = {"bindingConditions": [ready], "bindingFailureConditions": [failed]}
        return self.start([Device("dev-0", fields=fields), Device("dev-1")])

    def start_on_every_node(self, devices: int = 1) -> list[FakeDriver]:
        """One driver name, with an instance on each node that is faulted on its own."""
        name = self._new_class()
        return [self._start_driver(node, Script(name, devices=_numbered(devices))) for node in self._nodes]

    def start_with_device_for_all_nodes(self) -> list[FakeDriver]:
        """Each node has dev-0 and dev-1, and a pool that every node reaches has the device `fabric`."""
        name = self._new_class()
        fabric = {"name": "fabric", "attributes": {"name": {"string": "fabric"}}}
        pool = {"name": "all-nodes", "generation": 1, "resourceSliceCount": 1}
        self._workloads.create(kinds.SLICE, spec={"driver": name, "pool": pool, "allNodes": True, "devices": [fabric]})
        return [
            self._start_driver(node, Script(name, devices=[*_numbered(2), Device("fabric", published=False)]))
            for node in self._nodes
        ]

    def start_per_core(self, *, mapped: bool = False) -> FakeDriver:
        """The CPU personality with one device for each core: cpu-0, cpu-1 and so on."""
        fields = self._mapping(mappings.per_device, "cpu") if mapped else {}
        return self.start([Device(f"cpu-{core}", cores=[core], fields=fields) for core in self.cores()])

    def start_consumable(self, resource: str = "cpu", *, mapped: bool = False) -> FakeDriver:
        """The CPU personality with the node's cores, or its memory, as capacity that claims take portions of.

        With `mapped`, it says that the capacity is the node's own, on a cluster that has a way to say so.
        """
        fields = self._mapping(mappings.per_capacity, resource) if mapped else {}
        # One device only: the 1.34 allocator compares every request with the capacity of a slice's first device.
        if resource == "cpu":
            cores = self.cores()
            return self.start([Device("cpus", capacity={"cpu": str(len(cores))}, cores=cores, fields=fields)])
        allocatable = self._nodes[0].object()["status"]["allocatable"]
        return self.start([Device(resource, capacity={resource: allocatable[resource]}, fields=fields)])

    def start_device_plugin(self, devices: int = 4, *, pre_start_required: bool = False) -> DevicePlugin:
        script = Script(self._new_name(), kind="device-plugin", devices=_numbered(devices))
        script.pre_start_required = pre_start_required
        return self._start(DevicePlugin(self._nodes[0], script))

    def cores(self) -> list[int]:
        """The cores that the CPU personality hands out."""
        cores = self._nodes[0].agent.call(Cores())[:_MOST_CORES]
        if len(cores) < 2:
            raise CannotApply(SkipKind.NO_ROOM, f"{self._nodes[0].name} may use only one core, and two are needed")
        if not self._nodes[0].agent.call(HasCpuset()):
            raise CannotApply(
                SkipKind.CLUSTER_SETTING,
                f"{self._nodes[0].name} lacks the cpuset cgroup controller, which a rootless engine must be delegated",
            )
        return cores

    def _mapping(self, spell: Callable[[Mapping[str, str], str], Object], resource: str) -> Object:
        cluster, feature = self._workloads.cluster, Feature.NODE_ALLOCATABLE
        return spell(cluster.names(feature), resource) if feature in cluster.handle.features else {}

    def _new_name(self) -> str:
        return f"{self._workloads.namespace}-{next(self._suffixes)}.test"

    def _new_class(self) -> str:
        name = self._new_name()
        self._workloads.device_class(name, name)
        return name

    def _start_driver(self, node: Node, script: Script) -> FakeDriver:
        script.labels = self._workloads.labels
        return self._start(FakeDriver(node, script, self._workloads))

    def _start(self, process: P) -> P:
        self.started.append(process)
        process.start()
        return process


def _numbered(count: int) -> list[Device]:
    return [Device(f"dev-{number}") for number in range(count)]
