"""Plays Intel's health daemon. A GPU is too hot while FAULTS has a file with the name of its device.

Usage: xpumd.py SOCKET TEMPLATE FAULTS
"""

import json
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

SOCKET, TEMPLATE, FAULTS = map(Path, sys.argv[1:])
GPUS = json.loads(TEMPLATE.read_text()).values()
OK, CRITICAL = 1, 3


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    """Of a protobuf message. The numbers are those of the daemon's API deviceinfo/v1alpha1."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    content = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(content)) + content


def device_health(gpu: dict[str, Any]) -> bytes:
    pci = field(1, gpu["pciaddress"]) + field(2, gpu["model"])
    memory = field(3, gpu["memorymib"] << 20)
    status = field(1, "temperature") + field(2, CRITICAL if (FAULTS / gpu["uid"]).exists() else OK)
    return field(1, field(3, pci) + field(5, memory)) + field(2, status)


def watch_device_health(_: bytes, call: grpc.ServicerContext) -> Iterator[bytes]:
    while call.is_active():
        yield b"".join(field(1, device_health(gpu)) for gpu in GPUS)
        time.sleep(0.5)


def main() -> None:
    for folder in (SOCKET.parent, FAULTS):
        folder.mkdir(parents=True, exist_ok=True)
    methods = {"WatchDeviceHealth": grpc.unary_stream_rpc_method_handler(watch_device_health)}
    server = grpc.server(
        ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler("deviceinfo.DeviceInfo", methods)]
    )
    server.add_insecure_port(f"unix://{SOCKET}")
    server.start()
    server.wait_for_termination()


main()
