"""Gathers a run's results into its report."""

import datetime
import importlib.metadata
import re
import shlex
import time
from typing import Any

from dra_conformance import checks
from dra_conformance.cluster.handle import Handle
from dra_conformance.plugin import dependencies
from dra_conformance.plugin.options import RunOptions
from dra_conformance.report import verdict
from dra_conformance.report.model import CheckResult, Discovery, Environment, Report
from dra_conformance.report.output import OutputFolder


class Results:
    def __init__(self, options: RunOptions, began: float) -> None:
        self._options, self._began = options, began
        self.output = OutputFolder(options.out) if options.out else None
        self.results: list[CheckResult] = []
        self.discovery: Discovery | None = None
        # The driver's version, digest and artifact, once discovery has looked.
        self.identity: dict[str, str | None] = {}
        # The checks whose failure discovery or another check met, and that may yet report it themselves.
        self._met_elsewhere: set[str] = set()
        self._not_blocking: set[str] = set()

    @property
    def failed(self) -> set[str]:
        return {result.id for result in self.results if result.outcome == "failed"}

    @property
    def blocking(self) -> set[str]:
        return self.failed - self._not_blocking

    def set_discovery(self, words: dict[str, object]) -> Discovery:
        self.discovery = Discovery.model_validate(words)
        return self.discovery

    def add(self, fields: dict[str, Any]) -> list[CheckResult]:
        """Returns the results as they stand now, which later ones may still change."""
        owner, hint, blocks = (fields.pop(name) for name in ("failure_of", "fitting_hint", "blocks"))
        reports = [fields]
        if owner and owner != fields["id"]:
            described = next(check for check in checks.catalogue() if check.id == owner).described()
            reports = [fields | described, fields | {"evidence": {}, "timeline": [], "after": [owner]}]
        reports[0]["hint"] = hint or reports[0]["hint"]
        if not blocks:
            self._not_blocking.add(reports[0]["id"])
        added = []
        for report in reports:
            # Such a failure is told once, and stands in place of any result that its check has had.
            if report["id"] in self._met_elsewhere:
                continue
            if report["id"] == owner:
                self._met_elsewhere.add(owner)
                self.results = [result for result in self.results if result.id != owner]
            added.append(self._settled(self._add(report)))
        return added

    def _settled(self, result: CheckResult) -> CheckResult:
        return dependencies.settle(result, self.blocking)

    def _add(self, fields: dict[str, object]) -> CheckResult:
        evidence = fields.get("evidence") or {}
        assert isinstance(evidence, dict)
        result = CheckResult.model_validate(fields | {"evidence": []})
        places = {check.id: place for place, check in enumerate(checks.catalogue())}
        result.position = places.get(result.id, len(places))
        if any(check.id == result.id and check.is_sweep for check in checks.catalogue()):
            result.case = self._options.case
        if result.id in places and self._options.rerun:
            result.rerun = f"{self._options.rerun} {result.id}"
            closed = [name for name in self._options.expect_closed if result.gap and name in (result.id, result.gap.id)]
            result.rerun += "".join(f" --expect-closed={name}" for name in closed)
            if result.suite == checks.CHAOS:
                steps = self._options.steps
                result.rerun += f" --seed={self._options.seed}" + (f" --steps={shlex.quote(steps)}" if steps else "")
        if self.output:
            repeats = sum(earlier.id == result.id for earlier in self.results)
            folder = f"evidence/{result.id}" + (f".{repeats + 1}" if repeats else "")
            for name, text in evidence.items():
                result.evidence.append(f"{folder}/{re.sub(r'[^A-Za-z0-9.-]', '_', name)}")
                self.output.write(result.evidence[-1], text.encode(errors="replace"))
        self.results.append(result)
        return result

    def report(self, handle: Handle | None, problem: str | None) -> Report:
        results = sorted(self.results, key=lambda result: (result.position, result.suite, result.id))
        results = verdict.stand_down(list(map(self._settled, results)))
        ran = {result.id for result in results}
        scope = [checks.CONFORMANCE] if self._options.driver else []
        left_out = [check for check in checks.select(scope, slow=self._options.slow) if check.id not in ran]
        problem = problem or self._unproven_closure(results)
        report = Report(
            verdict="error",
            problem=problem,
            started=datetime.datetime.fromtimestamp(self._began, datetime.UTC).isoformat(timespec="seconds"),
            seconds=round(time.time() - self._began, 1),
            environment=self._environment(handle),
            checks=results,
            seeds=[self._options.seed]
            if self._options.shuffle or any(result.suite == checks.CHAOS for result in results)
            else [],
            deselected=[check.id for check in left_out],
            deselected_must=[check.id for check in left_out if check.level == "must"],
            deselected_features={check.id: check.feature.value for check in left_out if check.feature},
        )
        return verdict.judged(report)

    def _unproven_closure(self, results: list[CheckResult]) -> str | None:
        tried = {name for result in results if result.gap for name in (result.id, result.gap.id)}
        untried = [name for name in self._options.expect_closed if name not in tried]
        return f"No check got as far as showing whether {', '.join(untried)} is closed." if untried else None

    def _environment(self, handle: Handle | None) -> Environment:
        environment = Environment(
            timeout_scale=self._options.cluster.timeout_scale,
            strict=self._options.strict,
            discovery=self.discovery,
            harness=importlib.metadata.version("dra-conformance"),
        )
        if self._options.driver:
            from dra_conformance.plugin import profile_secrets

            profile = self._options.driver.profile
            environment.driver, environment.profile = profile.driver, profile_secrets.recorded(profile)
            environment.driver_version = profile.version or self.identity.get("version")
            environment.driver_digest = self.identity.get("digest")
            environment.driver_artifact = self.identity.get("artifact")
        if handle:
            environment.backend, environment.kubernetes = handle.backend, handle.kubernetes
            environment.feature_gates, environment.own_binaries = handle.gates, handle.own_binaries
            environment.features, environment.components = sorted(handle.features), handle.components
        return environment
