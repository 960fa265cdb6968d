"""`make steps`: takes what each check does from the timelines of real runs, for `explain` to print."""

import json
import re
import sys
from itertools import groupby
from pathlib import Path

from dra_conformance.catalogue import steps
from dra_conformance.catalogue.checks import catalogue
from dra_conformance.report import stored
from dra_conformance.verdict.model import CheckResult

_MOST_STEPS = 30
# Waits that most checks have, and that say nothing of this one.
_SET_UP = re.compile(
    r"Wait for (the namespace's default service account|.* to publish (its slice|devices for .*)"
    r"|.*: the scheduler to bind it|the scheduler to decide on .*|NodePrepareResources to succeed for .*"
    r"|the kubelet to register the tap)"
)
# Names that differ from run to run.
_NAMES = (
    (r"dra-[a-z]+-\d+-[0-9a-f]{6}-([a-z])\.test", r"driver-\1"),
    (r"fake\.dra-conformance\.test", "the driver"),
    (r"dra-[a-z]+-\d+-[0-9a-f]{6}[-/]?", ""),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UID"),
    (r"\b((?:deployment|job|daemonset)-\d+)(-[a-z0-9]{5,10})+", r"\1-*"),
    (r"\b(claimtemplate-\d+)-[a-z0-9]{5}\b", r"\1-*"),
    (r"^(\w+\([^)]*\)).*", r"\1"),
    (r"^Wait for a device for (.*)", r"Have the scheduler allocate a claim for \1"),
    (r"\bpod (pod-\d+)", r"\1"),
    (r"\bclaim (claim-\d+)", r"\1"),
)


def of_result(result: CheckResult) -> list[str]:
    lanes = ("faults", "steps", *(["calls"] if result.suite == "conformance" else []))
    labels = (mark.label for mark in result.timeline if mark.lane in lanes and not _SET_UP.fullmatch(mark.label))
    counted = ((step, len(list(repeats))) for step, repeats in groupby(map(_without_names, labels)))
    lines = [f"{step}, {times} times" if times > 1 else step for step, times in counted]
    return lines if len(lines) <= _MOST_STEPS else [*lines[:_MOST_STEPS], "And so on"]


def _without_names(label: str) -> str:
    for pattern, replacement in _NAMES:
        label = re.sub(pattern, replacement, label)
    return label


def _record(folders: list[str]) -> None:
    """The checks that these runs lack, or did not play to their end, keep the steps that they have."""
    results = (result for folder in folders for result in stored.load(Path(folder)).report.checks)
    sweeps = {check.id for check in catalogue() if check.is_sweep}
    played = (one for one in results if one.outcome in ("passed", "known-gap") and one.id not in sweeps)
    updated = steps.recorded() | {one.id: of_result(one) for one in played}
    steps.file().write_text(json.dumps(updated, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    _record(sys.argv[1:])
