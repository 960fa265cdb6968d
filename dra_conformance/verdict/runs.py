"""A merged report and the runs that stand side by side in it: each can be made from the other."""

import hashlib
import json
from typing import NamedTuple

from dra_conformance.verdict.model import CheckResult, Environment, Report, Run, short_digest

_OWN_FIELDS = set(Run.model_fields) - {"label"}


class Identity(NamedTuple):
    label: str
    harness: str
    runtime: str | None
    profile: str
    driver_version: str | None
    driver_digest: str | None
    driver_chart: str | None

    def may_be(self, other: "Identity") -> bool:
        """Whether it differs only in knowing less of the driver's build."""
        return self != other and self in (
            other._replace(driver_digest=None),
            other._replace(driver_digest=None, driver_version=None),
            other._replace(driver_digest=None, driver_version=None, driver_chart=None),
        )


def identity(environment: Environment) -> Identity:
    """The same for all shards of one run that got as far as the driver."""
    profile = hashlib.sha256(json.dumps(environment.profile, sort_keys=True, default=str).encode()).hexdigest()
    build = environment.driver_version, environment.driver_digest, environment.driver_chart
    return Identity(environment.label, environment.harness, environment.runtime, profile[:8], *build)


def split(report: Report) -> list[Report]:
    """One report for each run."""
    if not report.runs:
        return [report]
    labels = [run.label for run in report.runs]
    return [
        Report(
            **run.model_dump(include=_OWN_FIELDS),
            environment=environment,
            checks=checks_of(report, run.label, labels),
        )
        for run, environment in zip(report.runs, report.merged, strict=True)
    ]


def checks_of(report: Report, label: str, labels: list[str]) -> list[CheckResult]:
    """The checks of one of the runs that `labels` names. A check of none of them counts with the first."""
    return [
        result.model_copy(update={"ran_on": None}) if result.ran_on == label else result
        for result in report.checks
        if result.ran_on == label or (label == labels[0] and result.ran_on not in labels)
    ]


def side_by_side(reports: list[Report]) -> Report:
    """The inverse of `split`, but for the verdict of the whole."""
    if len(reports) == 1:
        return reports[0]
    labelled = list(zip(_labels([report.environment for report in reports]), reports, strict=True))
    return totals(reports).model_copy(
        update={
            "merged": [report.environment for report in reports],
            "runs": [Run(label=label, **report.model_dump(include=_OWN_FIELDS)) for label, report in labelled],
            "checks": [
                result.model_copy(update={"ran_on": result.ran_on or label})
                for label, report in labelled
                for result in report.checks
            ],
            "at_best": None,
        }
    )


def totals(parts: list[Report]) -> Report:
    """The first report, with what the others add to the facts of the whole."""
    problems = list(dict.fromkeys(part.problem for part in parts if part.problem is not None))
    # A report that was merged before holds the problems of its parts.
    distinct = [one for one in problems if not any(f"\n{one}\n" in f"\n{other}\n" for other in set(problems) - {one})]
    return parts[0].model_copy(
        update={
            "problem": "\n".join(distinct) if distinct else None,
            "started": min((part.started for part in parts if part.started), default=""),
            "seconds": sum(part.seconds for part in parts),
            "seeds": list(dict.fromkeys(seed for part in parts for seed in part.seeds)),
            "deselected": list(dict.fromkeys(name for part in parts for name in part.deselected)),
            "deselected_must": list(dict.fromkeys(name for part in parts for name in part.deselected_must)),
            "deselected_features": {name: one for part in parts for name, one in part.deselected_features.items()},
        }
    )


def _labels(environments: list[Environment]) -> list[str]:
    """Each says what sets its run apart."""
    identities = list(map(identity, environments))
    labels = []
    for label, harness, runtime, profile, version, digest, chart in identities:
        alike = [other for other in identities if other.label == label]
        words = [label]
        if any(other.driver_version != version for other in alike):
            words.append(f"version {version or 'unknown'}")
        if others := {other.driver_digest for other in alike if other.driver_version == version} - {digest}:
            is_enough = short_digest(digest) not in map(short_digest, others)
            words.append(f"digest {short_digest(digest) if is_enough else digest}")
        charts = {other.driver_chart for other in alike if other.driver_version == version}
        words += [f"chart {chart or 'unknown'}"] if len(charts) > 1 else []
        words += [f"harness {harness or 'unknown'}"] if any(other.harness != harness for other in alike) else []
        words += [runtime or "runtime unknown"] if any(other.runtime != runtime for other in alike) else []
        words += [f"profile {profile}"] if any(other.profile != profile for other in alike) else []
        labels.append(", ".join(words))
    return labels
