"""Reads clusters/versions.yaml: what each Kubernetes version has and lacks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from packaging.version import Version

from dra_conformance.catalogue.checks import Check
from dra_conformance.catalogue.gaps import Gap
from dra_conformance.catalogue.gaps import release_of as release_of
from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster.definitions import read_definition
from dra_conformance.errors import HarnessError
from dra_conformance.skips import CannotApply, SkipKind


@dataclass(frozen=True)
class Requirement:
    gates: list[str]
    apis: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)

    @property
    def api(self) -> str | None:
        return self.apis[0] if self.apis else None


@cache
def _table() -> Any:
    return read_definition("versions.yaml")


def gaps() -> dict[str, Gap]:
    return {name: Gap(id=name, **fields) for name, fields in _table()["gaps"].items()}


def gap_of(check: Check) -> Gap | None:
    """The one that it wants closed, or else describes."""
    return check.own_gap or gaps().get(check.wants or check.describes or "")


def newer_than_table(version: str) -> bool:
    return release_of(version).release[:2] > max(map(Version, _table()["versions"])).release


def requirements(version: str) -> dict[Feature, Requirement]:
    """What each feature needs in this version. A version newer than the table is taken as its newest."""
    known = [minor for minor in _table()["versions"] if Version(minor) <= release_of(version)]
    if not known:
        oldest = min(_table()["versions"], key=Version)
        raise HarnessError(f"Kubernetes {version} is too old: resource.k8s.io/v1 needs {oldest} or later.")
    listed = (entry for minor in sorted(known, key=Version) for entry in _table()["versions"][minor].items())
    return {Feature(name): Requirement(**needed) for name, needed in listed}


def refusal(wanted: Sequence[Feature], version: str, on: Collection[Feature]) -> CannotApply | None:
    """Why a check that wants these features cannot run. One that is merely turned off leaves the verdict partial."""
    missing = [feature for feature in wanted if feature not in on]
    if absent := [feature for feature in missing if feature not in requirements(version)]:
        minor = ".".join(map(str, release_of(version).release[:2]))
        return CannotApply(SkipKind.NOT_IN_VERSION, f"Kubernetes {minor} has no {', '.join(absent)}")
    return CannotApply(SkipKind.MISSING_FEATURE, f"the cluster lacks {', '.join(missing)}") if missing else None


def off_by_default(version: str, features: Collection[Feature] | None = None) -> tuple[str, ...]:
    """The gates of these features, or of all, that a cluster of this version has off unless it is told otherwise."""
    needs, firsts = requirements(version), _table()["on_by_default_from"]
    gates = {
        gate for one in needs if features is None or one in features for gate in needs[one].gates if gate in firsts
    }
    return tuple(sorted(gate for gate in gates if not firsts[gate] or release_of(version) < Version(firsts[gate])))


def newest_cdi_version(runtime: str) -> Version | None:
    """Of the specs that a runtime loads. `runtime` is as a Node has it, such as containerd://2.1.9."""
    name, _, version = runtime.partition("://")
    firsts = _table()["cdi"].get(name, {})
    loaded = [cdi for cdi, first in firsts.items() if Version(first) <= release_of(version)]
    return max(map(Version, loaded), default=None)


def gates_for(version: str, asked: dict[str, bool], *, stock: bool = False) -> dict[str, bool]:
    """The gates of a cluster that the harness starts: those of every feature, under the user's own.

    A gate that serves only features which the user has turned off goes off too: Kubernetes refuses it on its own.
    """
    if stock:
        every = (gate for needed in requirements(version).values() for gate in needed.gates)
        return {gate: gate not in off_by_default(version) for gate in every} | asked
    needs = [needed.gates for needed in requirements(version).values()]
    wanted = {gate for gates in needs if all(asked.get(gate, True) for gate in gates) for gate in gates}
    return {gate: gate in wanted for gates in needs for gate in gates} | asked


def without_dropped(gates: dict[str, bool], asked: dict[str, bool], known: Collection[str]) -> dict[str, bool]:
    """A gate is removed some releases after its feature became stable, and naming it then stops a component."""
    return {gate: on for gate, on in gates.items() if gate in known or gate in asked}


def features_with(version: str, gates: dict[str, bool]) -> dict[Feature, Requirement]:
    return {feature: needed for feature, needed in requirements(version).items() if all(map(gates.get, needed.gates))}


def apis_for(version: str, gates: dict[str, bool]) -> list[str]:
    """A version newer than the table may have dropped older APIs, and would not start if it were asked for them."""
    most = 1 if newer_than_table(version) else None
    return sorted({api for needed in features_with(version, gates).values() for api in needed.apis[:most]})
