"""The NRI plugin: registers with the runtime, answers its calls, and comes back when it is dropped."""

import logging
import threading
from contextlib import closing, suppress

from google.protobuf.message import Message

from fake_driver.hooks import DriverHooks
from fake_driver.plugin.containers import Containers
from fake_driver.plugin.ttrpc import Connection
from node_common.checkpoint import Refusal
from node_common.node_root import on_node
from node_common.protos import nri_pb2

SOCKET = on_node("/var/run/nri/nri.sock")
_EVENTS = {1: "RunPodSandbox", 2: "StopPodSandbox", 4: "CreateContainer", 10: "StopContainer"}
_UNKNOWN_ERROR = 2
_RETRY_SECONDS = 0.1


class NriPlugin:
    def __init__(self, hooks: DriverHooks, containers: Containers, stopping: threading.Event) -> None:
        self._hooks, self._containers, self._stopping = hooks, containers, stopping

    def connect(self) -> None:
        """Returns once Synchronize is answered. Raises OSError where the runtime has NRI off."""
        threading.Thread(target=self._stay_connected, args=(Connection(SOCKET),), daemon=True).start()
        while not (self._hooks.nri_connected.wait(_RETRY_SECONDS) or self._stopping.is_set()):
            pass

    def _stay_connected(self, first: Connection) -> None:
        self._serve(first)
        while not self._stopping.wait(_RETRY_SECONDS):
            with suppress(OSError):
                self._serve(Connection(SOCKET))

    def _serve(self, connection: Connection) -> None:
        plugin = nri_pb2.RegisterPlugin(plugin_name=self._hooks.home.name, plugin_idx="90").SerializeToString()
        register = nri_pb2.Request(service="nri.pkg.api.v1alpha1.Runtime", method="RegisterPlugin", payload=plugin)
        with suppress(OSError), closing(connection):
            connection.call(register)
            for stream, request in connection.requests():
                connection.answer(stream, self._respond(request))
                if request.method == "Synchronize" and not nri_pb2.SynchronizeRequest.FromString(request.payload).more:
                    self._hooks.nri_connected.set()
        self._hooks.nri_connected.clear()
        logging.warning("the runtime has closed the NRI connection")

    def _respond(self, request: nri_pb2.Request) -> nri_pb2.Response:
        try:
            reply = self._handle(request.method, request.payload)
        except (Refusal, OSError) as error:
            status = nri_pb2.Status(code=_UNKNOWN_ERROR, message=f"{self._hooks.home.name}: {error}")
            return nri_pb2.Response(status=status)
        # An empty reply means "no changes".
        return nri_pb2.Response(status=nri_pb2.Status(), payload=reply.SerializeToString() if reply else b"")

    def _handle(self, method: str, payload: bytes) -> Message | None:
        if method == "Configure":
            return nri_pb2.Configuration(events=sum(1 << (event - 1) for event in _EVENTS))
        if method == "Synchronize":
            return nri_pb2.SynchronizeReply(more=nri_pb2.SynchronizeRequest.FromString(payload).more)
        if method == "StateChange":
            change = nri_pb2.StateChange.FromString(payload)
            return self._on_event(_EVENTS.get(change.event, ""), nri_pb2.Subject(pod=change.pod))
        return self._on_event(method, nri_pb2.Subject.FromString(payload)) if method in _EVENTS.values() else None

    def _on_event(self, event: str, subject: nri_pb2.Subject) -> Message | None:
        if event == "CreateContainer":
            adjustment = self._containers.create(subject.pod, subject.container)
            return nri_pb2.CreateContainerReply(adjust=adjustment)
        if event == "RunPodSandbox":
            self._containers.pod_starts(subject.pod)
        elif event == "StopPodSandbox":
            self._containers.pod_stops(subject.pod)
        elif event == "StopContainer":
            self._hooks.on_container_stop(subject.pod.uid)
        return None
