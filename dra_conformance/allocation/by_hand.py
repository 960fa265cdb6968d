"""Short ways to write a world down."""

from decimal import Decimal
from typing import Any

from dra_conformance.allocation.world import Amount, Choice, Claim, Device, Pod, Pool, Request, World


def pool(*devices: Device, name: str = "pool", **fields: Any) -> Pool:
    return Pool(name, devices, **fields)


def exactly(name: str = "req", **fields: Any) -> Request:
    return Request(name, (Choice("sub", **fields),))


def first_available(*choices: Choice) -> Request:
    return Request("req", choices, first_available=True)


def claim(*requests: Request, name: str = "claim", **fields: Any) -> Claim:
    """Without requests, it asks for any one device."""
    return Claim(name, requests or (exactly(),), **fields)


def memory(amount: int | str) -> tuple[Amount, ...]:
    return (Amount("memory", Decimal(amount)),)


def world(*parts: Pool | Pod | Claim, more_nodes: tuple[int, ...] = ()) -> World:
    """A claim stands for a pod that has only that claim."""
    pools = tuple(part for part in parts if isinstance(part, Pool))
    others = [part for part in parts if not isinstance(part, Pool)]
    pods = (part if isinstance(part, Pod) else Pod(f"pod-{number}", (part,)) for number, part in enumerate(others))
    return World(pools, tuple(pods), more_nodes)
