"""Groups what a check saw into findings, one for each cause, and puts them into words."""

import shlex
import textwrap
from collections.abc import Sequence

from dra_conformance.catalogue.conformance_features import ConformanceFeature
from dra_conformance.failures import Cause
from dra_conformance.verdict import upstream
from dra_conformance.verdict.hints import hint_for
from dra_conformance.verdict.model import Finding
from dra_conformance.verdict.observation import Observation, Symptom, Upstream

# The ids of a finding outside a sweep.
FAILURE, RECOMMENDATION = "failure", "recommendation"
_FEATURE_OF_CAUSE = {Cause.METADATA_MISSING: ConformanceFeature.DEVICE_METADATA}
_MOST_NAMED = 6


def id_of(symptom: Symptom) -> str:
    """The same in every run and for every build that has the fault, so that a profile can list it."""
    if symptom.upstream:
        return symptom.upstream.id
    if symptom.target is None:
        return RECOMMENDATION if symptom.is_recommendation else FAILURE
    return f"{symptom.cause.id if symptom.cause else FAILURE}:{symptom.target}"


def grouped(symptoms: Sequence[Symptom]) -> dict[str, list[Symptom]]:
    """By id. The first of each group is the one to show."""
    groups: dict[str, list[Symptom]] = {}
    for symptom in symptoms:
        groups.setdefault(id_of(symptom), []).append(symptom)
    return groups


def finding_of(alike: list[Symptom], observation: Observation) -> Finding:
    first, check = alike[0], observation.check
    feature = next(
        (name for cause, name in _FEATURE_OF_CAUSE.items() if any(one.cause == cause for one in alike)), None
    )
    return Finding(
        id=id_of(first),
        level="should" if all(symptom.is_recommendation for symptom in alike) else check.level,
        blame=upstream.FAULTS[first.upstream.id].blame if first.upstream else "driver",
        hint=hint_for(first, check),
        feature=feature and feature.value,
        gates=list(first.gates),
        cases=list(dict.fromkeys(symptom.case for symptom in alike if symptom.case)),
    )


def in_words(first: Symptom, finding: Finding, observation: Observation, *, with_hint: bool) -> str:
    before = "In set-up: " * first.in_set_up + "After a restart: " * first.after_restart
    lines = [_of_upstream(first.upstream) if first.upstream else "", before + first.seen, *_of_gates(first)]
    if not first.done:
        return "\n".join(filter(None, lines))
    replay = observation.rerun or f"dra-conformance run --driver=PROFILE {observation.check.id}"
    lines.append(f"Replay: {replay}" + "".join(f" --case={shlex.quote(case)}" for case in finding.cases[:1]))
    if others := finding.cases[1:]:
        more = f", and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
        lines.append(f"The same in: {' '.join(others[:_MOST_NAMED])}{more}")
    lines.append(f"Finding: {finding.id}" + (f", known: {finding.known}" if finding.known else ""))
    lines.append(f"Hint: {finding.hint}" if with_hint else "")
    return f"{first.done}:\n" + textwrap.indent("\n".join(filter(None, lines)), "  ")


def _of_gates(symptom: Symptom) -> list[str]:
    needs = "Users meet this only with a feature gate that this version has off by default: {}."
    uses = "The claims used a feature gate that this version has off by default: {}. --stock shows if that matters."
    listed = ((needs, symptom.gates), (uses, symptom.gates_of_claims))
    return [sentence.format(", ".join(gates)) for sentence, gates in listed if gates]


def _of_upstream(seen: Upstream) -> str:
    fault = upstream.FAULTS[seen.id]
    who = f"The Go helper, {upstream.HELPER_MODULE}" if fault.blame == "helper" else "The kubelet"
    return f"{who} {seen.version}{',' * (fault.blame == 'helper')} {fault.summary} ({fault.link})."
