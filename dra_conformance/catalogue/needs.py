"""What a check needs from a cluster, and why it may not get it."""

from enum import StrEnum

import msgspec


class Feature(StrEnum):
    DEVICE_HEALTH = "device-health"
    DEVICE_TAINTS = "device-taints"
    TAINT_RULES = "taint-rules"
    CONSUMABLE_CAPACITY = "consumable-capacity"
    PARTITIONABLE_DEVICES = "partitionable-devices"
    CLAIM_DEVICE_STATUS = "claim-device-status"
    CLAIM_STATUS_PERMISSION = "claim-status-permission"
    HEALTH_TIMEOUT = "health-timeout"
    HEALTH_MESSAGE = "health-message"
    HEALTH_V1 = "health-v1"
    BINDING_CONDITIONS = "binding-conditions"
    BINDING_TIMEOUT = "binding-timeout"
    NODE_ALLOCATABLE = "node-allocatable"
    PRIORITIZED_LIST = "prioritized-list"
    ADMIN_ACCESS = "admin-access"
    EXTENDED_RESOURCES = "extended-resources"
    POD_RESOURCES = "pod-resources"
    OPTIONAL_NODE_OPERATIONS = "optional-node-operations"
    EXTENDED_RESOURCE_QUOTA = "extended-resource-quota"
    EXTENDED_RESOURCE_TAKEOVER = "extended-resource-takeover"
    GANG_SCHEDULING = "gang-scheduling"
    PREEMPTION = "preemption"


class Settings(msgspec.Struct, frozen=True):
    """All that differs between the clusters of one run. Clusters are pooled by it."""

    nodes: int = 1
    stock_sync: bool = False
    pod_gc_threshold: int | None = None
    binding_timeout: int | None = None
    # It also has the binaries of the minor version before its own.
    upgrades: bool = False
    # It serves one check.
    new_cluster: bool = False

    def covers(self, wanted: "Settings") -> bool:
        """Spare nodes do no harm: a check sees only as many as it asked for."""
        return self.nodes >= wanted.nodes and msgspec.structs.replace(self, nodes=wanted.nodes) == wanted


class Needs(msgspec.Struct, frozen=True, kw_only=True):
    features: tuple[Feature, ...] = ()
    nodes: int = 1
    # No other check runs on the cluster meanwhile.
    alone: bool = False
    # With `restarts_kubelet`: the check acts on the node while the kubelet is down.
    stops_kubelet: bool = False
    # Each of these disrupts whatever else runs on the node, and implies `alone`.
    fills_node: bool = False
    restarts_kubelet: bool = False
    reboots: bool = False
    # It stops the container runtime or a component of the control plane, or may make one crash.
    outages: bool = False
    # It cordons a node, or marks it out of service.
    drains: bool = False
    deletes_node: bool = False
    # It applies objects that are in no namespace, under names of its own choosing.
    cluster_wide: bool = False
    # It moves components between the run's minor version and the one before.
    upgrades: bool = False
    # It calls, taps, restarts or damages the driver under test.
    touches_driver: bool = False
    # The kubelet keeps its stock syncFrequency in place of 1 s.
    stock_sync: bool = False
    pod_gc_threshold: int | None = None
    # Seconds for which the scheduler waits for binding conditions, in place of 10 minutes.
    binding_timeout: int | None = None
    # No other check has used the cluster, so the driver under test is at its first start.
    new_cluster: bool = False

    @property
    def disruptive(self) -> bool:
        on_the_node = self.fills_node or self.restarts_kubelet or self.reboots or self.touches_driver
        return on_the_node or self.outages or self.drains or self.deletes_node or self.upgrades or self.cluster_wide

    @property
    def exclusive(self) -> bool:
        return self.alone or self.new_cluster or self.disruptive

    @property
    def keeps_to_its_nodes(self) -> bool:
        """Checks on other nodes of its cluster neither notice it nor disturb it."""
        on_the_cluster = self.outages or self.drains or self.deletes_node or self.cluster_wide
        return not (self.alone or self.touches_driver or on_the_cluster)

    def for_driver(self, *, stock: bool) -> "Needs":
        """With a vendor's driver, which has one name and perhaps one device. `stock` is the option `--stock`."""
        return msgspec.structs.replace(self, alone=True, stock_sync=self.stock_sync or stock)

    @property
    def settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in Settings.__struct_fields__})
