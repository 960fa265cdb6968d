"""What one run of a check saw. A worker makes it, and nothing changes it afterwards."""

from typing import Any, Literal

import msgspec

from dra_conformance.catalogue.checks import Check
from dra_conformance.catalogue.discovery_steps import DiscoveryStep
from dra_conformance.failures import Cause, Failure
from dra_conformance.skips import Lacks, SkipKind
from dra_conformance.verdict.rights import AllowedRequest, Right


class Upstream(msgspec.Struct, frozen=True):
    """A fault of the Go helper or the kubelet that a control has shown to be the cause."""

    # In `upstream.FAULTS`.
    id: str
    version: str


class Symptom(msgspec.Struct, frozen=True, kw_only=True):
    """A `Failure`, as plain data."""

    seen: str
    cause: Cause | None = None
    hint: str | None = None
    blocks: bool = True
    in_set_up: bool = False
    is_recommendation: bool = False
    after_restart: bool = False
    claims: frozenset[str] = frozenset()
    upstream: Upstream | None = None
    # Feature gates that are off by default: those that it needs, and others that the check's claims made use of.
    gates: tuple[str, ...] = ()
    gates_of_claims: tuple[str, ...] = ()
    # In a sweep: the case that replays it, that case in words, and what the case disturbed.
    case: str | None = None
    done: str = ""
    target: str | None = None
    under_fault: bool = False
    # An earlier case had shown the same with the full wait.
    after_short_wait: bool = False

    @classmethod
    def of(cls, failure: Failure, **facts: Any) -> "Symptom":
        shared = {name: fact for name, fact in vars(failure).items() if name in cls.__struct_fields__}
        return cls(**shared | {"seen": facts.pop("seen", str(failure))} | facts)


class Skip(msgspec.Struct, frozen=True):
    kind: SkipKind
    reason: str = ""
    lacks: Lacks | None = None
    blocked_by: str | None = None


class Error(msgspec.Struct, frozen=True):
    """No verdict on what is under test."""

    text: str
    # A mistake in the code of a user's own check.
    of_check: bool = False


class GapSeen(msgspec.Struct, frozen=True):
    id: str
    link: str
    state: Literal["open", "closed"]
    race: bool = False


class Control(msgspec.Struct, frozen=True, kw_only=True):
    """What was looked at once the check had gone wrong."""

    # What broke under the check.
    breakage: str | None = None
    # How the driver under test ended, if it did.
    death: str | None = None
    # Why the last call on its socket got no answer.
    unanswered: Cause | None = None
    # Why the cluster would fail any driver.
    excuse: str | None = None


class RefusedWrite(msgspec.Struct, frozen=True):
    """The API server refused a write of the driver's as invalid or forbidden."""

    # With its subresource.
    resource: str
    text: str
    # The check that saw it has failed for it.
    is_told: bool = False


class Race(msgspec.Struct, frozen=True):
    """One report of the driver's race detector."""

    # The functions of both, which are the same in each run and build.
    accesses: str
    text: str
    upstream: Upstream | None = None
    in_discovery: bool = False


class CaseIds(msgspec.Struct, frozen=True):
    # Of the whole sweep, also where this run of the check is one part of it.
    required: tuple[str, ...]
    run: tuple[str, ...]
    # With --case.
    only: str | None = None


class Ending(msgspec.Struct, frozen=True, kw_only=True):
    """How the check ended. With none of the first four, it passed."""

    symptoms: tuple[Symptom, ...] = ()
    skip: Skip | None = None
    error: Error | None = None
    # What was seen of a known gap that ended it.
    behind_gap: str | None = None
    gap: GapSeen | None = None
    # The symptoms are those of the driver under test, and not of Kubernetes.
    of_driver: bool = False
    control: Control = Control()
    # It is the ending of this step of discovery, which the check has or rests on.
    step: DiscoveryStep | None = None
    # The file and line at which the check stopped.
    place: str = ""
    # Text, by file name.
    evidence: dict[str, str] = {}


class Observation(msgspec.Struct, frozen=True, kw_only=True):
    check: Check
    # pytest's id of one variant of a parametrized check.
    variant: str = ""
    # How many observations make up the sweep.
    parts: int = 1
    ending: Ending = Ending()
    cases: CaseIds | None = None
    # What the driver under test left behind it.
    leak: str | None = None
    races: tuple[Race, ...] = ()
    refused_writes: tuple[RefusedWrite, ...] = ()
    # What service accounts asked of the API server, and the driver's rights if the check has read them.
    requests: tuple[AllowedRequest, ...] = ()
    rights: tuple[Right, ...] = ()
    seconds: float = 0
    measurements: tuple[dict[str, Any], ...] = ()
    notes: tuple[str, ...] = ()
    # By sort of input and name: why it was not tested, or None if it was.
    coverage: dict[str, dict[str, str | None]] = {}
    timeline: tuple[dict[str, Any], ...] = ()
    bookings: tuple[dict[str, Any], ...] = ()
    # The command that runs the check again, and the files that hold its evidence.
    rerun: str | None = None
    evidence: tuple[str, ...] = ()
