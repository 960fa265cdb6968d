"""gRPC servers on Unix sockets, with services given as plain functions."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message

POLL_SECONDS = 0.05
REGISTRATION_SERVICE = "pluginregistration.Registration"
NOTIFY = "NotifyRegistrationStatus"

Handler = Any
Services = Mapping[str, dict[str, Handler]]


def unary(function: Callable[..., Any], request_type: type[Message]) -> Handler:
    return grpc.unary_unary_rpc_method_handler(function, request_type.FromString, _serialize)


def streaming(function: Callable[..., Any], request_type: type[Message]) -> Handler:
    return grpc.unary_stream_rpc_method_handler(function, request_type.FromString, _serialize)


def serve(socket: Path, services: Services) -> grpc.Server:
    socket.parent.mkdir(parents=True, exist_ok=True)
    socket.unlink(missing_ok=True)
    # Hung calls and open streams each hold a thread.
    server = grpc.server(ThreadPoolExecutor(max_workers=64))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(*service) for service in services.items()])
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    return server


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()
