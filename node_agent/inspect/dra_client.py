"""Plays the kubelet on a driver's sockets."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError

from node_agent.protocol import CallDriver, DraCall, DraReply, HealthHeard, WatchHealth
from node_common.node_root import on_node
from node_common.protos import dra_pb2, health_pb2, registration_pb2

_GRPC_CANNOT_CONNECT = "failed to connect to all addresses"
_REPLY_TYPES: dict[str, Any] = {
    "NodePrepareResources": dra_pb2.PrepareReply,
    "NodeUnprepareResources": dra_pb2.UnprepareReply,
}


def dial(path: str | Path) -> grpc.Channel:
    reachable = path if os.path.exists(path) else on_node(path)
    # The authority that the kubelet sends; strict servers refuse a path there. A channel of its own connects at once,
    # where a shared one would sit out the back-off from a time when the driver was down.
    options = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(f"unix:{reachable}", options)


def dra_path(version: str, method: str) -> str:
    return f"/k8s.io.kubelet.pkg.apis.dra.{version}.DRAPlugin/{method}"


def get_info(socket: str, seconds: float) -> dict[str, Any] | None:
    """None if what answers is no registration service. Raises TimeoutError if nothing answers."""
    with dial(socket) as channel:
        stub: Any = channel.unary_unary("/pluginregistration.Registration/GetInfo")
        try:
            info = registration_pb2.PluginInfo.FromString(stub(b"", timeout=seconds))
        except DecodeError:
            return None
        except grpc.RpcError as error:
            if error.code() in (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.UNAVAILABLE):
                raise TimeoutError(error.details()) from None
            return None
    return {
        # A driver may serve both on one socket, and then need not name an endpoint.
        "endpoint": info.endpoint or socket,
        "type": info.type,
        "name": info.name,
        "supported_versions": tuple(info.supported_versions),
    }


def call_driver(request: CallDriver, is_stalled: Callable[[], bool] = bool) -> list[DraReply]:
    endpoints = [call.endpoint or request.endpoint for call in request.calls]
    if _is_plain(request):
        with dial(endpoints[0]) as channel:
            reply = _call(channel, request.version, request.calls[0], is_stalled)
        return [_no_connection(endpoints[0]) if reply.message.startswith(_GRPC_CANNOT_CONNECT) else reply]
    channels = {endpoint: dial(endpoint) for endpoint in dict.fromkeys(endpoints)}

    def make(call: DraCall, endpoint: str) -> DraReply:
        if endpoint not in connected:
            return _no_connection(endpoint)
        return _call(channels[endpoint], request.version, call, is_stalled)

    try:
        connected = {endpoint for endpoint, channel in channels.items() if _connects(channel, request.connect_seconds)}
        with ThreadPoolExecutor(len(request.calls) or 1) as threads:
            return list(threads.map(make, request.calls, endpoints))
    finally:
        # gRPC's watch on the connection lingers for 0.2 s. To close at once would wait for it, or make it raise.
        for channel in channels.values():
            threading.Timer(0.5, channel.close).start()


def _is_plain(request: CallDriver) -> bool:
    """Calls that overlap or are given up must connect first. That takes five threads, and most calls can do without."""
    calls = request.calls
    return len(calls) == 1 and calls[0].seconds > request.connect_seconds and not calls[0].give_up_at_stall


def _no_connection(endpoint: str) -> DraReply:
    return DraReply(0, "UNAVAILABLE", f"cannot connect to {endpoint}")


def _connects(channel: grpc.Channel, seconds: float) -> bool:
    settled, ready = threading.Event(), threading.Event()

    def note(state: grpc.ChannelConnectivity) -> None:
        if state == grpc.ChannelConnectivity.READY:
            ready.set()
        if state in (grpc.ChannelConnectivity.READY, grpc.ChannelConnectivity.TRANSIENT_FAILURE):
            settled.set()

    channel.subscribe(note, try_to_connect=True)
    settled.wait(seconds)
    channel.unsubscribe(note)
    return ready.is_set()


def _call(channel: grpc.Channel, version: str, call: DraCall, is_stalled: Callable[[], bool]) -> DraReply:
    request = dra_pb2.ClaimsRequest(claims=[dra_pb2.Claim(**claim) for claim in call.claims]).SerializeToString()
    stub: Any = channel.unary_unary(dra_path(version, call.method))
    began = time.monotonic()
    try:
        if call.give_up_at_stall:
            pending = stub.future(request, timeout=call.seconds)
            while not pending.done():
                if is_stalled() and pending.cancel():
                    return DraReply(time.monotonic() - began, "CANCELLED", "the caller gave up")
                time.sleep(0.005)
            encoded = pending.result()
        else:
            encoded = stub(request, timeout=call.seconds)
        reply = _REPLY_TYPES[call.method].FromString(encoded)
    except grpc.RpcError as error:
        return DraReply(time.monotonic() - began, error.code().name, error.details() or "")
    except DecodeError as error:
        return DraReply(time.monotonic() - began, "INTERNAL", f"the reply cannot be decoded: {error}")
    return DraReply(time.monotonic() - began, claims=_as_dict(reply).get("claims", {}))


def watch_health(request: WatchHealth) -> HealthHeard:
    heard: list[dict[str, Any]] = []
    began = time.monotonic()
    with dial(request.endpoint) as channel:
        stub: Any = channel.unary_stream(f"/{request.service}/NodeWatchResources")
        try:
            for report in stub(b"", timeout=request.seconds):
                heard.append(_as_dict(health_pb2.HealthReport.FromString(report)) | {"at": time.monotonic() - began})
                if len(heard) == request.reports:
                    break
        except grpc.RpcError as error:
            return HealthHeard(heard, error.code().name, error.details() or "")
        except DecodeError as error:
            return HealthHeard(heard, "INTERNAL", f"a report cannot be decoded: {error}")
    return HealthHeard(heard, "OK")


def _as_dict(message: Any) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True)
