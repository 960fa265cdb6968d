"""The content of conformance.json."""

from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

Outcome = Literal["passed", "failed", "known-gap", "skipped", "error"]
Verdict = Literal["passed", "partial", "failed", "error"]
OUTCOMES: tuple[Outcome, ...] = ("passed", "known-gap", "skipped", "failed", "error")


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)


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


class CheckResult(Model):
    id: str
    suite: str
    title: str
    level: Literal["must", "should"]
    outcome: Outcome
    seconds: float = 0
    reason: str | None = None
    source: str = ""
    hint: str = ""
    skip_kind: str | None = None
    gap: GapResult | None = None
    # The gap whose present behaviour the check asserts.
    describes: str | None = None
    # The checks that it rests on.
    after: list[str] = []
    # What the driver under test left behind it.
    leak: str | None = None
    measurements: list[Measurement] = []
    # Files, relative to the report.
    evidence: list[str] = []


class Environment(Model):
    """What is unknown is null: a run may end before any cluster starts."""

    backend: str | None = None
    kubernetes: str | None = None
    feature_gates: dict[str, bool] = {}
    features: list[str] = []
    # SHA-256 of each binary that `--kubernetes DIR` laid over the release.
    own_binaries: dict[str, str] = {}
    components: dict[str, str] = {}
    # The name of the driver that `--driver` or `--driver-name` put under test.
    driver: str | None = None
    timeout_scale: float = 1
    harness: str = ""


class Report(Model):
    schema_version: Literal[1] = 1
    verdict: Verdict
    # What went wrong with the run as a whole.
    problem: str | None = None
    started: str = ""
    seconds: float = 0
    environment: Environment
    checks: list[CheckResult]
    # Checks of the catalogue that apply and did not run.
    deselected: list[str] = []
