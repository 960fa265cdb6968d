"""The points at which a defect can bend the fake driver. As it stands, it is sound."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

import grpc

from fake_driver import device_status
from fake_driver.grants import Held, own_config_entries
from fake_driver.hardware import Hardware, Work
from fake_driver.settings import Settings, combined, decoded
from fake_driver.shape import Shape
from node_common.api import NodeApi
from node_common.checkpoint import Grant, Refusal
from node_common.home import Home, write_atomically
from node_common.protos import dra_pb2, registration_pb2
from node_common.script import Device, Health, Script

Claims = list[dra_pb2.Claim]
Prepare = Callable[[Claims], dra_pb2.PrepareReply]
Unprepare = Callable[[Claims], dra_pb2.UnprepareReply]
Choose = Callable[[Held], list[Grant]]


class Holdings(NamedTuple):
    """What is prepared for a container, for its pod, and for the whole node."""

    container: list[Grant]
    pod: list[Grant]
    node: list[Grant]


class DriverHooks:
    # The flags that it turns on, by their names in Shape, unless the command line has set them.
    needs: ClassVar[dict[str, object]] = {}
    keeps_shared_pool = True
    gives_cores_back = True
    drops_deleted_claims = True
    guards_empty_shared_pool = True
    # Well inside the 30 s after which the kubelet stops believing a report.
    health_refresh_seconds: float = 5

    def __init__(self, home: Home, api: NodeApi, node: str, shape: Shape | None = None) -> None:
        self.home, self.api, self.node, self.shape = home, api, node, shape or Shape()
        # The gRPC context of the call that this thread serves.
        self.serving = threading.local()
        self.nri_connected = threading.Event()
        devices = [device.name for device in self.shape.inventory()] if self.shape.hardware else []
        self.hardware = Hardware(home.name, self.shape.hardware, devices) if devices else None
        self._claim_locks = WeakValueDictionary[str, threading.Semaphore]()
        self._of_claim_locks = threading.Lock()

    @property
    def pool(self) -> str:
        return "network" if self.shape.all_nodes else self.node

    def lock_out_other_instances(self) -> AbstractContextManager[object]:
        return self.home.file_lock() if self.shape.rolling_update else nullcontext()

    def lock_for_hardware(self, claim_uid: str) -> AbstractContextManager[object]:
        """A claim's calls wait for each other, and for no other claim's hardware."""
        with self._of_claim_locks:
            return self._claim_locks.setdefault(claim_uid, threading.Semaphore())

    def set_up(self, device: str, works: list[Work]) -> None:
        """Only with --hardware."""
        for work in works:
            work.do()

    def tear_down(self, device: str, works: list[Work]) -> None:
        """Only with --hardware."""
        for work in reversed(works):
            work.undo()

    def caller_is_waiting(self) -> bool:
        return bool(self.serving.context.is_active())

    def can_deliver(self) -> bool:
        return not self.shape.nri_only or self.nri_connected.is_set()

    def connect_nri(self, connect: Callable[[], None]) -> None:
        connect()

    def on_start(self) -> None:
        pass

    def on_stop(self) -> None:
        """Not reached when the driver is killed."""

    def on_tick(self) -> None:
        pass

    def on_failure_to_publish(self) -> None:
        pass

    def on_health_call(self, context: grpc.ServicerContext) -> None:
        pass

    def on_container_stop(self, pod_uid: str) -> None:
        """Only with NRI."""

    def script(self, script: Script) -> None:
        """Edit the script before the driver starts."""

    def info(self, info: registration_pb2.PluginInfo) -> None:
        """Edit the answer to GetInfo."""

    def slice(self, body: dict[str, Any], *, is_new: bool) -> dict[str, Any] | None:
        """The slice to write, if any."""
        return body

    def read_claim(self, claim: Any) -> None:
        """Edit an allocated claim before it is prepared."""

    def config_applies(self, config: dict[str, Any], request: str) -> bool:
        """`request` is that of a result, so main/sub for a subrequest."""
        return not config.get("requests") or bool({request, request.partition("/")[0]} & set(config["requests"]))

    def configs(self, claim: Any, request: str) -> list[dict[str, Any]]:
        """Those that apply, from the weakest."""
        entries = [] if self.shape.no_config else own_config_entries(self.home.name, claim)
        return [one["opaque"]["parameters"] for one in entries if self.config_applies(one, request)]

    def settings(self, claim: Any, request: str) -> Settings:
        return decoded(combined(self.configs(claim, request), self.shape.config_merge))

    def binds(self, claim_uid: str) -> bool:
        """Only with --binding-delay."""
        return True

    def is_broken(self, device: Device, broken: set[str]) -> bool:
        return bool({device.name, device.counter_set} & broken)

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        """What a claim that is not yet prepared gets."""
        return choose(held)

    def deliver(self, grants: list[Grant]) -> list[Grant]:
        """What a claim's containers are shown, by CDI or by NRI."""
        return grants

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        """Edit the claim's CDI spec before it is written."""

    def read(self, file: Path) -> bytes:
        """The checkpoint."""
        return file.read_bytes()

    def write(self, file: Path, content: bytes) -> None:
        """The checkpoint, or a CDI spec."""
        write_atomically(file, content)

    def remove(self, file: Path) -> None:
        # A read-only file system refuses even to remove what is not there.
        if file.is_file():
            file.unlink(missing_ok=True)

    def write_status(self, claim: Any) -> None:
        """Only with --claim-status."""
        if self.shape.status_by_update:
            device_status.update(self.api, self.home.name, claim, device_status.in_use(self.home.name, claim))
        else:
            device_status.set_true(self.api, self.home.name, claim, device_status.READY)

    def withdraw_status(self, claim: Any) -> None:
        """Only with --claim-status."""
        if self.shape.status_by_update:
            device_status.update(self.api, self.home.name, claim, device_status.not_in_use(self.home.name, claim))
        else:
            device_status.withdraw(self.api, self.home.name, claim)
        if self.shape.late_status:
            device_status.set_true_later(self.api, self.home.name, claim, "WasUsed")

    def reads_pods(self) -> bool:
        """Whether the NRI plugin needs to know which claims a container names."""
        return self.shape.nri_only or self.shape.no_sharing

    def through_nri(self, holdings: Holdings) -> list[Grant]:
        """What the NRI plugin adds to a container."""
        return holdings.container if self.shape.nri_only else []

    def for_second_pod(self, claim_name: str) -> list[Grant]:
        """Only with --no-sharing."""
        raise Refusal(f"claim {claim_name} is in use by another pod, and cannot be shared")

    def health(self, states: dict[str, Health]) -> dict[str, Health]:
        return states

    def health_to_repeat(self, states: dict[str, Health], turn: int) -> dict[str, Health]:
        """When nothing has changed."""
        return dict(list(states.items())[turn % 2 :: 2]) if self.shape.partial_health else states

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return honest(claims)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return honest(claims)
