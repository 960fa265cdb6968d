"""Gathers a run's observations and facts, for `settle` to make its report of."""

import datetime
import importlib.metadata
import re
import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.toolchain import kubernetes
from dra_conformance.driver.profile import record
from dra_conformance.driver.profile.model import LoadedProfile
from dra_conformance.driver.profile.patch import fields_touched, target_in_words
from dra_conformance.options.table import RunOptions
from dra_conformance.options.values import as_arguments, by_component
from dra_conformance.plugin import own_checks, run_paths, selection
from dra_conformance.plugin.saving import Saver
from dra_conformance.redaction import redact
from dra_conformance.redaction.local_paths import LocalPaths
from dra_conformance.verdict import control, findings, settle
from dra_conformance.verdict.model import (
    CheckResult,
    CodeCoverage,
    Discovery,
    Environment,
    Hardware,
    PatchSummary,
    Report,
)
from dra_conformance.verdict.observation import Observation, Race
from dra_conformance.verdict.outcome import AcceptedFailure


class Results:
    def __init__(
        self,
        options: RunOptions,
        driver: LoadedProfile | None,
        rerun: str,
        selected: Sequence[checks.Check],
        began: float,
    ) -> None:
        self._selected = {check.id: check for check in selected}
        self._options, self._driver, self._rerun_command, self._began = options, driver, rerun, began
        self.saver = Saver(options.out, LocalPaths(run_paths.of_run(options, driver))) if options.out else None
        self._observations: list[Observation] = []
        self._patches = list(_patches_of(driver)) if driver else []
        self._patch_files = list(_patch_files_of(driver)) if driver else []
        self.discovery: Discovery | None = None
        # The driver's version, digest and artifact, once discovery has looked.
        self.identity: dict[str, str | None] = {}
        # They travel with the next observation, as discovery makes none.
        self.races_in_discovery: tuple[Race, ...] = ()
        self.code_coverage: CodeCoverage | None = None
        listed = driver.profile.known_failures if driver else []
        self._known = {
            one.check: AcceptedFailure(redact(one.reason), one.findings or [findings.FAILURE]) for one in listed
        }
        self._told: set[tuple[str, str]] = set()
        self._evidence_folders: Counter[str] = Counter()

    @property
    def blocking(self) -> set[str]:
        return settle.blocking_checks(self._gone_wrong(), checks.catalogue())

    def set_discovery(self, words: dict[str, object]) -> Discovery:
        self.discovery = Discovery.model_validate(words)
        return self.discovery

    def add(self, observation: Observation) -> list[CheckResult]:
        """Returns the results that are new, as they stand now. Later observations may still change them."""
        check, variant = observation.check, observation.variant
        observation = replace(observation, races=(*self.races_in_discovery, *observation.races))
        self.races_in_discovery = ()
        evidence = self._write_evidence(observation)
        ending = replace(observation.ending, evidence={})
        self._observations.append(replace(observation, ending=ending, evidence=evidence, rerun=self._rerun(check)))
        own = [one for one in self._observations if (one.check.id, one.variant) == (check.id, variant)]
        if len(own) < observation.parts:
            return []
        others = [one for one in self._gone_wrong() if one not in own]
        results = settle.results_of([*others, *own], checks.catalogue(), self._known)
        unfinished = {one.check.id for one in others if one.parts > 1}
        new = [one for one in results if (one.id, one.title) not in self._told and one.id not in unfinished]
        self._told |= {(one.id, one.title) for one in new}
        return new

    def report(self, handle: Handle | None, problem: str | None) -> Report:
        observations, options = self._observations, self._options
        ran = {one.check.id for one in observations} | {check_id for check_id, _ in self._told}
        scope = [checks.CONFORMANCE] if self._driver else []
        left_out = [check for check in checks.select(scope, slow=options.slow) if check.id not in ran]
        is_random = options.shuffle or selection.explores([one.check for one in observations])
        run = Report(
            verdict="error",
            problem=problem or self._unproven_closure(),
            started=datetime.datetime.fromtimestamp(self._began, datetime.UTC).isoformat(timespec="seconds"),
            seconds=round(time.time() - self._began, 1),
            environment=self._environment(handle),
            checks=[],
            seeds=[options.seed] if is_random else [],
            deselected=[check.id for check in left_out],
            deselected_must=[check.id for check in left_out if check.level == "must"],
            deselected_features={check.id: check.feature.value for check in left_out if check.feature},
        )
        return settle.settle(run, observations, checks.catalogue(), self._known)

    @cached_property
    def _recorded_profile(self) -> dict[str, Any] | None:
        return record.recorded(self._driver.profile, self._patch_files) if self._driver else None

    def _gone_wrong(self) -> list[Observation]:
        return [one for one in self._observations if control.went_wrong(one.ending)]

    def _rerun(self, check: checks.Check) -> str | None:
        if not (self._rerun_command and check.id in self._selected):
            return None
        word = shlex.quote(own_checks.word_for(self._selected[check.id]))
        return " ".join([self._rerun_command, word, *selection.flags_to_repeat(check, self._options)])

    def _write_evidence(self, observation: Observation) -> tuple[str, ...]:
        """That of a step of discovery is written once, under the id of the step's check."""
        ending = observation.ending
        if not (self.saver and ending.evidence):
            return ()
        is_of_step = ending.step is not None and control.has_failed(ending)
        owner = next(one for one in checks.catalogue() if one.step == ending.step) if is_of_step else observation.check
        self._evidence_folders[owner.id] += 1
        repeats = self._evidence_folders[owner.id]
        folder = f"evidence/{owner.id}" + (f".{repeats}" if repeats > 1 and not is_of_step else "")
        files = {f"{folder}/{re.sub(r'[^A-Za-z0-9.-]', '_', name)}": text for name, text in ending.evidence.items()}
        for name, text in files.items() if repeats == 1 or not is_of_step else ():
            self.saver.save_evidence(name, text)
        return tuple(files)

    def _unproven_closure(self) -> str | None:
        endings = [(one.check.id, control.explained(one.ending)) for one in self._observations]
        tried = {name for check_id, one in endings if one.gap and not one.error for name in (check_id, one.gap.id)}
        searched = (one.check for one in self._observations if one.measurements and one.check.meets)
        tried |= {name for check in searched for name in (check.id, *check.meets)}
        untried = [name for name in self._options.expect_closed if name not in tried]
        return f"No check got as far as showing whether {', '.join(untried)} is closed." if untried else None

    def _environment(self, handle: Handle | None) -> Environment:
        environment = Environment(
            timeout_scale=self._options.timeout_scale,
            stock=self._options.stock,
            strict=self._options.strict,
            discovery=self.discovery,
            code_coverage=self.code_coverage,
            harness=importlib.metadata.version("dra-conformance"),
        )
        if (asked := self._options.kubernetes) and kubernetes.is_version(asked):
            environment.kubernetes_asked = asked.removeprefix("v")
        if self._driver:
            profile = self._driver.profile
            environment.driver, environment.profile = profile.driver, self._recorded_profile
            environment.driver_version = profile.version or self.identity.get("version")
            environment.driver_version_source = self.identity.get("version_source")
            environment.driver_digest = self.identity.get("digest")
            environment.driver_artifact = self.identity.get("artifact")
            environment.driver_chart, environment.patches = self.identity.get("chart"), self._patches
        if self._driver and handle:
            environment.hardware = Hardware(
                in_reach=handle.backend != "native" or self._options.host_devices,
                stand_ins=[redact(one.name) for one in self._driver.profile.stand_ins],
                set_up_by_hook=bool(self._driver.profile.hooks.set_up),
                real_cores=bool(self.discovery and DriverFeature.CPU_PINNING.value in self.discovery.features),
            )
        if handle:
            environment.backend, environment.kubernetes = handle.backend, handle.kubernetes
            environment.feature_gates, environment.own_binaries = handle.gates, handle.own_binaries
            environment.features, environment.components = sorted(handle.features), handle.components
            flags = by_component(handle.component_flags)
            environment.component_flags = {name: list(map(redact, as_arguments(own))) for name, own in flags.items()}
            environment.kubernetes_commit = handle.commit
        return environment


def _patch_files_of(driver: LoadedProfile) -> Iterator[str]:
    for launch in filter(None, (driver.profile.launch, driver.profile.previous)):
        yield from (redact(driver.text_of(patch)) for patch in launch.patches if patch.path)


def _patches_of(driver: LoadedProfile) -> Iterator[PatchSummary]:
    for launch in filter(None, (driver.profile.launch, driver.profile.previous)):
        for patch in launch.patches:
            text = driver.text_of(patch)
            target, fields = redact(target_in_words(patch, text)), list(map(redact, fields_touched(text)))
            yield PatchSummary(target=target, fields=fields, of_previous=launch is driver.profile.previous)
