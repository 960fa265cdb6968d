"""What several defects share."""

import os
import signal
from collections.abc import Callable
from typing import Any, TypeVar

from fake_driver.hooks import Claims, DriverHooks
from node_common.api import NodeApiError, claim_path
from node_common.home import Home, write_atomically
from node_common.protos import dra_pb2

Reply = TypeVar("Reply", dra_pb2.PrepareReply, dra_pb2.UnprepareReply)


def fetch(hooks: DriverHooks, claim: dra_pb2.Claim) -> Any:
    try:
        return hooks.api.request("GET", claim_path(claim.namespace, claim.name))
    except NodeApiError:
        return None


def refusing(
    claims: Claims, honest: Callable[[Claims], Reply], refuse: Callable[[dra_pb2.Claim], object], error: str
) -> Reply:
    """Give the error for the claims that `refuse` picks, and do honest work for the others."""
    refused = [claim for claim in claims if refuse(claim)]
    reply = honest([claim for claim in claims if claim not in refused])
    for claim in refused:
        reply.claims[claim.uid].error = error
    return reply


def crash() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def add_hook(spec: dict[str, Any], script: str, stage: str = "startContainer") -> None:
    """A startContainer hook runs inside the container, and a createRuntime hook on the node."""
    hook = {"hookName": stage, "path": "/bin/sh", "args": ["sh", "-c", script], "env": ["PATH=/usr/bin:/bin"]}
    spec.setdefault("containerEdits", {}).setdefault("hooks", []).append(hook)


def devices_in(reply: dra_pb2.PrepareReply) -> list[dra_pb2.Device]:
    return [device for result in reply.claims.values() for device in result.devices]


def count_start(home: Home) -> int:
    """Note this start, and return how many came before it."""
    file = home.folder / "starts"
    earlier = int(file.read_text()) if file.exists() else 0
    write_atomically(file, str(earlier + 1).encode())
    return earlier
