"""From the checks of one run to its statement: the status of the core and of each named feature."""

from dra_conformance.catalogue.checks import Check, catalogue
from dra_conformance.catalogue.conformance_features import ConformanceFeature
from dra_conformance.catalogue.coverage import Input, added_up
from dra_conformance.skips import COSTS_NOTHING, Lacks, SkipKind
from dra_conformance.verdict.model import CheckResult, Covered, FeatureResult, Report, Statement, Status, Verdict

CORE = ConformanceFeature.CORE.value
FAKE_DRIVER = "the built-in fake driver"
_BROKE_OFF = "the run broke off"
_IN_FEW_WORDS: dict[str | None, str] = {
    "passed": "only one case of a sweep was played",
    "error": "a check ended in an error",
    "known-gap": "a known gap of Kubernetes",
    "failed": "a sweep was cut short",
    SkipKind.MISSING_FEATURE: "a feature gate or API is off",
    SkipKind.NOT_IN_VERSION: "not in this version of Kubernetes",
    SkipKind.TOO_FEW_NODES: "too few nodes",
    SkipKind.NO_ROOM: "no room on the node",
    SkipKind.CLUSTER_SETTING: "it needs a cluster setting",
    SkipKind.DISRUPTIVE: "disruptive checks were not allowed",
    SkipKind.NOT_ASKED_FOR: "not run, since it can wedge real hardware and was not asked for by name",
    SkipKind.NO_NODE_CONTROL: "no control of the node",
    SkipKind.BLOCKED: "blocked by another failure",
    SkipKind.WAIVED: "waived",
    SkipKind.UNVERIFIABLE: "unverifiable",
}


def of_run(run: Report, label: str, verdict: Verdict) -> Statement | None:
    """None for a run of behaviour suites alone."""
    environment = run.environment
    results: dict[str, list[CheckResult]] = {}
    for result in run.checks:
        if result.feature:
            results.setdefault(result.feature, []).append(result)
    if not (results or environment.driver):
        return None
    not_run = _not_run(run, results)
    present, known = {CORE, *results, *not_run}, [feature.value for feature in ConformanceFeature]
    return Statement(
        label=label,
        verdict=verdict,
        driver=environment.driver or FAKE_DRIVER,
        driver_version=environment.driver_version if environment.driver else environment.harness or None,
        driver_version_source=environment.driver_version_source,
        driver_digest=environment.driver_digest,
        driver_artifact=environment.driver_artifact,
        driver_chart=environment.driver_chart,
        patches=environment.patches,
        hardware=environment.hardware,
        kubernetes=environment.kubernetes,
        runtime=environment.runtime,
        harness=environment.harness,
        features=[
            _feature(run, name, results.get(name, []), not_run.get(name, {}))
            for name in (*known, *sorted(present - set(known)))
            if name in present
        ],
        coverage=_coverage(run),
    )


def _coverage(run: Report) -> list[Covered]:
    """Of each sort of input that a check has counted, or that the profile has none of."""
    whole, covered = added_up(result.coverage for result in run.checks), []
    if whole and (profile := run.environment.profile) is not None and "demos" not in profile:
        whole.setdefault(Input.DEMOS, {})
        if not profile.get("configs", {}).get("valid"):
            whole.setdefault(Input.CONFIGURATIONS, {})
    for sort in (sort for sort in Input if sort in whole):
        reasons, left = whole[sort], dict[str, list[str]]()
        for name, why in reasons.items():
            if why is not None:
                left.setdefault(why, []).append(name)
        tested = len(reasons) - sum(map(len, left.values()))
        covered.append(Covered(input=sort.value, tested=tested, total=len(reasons), not_tested=left))
    return covered


def _not_run(run: Report, results: dict[str, list[CheckResult]]) -> dict[str, dict[str, str]]:
    """By feature and id, why a check has no result. A report cannot list the checks that were written after it."""
    found: dict[str, dict[str, str]] = {}
    for check_id in run.deselected:
        if name := run.deselected_features.get(check_id):
            found.setdefault(name, {})[check_id] = "some checks were not run" if name in results else "not run"
    ran = {(name, result.id) for name, members in results.items() for result in members}
    for check in catalogue():
        if check.feature and (check.feature.value, check.id) not in ran:
            why = "it needs --slow" if check.slow else "the report is older than some checks"
            found.setdefault(check.feature.value, {}).setdefault(check.id, why)
    return found


def _feature(run: Report, name: str, results: list[CheckResult], not_run: dict[str, str]) -> FeatureResult:
    failed = _ids([*filter(_failed, results), *_finding_faults_of(name, run)])
    undecided = _ids([result for result in results if not _passed(result)])
    left = _without([*undecided, *not_run], failed)
    status, reason = _core(run, results, not_run) if name == CORE else _named(run, name, results, not_run)
    return FeatureResult(
        name=name,
        status=status,
        reason=reason,
        passed=_without(_ids(results), [*failed, *left]),
        failed=failed,
        left=left,
    )


def _core(run: Report, results: list[CheckResult], not_run: dict[str, str]) -> tuple[Status, str | None]:
    """The verdict's rule, over the checks of the core."""
    failed = [result for result in results if _failed(result)]
    if deciding := [one for one in failed if one.level == "must" or run.environment.strict or one.unstable]:
        return "fails", ", ".join(_ids(deciding))
    if run.problem is not None:
        return "not-tested", _BROKE_OFF
    counting = [result for result in results if result.level == "must" or result.met_error]
    musts = {*run.deselected_must, *(check.id for check in catalogue() if _is_needed_for_a_pass(check))}
    reasons = [_in_few_words(one) for one in counting if not (_passed(one) or one.skip_kind in COSTS_NOTHING)]
    if reasons := reasons + [why for check_id, why in not_run.items() if check_id in musts]:
        return "not-tested", _listed(reasons)
    if run.at_best not in (None, "passed"):
        return "not-tested", f"the stored verdict is {run.at_best}"
    if not any(map(_passed, counting)):
        return "not-tested", "no MUST passed"
    return "conforms", f"failed SHOULD: {', '.join(_ids(failed))}" if failed else None


def _named(run: Report, name: str, results: list[CheckResult], not_run: dict[str, str]) -> tuple[Status, str | None]:
    """Every check counts, whatever its level: the vendor chose to offer the feature."""
    if failed := [*filter(_failed, results), *_finding_faults_of(name, run)]:
        blames = {one.blame for result in failed for one in result.findings if one.feature == name}
        by_helper = blames == {"helper"} and not any(map(_failed, results))
        return "fails", ", ".join(_ids(failed)) + ", by a fault of the Go helper" * by_helper
    not_offered = list(filter(_is_not_offered, results))
    some_passed = any(result.outcome == "passed" for result in results)
    if not some_passed and (refusals := [one for one in not_offered if one.lacks == Lacks.REFUSED]):
        return "not-supported", _first_line(refusals[0])
    reasons = [_in_few_words(result) for result in results if not (_passed(result) or _is_not_offered(result))]
    # With a fuller profile, such a check might have shown the feature, or a fault in it.
    reasons += [_first_line(result) for result in not_offered if result.lacks == Lacks.PROFILE]
    if reasons := [*reasons, *not_run.values()]:
        return "not-tested", _listed(reasons)
    lacks = _listed(list(map(_first_line, not_offered)))
    if not some_passed:
        return "not-supported", lacks
    if run.problem is not None:
        return "not-tested", _BROKE_OFF
    if unjudged := [check.id for check in catalogue() if name in check.exercises and not _has_judged(check.id, run)]:
        return "not-tested", f"{', '.join(unjudged)} did not run to the end"
    return "conforms", f"without {', '.join(_ids(not_offered))}: {lacks}" if not_offered else None


def _finding_faults_of(name: str, run: Report) -> list[CheckResult]:
    return [result for result in run.checks if any(finding.feature == name for finding in result.findings)]


def _has_judged(check_id: str, run: Report) -> bool:
    """A sweep has once all its cases ran, whatever else it found."""
    return any(one.was_judged_whole or one.skip_kind in COSTS_NOTHING for one in run.checks if one.id == check_id)


def _first_line(result: CheckResult) -> str:
    return (result.reason or "").partition("\n")[0]


def _is_needed_for_a_pass(check: Check) -> bool:
    return check.level == "must" and not check.slow


def _passed(result: CheckResult) -> bool:
    return result.outcome == "passed" and result.case is None


def _is_not_offered(result: CheckResult) -> bool:
    return result.outcome == "skipped" and result.skip_kind == SkipKind.NOT_OFFERED


def _failed(result: CheckResult) -> bool:
    # As in the verdict: a round that met a broken cluster says nothing about the driver.
    return result.outcome == "failed" or (result.unstable and result.outcome != "error")


def _in_few_words(result: CheckResult) -> str:
    if result.met_error:
        return _IN_FEW_WORDS["error"]
    if result.blame == "helper":
        return "a fault of the Go helper"
    return _IN_FEW_WORDS.get(result.skip_kind if result.outcome == "skipped" else result.outcome, "skipped")


def _listed(reasons: list[str]) -> str:
    return "; ".join(dict.fromkeys(reasons))


def _without(ids: list[str], others: list[str]) -> list[str]:
    unwanted = set(others)
    return [check_id for check_id in ids if check_id not in unwanted]


def _ids(results: list[CheckResult]) -> list[str]:
    """The variants of a parametrized check share one."""
    return list(dict.fromkeys(result.id for result in results))
