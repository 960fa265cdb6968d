"""The content of conformance.json."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from dra_conformance.skips import Lacks

Outcome = Literal["passed", "failed", "known-gap", "skipped", "error"]
Verdict = Literal["passed", "partial", "failed", "error"]
Status = Literal["conforms", "fails", "not-supported", "not-tested"]
STATUSES: tuple[Status, ...] = ("conforms", "fails", "not-supported", "not-tested")
OUTCOMES: tuple[Outcome, ...] = ("passed", "known-gap", "skipped", "failed", "error")
Blame = Literal["driver", "helper", "kubernetes", "check", "environment"]
BLAMED = {
    "driver": "the driver",
    "helper": "the Go helper",
    "kubernetes": "Kubernetes",
    "check": "the check's own code",
    "environment": "the environment or the harness",
}
_MOST_NAMED = 4
# pytest's id of one variant of a parametrized check.
_VARIANT = re.compile(r" \[.*\]\Z", re.DOTALL)


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, use_attribute_docstrings=True
    )


class Measurement(Model):
    name: str
    value: float
    unit: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.value:g} {self.unit}".strip()


class GapResult(Model):
    id: str
    link: str
    state: Literal["open", "closed"]
    race: bool = False
    """It shows in only some runs of a release that has it."""


class Mark(Model):
    """Something on a check's timeline. Times are seconds since the check began."""

    lane: str
    label: str
    at: float = Field(ge=0, le=1e9)
    until: float | None = Field(default=None, ge=0, le=1e9)
    bad: bool = False

    @property
    def end(self) -> float:
        return max(self.at, self.until or 0)


class Booking(Model):
    """One resource of the node as the check ended, in cores or bytes."""

    resource: str
    allocatable: float
    requested: float
    claimed: float


class Cases(Model):
    """Of a sweep. Those that are required follow from the driver and its profile, and never from the clock."""

    required: int
    run: int

    @property
    def are_all_run(self) -> bool:
        return self.run >= self.required

    def __str__(self) -> str:
        return f"{self.run} of {self.required} required cases"


class Finding(Model):
    """One cause of a driver's failure. A sweep can have several."""

    id: str
    """As `knownFailures` in a profile lists it."""
    level: Literal["must", "should"]
    blame: Blame
    hint: str = ""
    feature: str | None = None
    """A named feature that it makes fail, whichever check found it."""
    gates: list[str] = []
    """The feature gates that it needs, of those that this version of Kubernetes has off by default."""
    cases: list[str] = []
    """The cases of the sweep that showed it."""
    known: str | None = None
    """The profile's reason, if it lists this as a known failure."""


class CheckResult(Model):
    id: str
    suite: str
    title: str
    level: Literal["must", "should"]
    """Also `should` for a MUST that broke only a recommendation."""
    outcome: Outcome
    seconds: float = 0
    reason: str | None = None
    source: str = ""
    hint: str = ""
    """The usual fix for the cause of its failure, or else for the check."""
    feature: str | None = None
    """Its group in the statement: `core` or a named feature. Null outside the conformance suite."""
    case: str | None = None
    """With `--case`: the only case of the sweep that was played."""
    cases: Cases | None = None
    findings: list[Finding] = []
    no_longer_failing: list[str] = []
    """The findings that the profile lists as known for this check, and that this run did not make."""
    error: str | None = None
    """An error in one part of a sweep or in one round, where another's finding is the outcome."""
    skip_kind: str | None = None
    lacks: Lacks | None = None
    """Why it is not offered: the driver lacks the feature, refuses it, or the profile lacks what the check needs."""
    blocked_by: str | None = None
    """The check whose failure kept it from being judged, with `--repeat` perhaps only in some rounds."""
    gap: GapResult | None = None
    describes: str | None = None
    """The gap whose present behaviour the check asserts."""
    after: list[str] = []
    """The checks that it rests on."""
    leak: str | None = None
    """What the driver under test left behind it."""
    measurements: list[Measurement] = []
    notes: list[str] = []
    """What is worth knowing and is no failure, such as harmless litter."""
    coverage: dict[str, dict[str, str | None]] = {}
    """The inputs that it counted, by sort and name: null for one that it tested, or else why it did not."""
    evidence: list[str] = []
    """Files, relative to the report."""
    blame: Blame | None = None
    """Whose fault a failure, an error or a gap is."""
    rerun: str | None = None
    """The command that runs just this check again."""
    timeline: list[Mark] = []
    bookings: list[Booking] = []
    position: int = 0
    """Its place in the catalogue."""
    ran_on: str | None = None
    """In a report that merges different versions or backends: which of them this is from."""
    rounds: list[Outcome | None] = []
    """With `--repeat`: its outcome in each round, or null where it did not run. `outcome` is the worst."""

    @property
    def key(self) -> tuple[str, str]:
        """The same in every run. Titles may be reworded, so only the variant tells apart results of one id."""
        return self.id, "".join(_VARIANT.findall(self.title))

    @property
    def went_wrong(self) -> bool:
        return self.outcome in ("failed", "error")

    @property
    def met_error(self) -> bool:
        return self.outcome == "error" or self.error is not None

    @property
    def is_known(self) -> bool:
        """The profile lists all that went wrong in it."""
        return (
            bool(self.findings) and not self.met_error and all(finding.known is not None for finding in self.findings)
        )

    @property
    def was_judged_whole(self) -> bool:
        """So that what it did not find is not there. A sweep goes on past a finding, and any other check ends."""
        if self.met_error or self.outcome == "skipped":
            return False
        return self.cases.are_all_run and self.case is None if self.cases else self.outcome == "passed"

    @property
    def unstable(self) -> bool:
        outcomes = set(self.rounds) - {None}
        met_known_race = self.gap is not None and self.gap.race and outcomes == {"passed", "known-gap"}
        return len(outcomes) > 1 and not met_known_race

    @property
    def blamed(self) -> str:
        return BLAMED.get(self.blame or "", "unknown")


class Discovery(Model):
    """What the harness worked out about the driver before any check, in short texts for people."""

    delivery: str | None = None
    """How a device reaches a container: CDI, NRI or both."""
    claim: str | None = None
    """The smallest claim that the driver serves."""
    fit: str | None = None
    """How many such claims can be allocated at once."""
    kinds: list[str] = []
    """Each kind of device: its DeviceClass, what sets it apart there, and how many devices are of it."""
    features: list[str] = []
    """The features of DRA that the driver uses."""
    baseline: list[str] = []
    """What a good NodePrepareResources looks like."""
    overridden: list[str] = []
    """What the profile set in place of what was found."""
    notes: list[str] = []

    @property
    def rows(self) -> list[tuple[str, list[str]]]:
        """Each label that has something to say, with its lines, for every format."""
        rows: dict[str, Sequence[str | None]] = {
            "delivery": [self.delivery],
            "claim": [self.claim, self.fit and f"{self.fit} claim{'s' * (self.fit != '1')} can be allocated at once"],
            "kinds": self.kinds,
            "features": [", ".join(self.features)],
            "baseline": self.baseline,
            "overridden": [", ".join(self.overridden)],
            "notes": self.notes,
        }
        return [(label, list(filter(None, lines))) for label, lines in rows.items() if any(lines)]


class Hardware(Model):
    """What the run knows of the devices behind the driver. It cannot tell whether one within reach is real."""

    in_reach: bool
    """Whether the node had its machine's /dev. On `native` it has only with `--host-devices`."""
    stand_ins: list[str] = []
    """The programs that played hardware."""
    set_up_by_hook: bool = False
    """The profile has `hooks.setUp`, which may fake devices."""
    real_cores: bool = False
    """The driver hands out CPU cores, which are real on any node."""

    def in_words(self, *, short: bool = False) -> str:
        if self.in_reach:
            what, why = "the node's own was in reach", ""
        elif self.real_cores:
            what, why = "only CPU cores were real", ": the node could read the machine's /sys, but lacked its /dev"
        else:
            what, why = "not real", ": the node could read the machine's /sys, but lacked its /dev"
        if short:
            return what + ", with stand-ins" * bool(self.stand_ins and self.in_reach)
        stand_ins = f"; stand-ins: {', '.join(self.stand_ins)}" if self.stand_ins else ""
        return what + why + stand_ins + "; hooks.setUp may have faked some" * (self.in_reach and self.set_up_by_hook)


class PatchSummary(Model):
    """One of the profile's `patches`, without its values."""

    target: str
    fields: list[str]
    """Such as `spec.template.spec.volumes[sysfs].hostPath.path`."""
    of_previous: bool = False
    """It patches the previous version."""

    def __str__(self) -> str:
        # Every field of a pod starts alike.
        fields = (field.removeprefix("spec.template.spec.") for field in self.fields)
        return f"{self.target}{' of the previous version' * self.of_previous}: {', '.join(fields)}"


class GoFunction(Model):
    name: str
    file: str
    paths: list[str] = []
    """Of `prepare`, `unprepare` and `NRI`: those that can come to it."""
    blocks: dict[Annotated[str, Field(pattern=r"^[0-9]{1,9}([.,][0-9]{1,9}){3} [0-9]{1,9}$")], bool]
    """Whether each has run, by its place and its number of statements as a coverage profile has them."""

    @property
    def line(self) -> int:
        return min((int(block.partition(".")[0]) for block in self.blocks), default=0)


class CodeCoverage(Model):
    """Of a driver that was built with Go's `-cover`."""

    statements: int
    reached: int
    on_paths: int
    """How many functions its prepare, its unprepare and its NRI hooks can come to."""
    never_reached: list[GoFunction]
    """Those of them that no process ran."""
    functions: list[GoFunction]
    """All that were covered."""

    def __str__(self) -> str:
        return f"{self.reached / (self.statements or 1):.1%} of {self.statements} statements"


class Environment(Model):
    """What is unknown is null: a run may end before any cluster starts."""

    backend: str | None = None
    kubernetes: str | None = None
    kubernetes_asked: str | None = None
    """The version as `--kubernetes` named it, such as `1.37` or `latest`, which may stand for another one next time."""
    kubernetes_commit: str | None = None
    """The commit that `--kubernetes` built, in full. It ends in `-dirty` if uncommitted changes were built too."""
    component_flags: dict[str, list[str]] = {}
    """What `--component-flag` set, such as `{"kube-scheduler": ["--v=5"]}`."""
    feature_gates: dict[str, bool] = {}
    features: list[str] = []
    own_binaries: dict[str, str] = {}
    """SHA-256 of each binary that `--kubernetes` built from source or laid over the release."""
    components: dict[str, str] = {}
    driver: str | None = None
    """The name of the driver that `--driver` or `--driver-name` put under test."""
    driver_version: str | None = None
    """From the profile, or else the program's Go build info, or else the image or the chart."""
    driver_version_source: str | None = None
    """Such as `the chart's appVersion`, if an image or a chart gave the version."""
    driver_digest: str | None = None
    """Of the driver's program or image, such as `sha256:...`."""
    driver_artifact: str | None = None
    """What the digest is of: `program NAME`, `script NAME` or `image NAME`."""
    driver_chart: str | None = None
    """The name and the version of the chart that installed it."""
    patches: list[PatchSummary] = []
    hardware: Hardware | None = None
    timeout_scale: float = 1
    stock: bool = False
    """With `--stock`: the gates were Kubernetes' defaults, and the driver met a kubelet with stock timing."""
    harness: str = ""
    strict: bool = False
    profile: dict[str, Any] | None = None
    """The driver's profile, with `***` for each value that could be a secret, and a `digest` that stands for them."""
    discovery: Discovery | None = None
    code_coverage: CodeCoverage | None = None

    @property
    def runtime(self) -> str | None:
        """The container runtime, which decides what CDI specs and NRI plugins can do."""
        own = [f"{name} {self.components[name]}" for name in ("containerd", "runc") if name in self.components]
        return ", ".join(own) or self.components.get("runtime", "").replace("://", " ") or None

    @property
    def label(self) -> str:
        """Tells runs apart whose results must not be mixed."""
        where = f"Kubernetes {self.release} on {self.backend}" if self.kubernetes else "Kubernetes did not start"
        commit = self.short_commit and f"commit {self.short_commit}"
        # Shards that each build one commit belong together, whatever their binaries' hashes.
        hashed = {} if commit and not commit.endswith("-dirty") else self.own_binaries
        own = [f"own {name} {digest[:8]}" for name, digest in hashed.items()]
        return ", ".join(filter(None, [self.driver, where, commit, *own, *self.settings]))

    @property
    def release(self) -> str | None:
        """The version, without the commit that a build from source puts after it."""
        return self.kubernetes.partition("+")[0] if self.kubernetes and self.kubernetes_commit else self.kubernetes

    @property
    def short_commit(self) -> str | None:
        commit, dash, dirty = (self.kubernetes_commit or "").partition("-")
        return commit[:12] + dash + dirty or None

    @property
    def settings(self) -> list[str]:
        """What the options changed in the cluster."""
        turned_off = [f"{gate} off" for gate, on in self.feature_gates.items() if not on]
        flags = [" ".join([name, *flags]) for name, flags in sorted(self.component_flags.items()) if flags]
        has_host_devices = self.backend == "native" and bool(self.hardware and self.hardware.in_reach)
        return [*turned_off, *flags, *["stock timing"] * self.stock, *["host devices"] * has_host_devices]


class FeatureResult(Model):
    """The core, or one named feature."""

    name: str
    status: Status
    reason: str | None = None
    """In few words. For one that conforms, the SHOULDs that failed or the checks that did not apply."""
    passed: list[str] = []
    failed: list[str] = []
    """The ids of its checks that failed, or were unstable."""
    left: list[str] = []
    """Those that were skipped or not run, ended in an error, or met a known gap."""

    @property
    def status_in_words(self) -> str:
        return self.status.replace("-", " ")


class Covered(Model):
    """One sort of input, over all checks."""

    input: str
    """`devices`, `kinds of device`, `configurations` or `demos`."""
    tested: int
    total: int
    not_tested: dict[str, list[str]] = {}
    """Their names, by reason."""

    def __str__(self) -> str:
        return f"{self.tested} of {self.total} {self.input}"

    def left_in_words(self) -> list[str]:
        return [f"{_first_of(names)} ({why})" for why, names in self.not_tested.items()]


def _first_of(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)


class Statement(Model):
    """What one run says of one build of a driver. It is worked out anew from the checks whenever a report is read."""

    label: str
    """That of its run."""
    verdict: Verdict
    driver: str
    driver_version: str | None = None
    driver_version_source: str | None = None
    driver_digest: str | None = None
    driver_artifact: str | None = None
    driver_chart: str | None = None
    patches: list[PatchSummary] = []
    hardware: Hardware | None = None
    kubernetes: str | None = None
    runtime: str | None = None
    """The container runtime that the driver was judged on."""
    harness: str = ""
    """The version of the suite."""
    features: list[FeatureResult]
    """The core first."""
    coverage: list[Covered] = []
    """Empty if none of the checks that count inputs ran."""

    def facts(self, *, short: bool = False) -> dict[str, str]:
        """What was tested, by label, for every format."""
        of = f"({self.driver_artifact})" if self.driver_artifact else ""
        digest = f"{self.driver_digest or 'unknown'} {of}".strip()
        left = "; ".join(words for covered in self.coverage for words in covered.left_in_words())
        source = f" ({self.driver_version_source})" if self.driver_version_source and not short else ""
        if_known = {
            "chart": self.driver_chart,
            "patches": self.patches and (str(len(self.patches)) if short else "; ".join(map(str, self.patches))),
            "hardware": self.hardware and self.hardware.in_words(short=short),
        }
        return {
            "driver": self.driver,
            "version": (self.driver_version or "unknown") + source,
            "digest": short_digest(self.driver_digest) if short else digest,
            **{label: str(fact) for label, fact in if_known.items() if fact},
            "Kubernetes": self.kubernetes or "unknown",
            "runtime": self.runtime or "unknown",
            "suite": self.harness or "unknown",
            "covered": ", ".join(map(str, self.coverage)) or "not counted",
            **({"not covered": left} if left and not short else {}),
            "verdict": self.verdict,
        }


def short_digest(digest: str | None) -> str:
    return digest.rpartition(":")[2][:12] if digest else "unknown"


class Run(Model):
    """In a merge of different environments, what belongs to one of them. The fields are those of a report."""

    label: str
    """The `ranOn` of its checks."""
    verdict: Verdict
    problem: str | None = None
    started: str = ""
    seconds: float = 0
    deselected: list[str] = []
    deselected_must: list[str] = []
    deselected_features: dict[str, str] = {}
    at_best: Verdict | None = None
    seeds: list[int] = []


class Report(Model):
    schema_version: Literal[1] = 1
    verdict: Verdict
    problem: str | None = None
    """What went wrong with the run as a whole."""
    started: str = ""
    """In UTC."""
    seconds: float = 0
    environment: Environment
    merged: list[Environment] = []
    """In a report that merges different versions or backends: each of them. `environment` is then the first."""
    runs: list[Run] = []
    """One for each of `merged`, in the same order."""
    statements: list[Statement] = []
    """One for each run that is about a driver."""
    checks: list[CheckResult]
    deselected: list[str] = []
    """Checks of the catalogue that apply and did not run."""
    deselected_must: list[str] = []
    """Those of `deselected` that are a MUST."""
    deselected_features: dict[str, str] = {}
    """The feature of each of `deselected` that has one."""
    at_best: Verdict | None = None
    """The verdict of an older report, where its checks alone would give a better one."""
    seeds: list[int] = []
    """What decided a random order or the chaos suite's steps. With `--repeat`, one for each round."""

    @model_validator(mode="after")
    def _runs_match_environments(self) -> Self:
        if self.runs and len(self.runs) != len(self.merged):
            raise ValueError("runs needs one entry for each of merged")
        return self

    @property
    def labels(self) -> list[str]:
        """One for each environment."""
        return [run.label for run in self.runs or self.merged or [self.environment]]

    @property
    def code_coverages(self) -> list[tuple[str, CodeCoverage]]:
        """Each under a heading, which in a merge names its environment."""
        return [
            (f"Code coverage ({label})" if self.merged else "Code coverage", run.code_coverage)
            for label, run in zip(self.labels, self.merged or [self.environment], strict=True)
            if run.code_coverage
        ]

    @property
    def discoveries(self) -> list[tuple[str, Discovery]]:
        """Each under a heading, which in a merge names its environment."""
        return [
            (f"Discovered ({label})" if self.merged else "Discovered", run.discovery)
            for label, run in zip(self.labels, self.merged or [self.environment], strict=True)
            if run.discovery and run.discovery.rows
        ]


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Report.model_json_schema()}
