"""A classic device plugin's process. Unlike DRA, its devices are checked when the kubelet admits a pod."""

import logging
import threading
import time
from collections.abc import Iterator

import grpc

from fake_driver.state.cdi import DEVICE_VARIABLE
from node_common.calls import CallLog
from node_common.home import Home
from node_common.protos import device_plugin_pb2 as wire
from node_common.script import widget_resource
from node_common.serving import POLL_SECONDS, serve, streaming, unary

LISTED, ALLOCATE = "ListAndWatch", "Allocate"


class DevicePluginService:
    def __init__(self, home: Home) -> None:
        self._home, self._log = home, CallLog(home.calls_file)

    def run(self, stopping: threading.Event) -> None:
        methods = {
            "GetDevicePluginOptions": unary(lambda *_: self._options(), wire.Empty),
            "PreStartContainer": unary(lambda *_: wire.Empty(), wire.Empty),
            LISTED: streaming(self._list_and_watch, wire.Empty),
            ALLOCATE: unary(self._allocate, wire.AllocateRequest),
        }
        socket = self._home.device_plugin_socket
        while not stopping.is_set():
            server, registered = serve(socket, {"v1beta1.DevicePlugin": methods}), False
            # A starting kubelet deletes every plugin's socket, which is its way of asking for a new registration.
            while socket.exists() and not stopping.is_set():
                registered = registered or (self._home.script().registered and self._register())
                time.sleep(POLL_SECONDS)
            server.stop(None).wait()

    def _options(self) -> wire.Options:
        return wire.Options(pre_start_required=self._home.script().pre_start_required)

    def _register(self) -> bool:
        socket = self._home.device_plugin_socket
        request = wire.RegisterRequest(
            version="v1beta1", endpoint=socket.name, resource_name=widget_resource(self._home.name)
        )
        options = [("grpc.default_authority", "localhost")]
        with grpc.insecure_channel(f"unix:{socket.with_name('kubelet.sock')}", options) as channel:
            register = channel.unary_unary(
                "/v1beta1.Registration/Register", wire.RegisterRequest.SerializeToString, wire.Empty.FromString
            )
            try:
                register(request, timeout=5)
            except grpc.RpcError as error:
                logging.info("cannot register yet: %s", error.details())
                return False
        self._log.note("Register")
        return True

    def _list_and_watch(self, _: wire.Empty, context: grpc.ServicerContext) -> Iterator[wire.DeviceList]:
        sent = None
        while context.is_active():
            states = {device.name: str(device.health) for device in self._home.script().devices if device.published}
            if states != sent:
                sent = states
                yield wire.DeviceList(devices=[wire.Device(id=name, health=state) for name, state in states.items()])
                self._log.note(LISTED, states)
            time.sleep(POLL_SECONDS)

    def _allocate(self, request: wire.AllocateRequest, _: grpc.ServicerContext) -> wire.AllocateReply:
        wanted = [",".join(container.device_ids) for container in request.container_requests]
        self._log.note(ALLOCATE, {"devices": ";".join(wanted)})
        return wire.AllocateReply(
            container_responses=[wire.ContainerReply(envs={DEVICE_VARIABLE: devices}) for devices in wanted]
        )
