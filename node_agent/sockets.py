"""Plays the kubelet on a driver's sockets."""

import os
import re
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.json_format import MessageToDict

from fake_driver.home import KUBELET_ROOT
from fake_driver.node_root import on_node
from fake_driver.protos import dra_pb2, health_pb2, registration_pb2

REGISTRY = KUBELET_ROOT / "plugins_registry"
TAP_PREFIX = "dra-conformance-tap"
_GET_INFO_SECONDS = 5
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


def listening(name_part: str) -> list[dict[str, Any]]:
    """The registration sockets that have a process behind them, oldest first. No call is made on them."""
    found = []
    for path in REGISTRY.rglob("*"):
        if name_part in path.name and not path.name.startswith((TAP_PREFIX, ".")):
            with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(1)
                probe.connect(str(path))
                pid, _, _ = struct.unpack("3i", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
                found.append({"socket": str(path), "pid": pid, "since": path.stat().st_ctime, "pod": _pod_of(pid)})
    return sorted(found, key=lambda entry: entry["since"])


def is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def registrations(name_part: str) -> list[dict[str, Any]]:
    """Each listening socket whose file name has `name_part`, with its answer to GetInfo."""
    answered = []
    for entry in listening(name_part):
        with dial(entry["socket"]) as channel, suppress(grpc.RpcError):
            stub: Any = channel.unary_unary("/pluginregistration.Registration/GetInfo")
            info = registration_pb2.PluginInfo.FromString(stub(b"", timeout=_GET_INFO_SECONDS))
            # A driver may serve both on one socket, and then need not name an endpoint.
            answered.append(entry | {"endpoint": entry["socket"]} | _as_dict(info))
    return answered


def signal_driver(socket_path: str, kill: bool) -> None:
    """Signal the process that listens on this registration socket."""
    for entry in listening(Path(socket_path).name):
        if entry["socket"] == socket_path and entry["pid"] > 1:
            os.kill(entry["pid"], signal.SIGKILL if kill else signal.SIGTERM)


def invoke(endpoint: str, version: str, calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Make the calls all at once, over one connection."""
    with dial(endpoint) as channel, ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(lambda call: _invoke(channel, version, **call), calls))


def _invoke(
    channel: grpc.Channel, version: str, method: str, claims: list[dict[str, str]], seconds: float
) -> dict[str, Any]:
    request = dra_pb2.ClaimsRequest(claims=[dra_pb2.Claim(**claim) for claim in claims])
    stub: Any = channel.unary_unary(dra_path(version, method))
    began = time.monotonic()
    try:
        reply = _as_dict(_REPLY_TYPES[method].FromString(stub(request.SerializeToString(), timeout=seconds)))
    except grpc.RpcError as error:
        reply = {"code": error.code().name, "message": error.details() or ""}
    return reply | {"seconds": time.monotonic() - began}


def watch_health(endpoint: str, service: str, reports: int, seconds: float) -> dict[str, Any]:
    """Listen until `reports` have come, the stream ends, or the time is up."""
    heard: list[dict[str, Any]] = []
    began = time.monotonic()
    with dial(endpoint) as channel:
        stub: Any = channel.unary_stream(f"/{service}/NodeWatchResources")
        try:
            for report in stub(b"", timeout=seconds):
                heard.append(_as_dict(health_pb2.HealthReport.FromString(report)) | {"at": time.monotonic() - began})
                if len(heard) == reports:
                    break
        except grpc.RpcError as error:
            return {"reports": heard, "code": error.code().name}
    return {"reports": heard, "code": "OK"}


def _as_dict(message: Any) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True)


def _pod_of(pid: int) -> str | None:
    with suppress(OSError):
        if found := re.search(
            r"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){4}[0-9a-f]{8})", Path(f"/proc/{pid}/cgroup").read_text()
        ):
            return found.group(1).replace("_", "-")
    return None
