"""The values of options that have a syntax of their own."""

import re
from pathlib import Path
from typing import NamedTuple

from dra_conformance.errors import UsageError


class Shard(NamedTuple):
    # From 1.
    number: int
    of: int


def parse_shard(text: str) -> Shard:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise UsageError(f"--shard takes I/N, with I from 1 to N; got {text!r}.")
    return Shard(int(found[1]), int(found[2]))


def parse_gates(text: str) -> dict[str, bool]:
    gates: dict[str, bool] = {}
    for item in filter(None, map(str.strip, text.split(","))):
        found = re.fullmatch(r"([A-Za-z][A-Za-z0-9]*)\s*=\s*((?i:true|false))", item, re.ASCII)
        if not found:
            raise UsageError(f"--feature-gates takes Name=true or Name=false, with commas between; got {item!r}.")
        name, on = found.group(1), found.group(2).lower() == "true"
        if gates.setdefault(name, on) != on:
            raise UsageError(f"--feature-gates sets {name} to both true and false.")
    return gates


def format_gates(gates: dict[str, bool]) -> str:
    return ",".join(f"{name}={str(on).lower()}" for name, on in gates.items())


def absolute_kubeconfig(kubeconfig: Path) -> Path:
    from dra_conformance.kube.kubeconfig import absolute

    return absolute(kubeconfig)
