"""What several defects share."""

import os
import signal
from collections.abc import Callable
from typing import Any, TypeVar

from fake_driver.api import RESOURCE_API, ApiError
from fake_driver.hooks import Claims, Hooks
from fake_driver.protos import dra_pb2

Reply = TypeVar("Reply", dra_pb2.PrepareReply, dra_pb2.UnprepareReply)


def claim_path(claim: dra_pb2.Claim) -> str:
    return f"{RESOURCE_API}/namespaces/{claim.namespace}/resourceclaims/{claim.name}"


def fetch(hooks: Hooks, claim: dra_pb2.Claim) -> Any:
    try:
        return hooks.api.request("GET", claim_path(claim))
    except ApiError:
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
