"""The values of options that have a syntax of their own."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from dra_conformance.errors import UsageError
from dra_conformance.text import suggestion

COMPONENTS = ("kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubelet")
# Flags that the harness must have the last word on, each with what to do instead.
_RESERVED_FLAGS = {
    "feature-gates": "Use --feature-gates.",
    "root-dir": "Use --kubelet-root-dir.",
    "config": "The harness writes that file.",
    "kubeconfig": "The harness writes that file.",
}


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


class ComponentFlag(NamedTuple):
    component: str
    # Without dashes in front.
    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.component}:{self.name}={self.value}"


def parse_component_flags(texts: Iterable[str]) -> tuple[ComponentFlag, ...]:
    """Sorted, and with the last value of a flag that is given twice."""
    values = {}
    for text in texts:
        if not (found := re.fullmatch(r"([\w-]+):-{0,2}([a-zA-Z][\w-]*)(?:=([^\n\0]*))?", text, re.ASCII)):
            raise UsageError(f"--component-flag takes COMPONENT:FLAG=VALUE, such as kube-scheduler:v=5; got {text!r}.")
        # The components read _ in a flag's name as -.
        component, name, value = found[1], found[2].replace("_", "-"), found[3]
        if component not in COMPONENTS:
            close = suggestion(component, COMPONENTS)
            raise UsageError(f"--component-flag is for {', '.join(COMPONENTS)}; got {component!r}.{close}")
        if name in _RESERVED_FLAGS:
            raise UsageError(f"--component-flag cannot set --{name}. {_RESERVED_FLAGS[name]}")
        values[component, name] = "true" if value is None else value
    return tuple(ComponentFlag(*key, value) for key, value in sorted(values.items()))


def by_component(flags: Iterable[ComponentFlag]) -> dict[str, dict[str, str]]:
    grouped: dict[str, dict[str, str]] = {}
    for flag in flags:
        grouped.setdefault(flag.component, {})[flag.name] = flag.value
    return grouped


def as_arguments(flags: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]


def absolute_kubeconfig(kubeconfig: Path) -> Path:
    from dra_conformance.kube.kubeconfig import absolute

    return absolute(kubeconfig)
