"""What a fake driver is told to be and do. The harness rewrites the script at run time; the driver follows it."""

import hashlib
from typing import Any, Literal

import msgspec

Health = Literal["Healthy", "Unhealthy", "Unknown"]
Effect = Literal["NoSchedule", "NoExecute"]
Method = Literal["prepare", "unprepare"]
FaultKind = Literal["error", "permanent-error", "grpc-error", "delay", "hang", "crash", "omit-claim", "extra-claim"]
# What is at the endpoint that the driver registers: a mute one takes connections and never says a word.
Service = Literal["served", "mute", "absent"]
TapAction = Literal["refuse", "drop-reply", "repeat", "hold-call", "kill-in-call", "kill-before-reply"]

GRPC_METHODS = {"prepare": "NodePrepareResources", "unprepare": "NodeUnprepareResources"}
HEALTH_VERSIONS = ("v1", "v1alpha1")
INVENTORY_ANNOTATION = "dra-conformance.test/inventory"


class Taint(msgspec.Struct, frozen=True):
    key: str
    effect: Effect


class Device(msgspec.Struct):
    name: str
    health: Health = "Healthy"
    taints: list[Taint] = []
    published: bool = True
    # A device with capacity is shared out in portions among claims.
    capacity: dict[str, str] = {}
    # The cores that it stands for. Containers are pinned to their portion of them.
    cores: list[int] = []
    health_message: str = ""
    # Seconds for which the kubelet is to believe a report. 0 leaves it at the kubelet's 30.
    health_timeout: int = 0
    # More of its listing in the slice, as the API spells it.
    fields: dict[str, Any] = {}
    # A partition consumes these counters of that set, each of which has the value 1.
    counter_set: str = ""
    counters: list[str] = []


class ScriptedFault(msgspec.Struct, frozen=True):
    id: int
    kind: FaultKind
    method: Method = "prepare"
    message: str = "injected fault"
    code: str = "UNAVAILABLE"
    seconds: float = 0.0
    # None means any claim, any device, and for good.
    claim: str | None = None
    device: str | None = None
    times: int | None = None


class Flap(msgspec.Struct, frozen=True):
    id: int
    device: str
    states: tuple[Health, ...]
    interval: float


class ClaimCondition(msgspec.Struct, frozen=True):
    """To be set on each of the driver's devices in the claim's status."""

    namespace: str
    claim: str
    type: str
    status: Literal["True", "False"]
    reason: str


class Script(msgspec.Struct):
    name: str
    kind: Literal["dra", "device-plugin"] = "dra"
    devices: list[Device] = []
    # In order of preference: the kubelet takes the first that it knows.
    api_versions: list[str] = msgspec.field(default_factory=lambda: ["v1", "v1beta1"])
    # Put on the driver's slices.
    labels: dict[str, str] = {}
    registered: bool = True
    faults: list[ScriptedFault] = []
    flap: Flap | None = None
    health_silent: bool = False
    # Raising this number ends the health streams that are open.
    health_stream_epoch: int = 0
    double_book_cpus: bool = False
    claim_conditions: list[ClaimCondition] = []
    health_versions: list[str] = msgspec.field(default_factory=lambda: list(HEALTH_VERSIONS))
    # Set on a second process of one driver, as in a rolling update. It has sockets of its own, and shares the state.
    instance: str = ""
    # Names the registration socket. After a reboot the kubelet is still dialling the dead one, and would register a
    # driver that took its place twice, cancelling any call in between.
    reboots: int = 0
    # GetInfo fails with this, if it is set.
    info_error: str = ""
    service: Service = "served"
    # A device plugin asks to be called before each container starts.
    pre_start_required: bool = False

    @property
    def process_name(self) -> str:
        return f"{self.name}+{self.instance}" if self.instance else self.name

    def device(self, name: str) -> Device:
        for device in self.devices:
            if device.name == name:
                return device
        names = [device.name for device in self.devices]
        raise LookupError(f"{self.name} has no device {name!r}, only {names[:16]}{' and more' if names[16:] else ''}")

    def healed(self) -> "Script":
        """Without whatever would keep a pod from ending."""
        return msgspec.structs.replace(
            self, faults=[], claim_conditions=[], registered=True, info_error="", service="served"
        )

    def inventory_digest(self) -> str:
        """Changes whenever the published slices must."""
        listed = [
            (device.name, device.taints, device.capacity, device.fields) for device in self.devices if device.published
        ]
        return hashlib.sha256(msgspec.json.encode(listed)).hexdigest()[:16]


def health_service(version: str) -> str:
    return f"{version}.DRAResourceHealth"


def widget_resource(plugin_name: str) -> str:
    """The extended resource that a device plugin of this name offers."""
    return f"{plugin_name}/widget"
