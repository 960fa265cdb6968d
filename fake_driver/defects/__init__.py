"""Deliberate defects, each of which breaks one rule. They prove that the conformance checks can fail."""

import re

from fake_driver.defects import (
    claim_reading,
    configuration,
    containers,
    cores,
    demos,
    devices,
    files,
    growth,
    hangs,
    hardware,
    health,
    instances,
    inventory,
    leftovers,
    nri,
    orders,
    protocol,
    recovery,
    registration,
    replies,
    requests,
    retries,
    second_use,
    sharing,
    status,
)
from fake_driver.hooks import DriverHooks

_MODULES = (
    registration,
    inventory,
    health,
    containers,
    nri,
    cores,
    devices,
    protocol,
    replies,
    hangs,
    configuration,
    leftovers,
    recovery,
    retries,
    claim_reading,
    sharing,
    second_use,
    status,
    instances,
    demos,
    files,
    hardware,
    requests,
    orders,
    growth,
)


def catalogue() -> dict[str, type[DriverHooks]]:
    """By name: the class NotIdempotent is `not-idempotent`."""
    members = (member for module in _MODULES for member in vars(module).values())
    hooks = (kind for kind in members if isinstance(kind, type) and issubclass(kind, DriverHooks))
    kinds = (kind for kind in hooks if kind is not DriverHooks and not kind.__name__.startswith("_"))
    return {re.sub(r"(?<!^)(?=[A-Z])", "-", kind.__name__).lower(): kind for kind in kinds}


def named(name: str) -> type[DriverHooks]:
    try:
        return catalogue()[name]
    except KeyError:
        raise ValueError(f"no defect is named {name!r}; there are {', '.join(catalogue())}") from None
