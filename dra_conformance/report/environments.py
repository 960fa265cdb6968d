"""Environments from one night to the next: which are the same one, what changed in it, and a name that lasts."""

import re
from collections.abc import Callable, Sequence
from itertools import product, zip_longest

from dra_conformance.verdict import runs
from dra_conformance.verdict.model import Environment, Report, short_digest

# Of the facts, those that a matrix may be made of, the most lasting first.
_AXES = ("Kubernetes", "driver version", "chart", "containerd", "runc", "runtime", "profile", "commit")


def pair(
    earlier: Sequence[Environment],
    later: Sequence[Environment],
    allowed: Callable[[Environment, Environment], bool] = lambda _, __: True,
) -> dict[int, int]:
    """For each later one that goes on from an earlier one, that one's index. The closest pairs are made first."""
    candidates = sorted(
        (_distance(old, new), new_index, old_index)
        for (old_index, old), (new_index, new) in product(enumerate(earlier), enumerate(later))
        if _may_follow(old, new) and allowed(old, new)
    )
    pairs: dict[int, int] = {}
    for _, new_index, old_index in candidates:
        if new_index not in pairs and old_index not in pairs.values():
            pairs[new_index] = old_index
    return pairs


def differences(old: Environment, new: Environment) -> list[str]:
    before, after = _facts(old), _facts(new)
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    if not (old.kubernetes and new.kubernetes):
        # Such a run knows little else.
        changed = [name for name in changed if name == "Kubernetes"]
    if "commit" in changed:
        changed = [name for name in changed if not name.startswith("own ")]
    return [f"{name} from {before.get(name, 'none')} to {after.get(name, 'none')}" for name in changed]


def lasting_name(environment: Environment) -> str:
    """Free of all that a nightly job moves on by itself: hashes, commits, patch releases, the driver's version."""
    version = environment.kubernetes_asked or _minor(environment)
    words = ["Kubernetes", version, "from source" * bool(environment.kubernetes_commit)]
    words.append(f"on {environment.backend}" if environment.kubernetes else "did not start")
    own = [] if environment.kubernetes_commit else [f"own {name}" for name in sorted(environment.own_binaries)]
    return ", ".join(filter(None, [environment.driver, " ".join(filter(None, words)), *own, *environment.settings]))


def lasting_names(report: Report) -> list[str]:
    """One for each of its environments. Where two would be equal, they also say what sets them apart."""
    environments = report.merged or [report.environment]
    names, facts = list(map(lasting_name, environments)), list(map(_facts, environments))
    for axis in _AXES:
        values = [one.get(axis, "unknown") for one in facts]
        named = list(zip(names, values, strict=True))
        is_split = {name for (name, value), other in product(named, named) if name == other[0] and value != other[1]}
        names = [f"{name}, {axis} {value}" if name in is_split else name for name, value in named]
    return [name if names.count(name) == 1 else label for name, label in zip(names, report.labels, strict=True)]


def _may_follow(old: Environment, new: Environment) -> bool:
    if old.driver != new.driver:
        return False
    if not (old.kubernetes and new.kubernetes):
        asked = {old.kubernetes_asked, new.kubernetes_asked} - {None}
        return len(asked) < 2
    # `latest` and a branch go on from one minor version to the next.
    both_latest = old.kubernetes_asked == new.kubernetes_asked == "latest"
    both_built = bool(old.own_binaries and new.own_binaries)
    return old.backend == new.backend and (_minor(old) == _minor(new) or both_latest or both_built)


def _distance(old: Environment, new: Environment) -> tuple[float, ...]:
    before, after = _facts(old), _facts(new)
    return (
        not (old.kubernetes and new.kubernetes),
        bool(old.own_binaries) != bool(new.own_binaries),
        len(set(old.settings) ^ set(new.settings)),
        old.kubernetes_asked != new.kubernetes_asked,
        _minor(old) != _minor(new),
        len(old.own_binaries.keys() ^ new.own_binaries.keys()),
        # So 2.0.1 goes on from 2.0.0 rather than from 1.9.0.
        *(_unlikeness(before.get(name, ""), after.get(name, "")) for name in ("Kubernetes", "driver version")),
        len(_leaves(old.profile) ^ _leaves(new.profile)),
        len(before.items() ^ after.items()),
    )


def _unlikeness(first: str, second: str) -> float:
    """The later they part, the less."""
    return next((1 / place for place, (one, other) in enumerate(zip_longest(first, second), 1) if one != other), 0)


def _leaves(value: object, path: str = "") -> set[str]:
    if not isinstance(value, dict | list):
        return {f"{path}={value}"}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, item in items for leaf in _leaves(item, f"{path}/{key}")}


def _minor(environment: Environment) -> str | None:
    found = re.match(r"v?(\d+\.\d+)", environment.kubernetes or "")
    return found[1] if found else environment.kubernetes


def _facts(environment: Environment) -> dict[str, str]:
    facts = {
        **environment.components,
        "backend": environment.backend,
        "Kubernetes": environment.release or "not started",
        "commit": environment.short_commit,
        **{f"own {name}": digest[:8] for name, digest in environment.own_binaries.items()},
        "settings": ", ".join(environment.settings),
        "driver": environment.driver,
        "driver version": environment.driver_version,
        "driver digest": environment.driver_digest and short_digest(environment.driver_digest),
        "chart": environment.driver_chart,
        "profile": runs.identity(environment).profile if environment.profile else None,
        "harness": environment.harness,
        "--strict": "on" if environment.strict else "off",
        "--timeout-scale": f"{environment.timeout_scale:g}",
    }
    return {name: fact for name, fact in facts.items() if fact}
