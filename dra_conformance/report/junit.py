"""The report as JUnit XML."""

from itertools import starmap
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dra_conformance.report import environments, known_failures, stability
from dra_conformance.text import printable
from dra_conformance.verdict import runs
from dra_conformance.verdict.model import CheckResult, Report

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped", "known-gap": "skipped"}


def render(report: Report) -> bytes:
    """Testgrid makes a row of each suite's and case's name, so both are the same in a shard, a merge and next night."""
    suites: dict[str, list[tuple[CheckResult, str]]] = {}
    for run, where in zip(runs.split(report), environments.lasting_names(report), strict=False):
        for result in _results(run):
            suites.setdefault(result.suite, []).append((result, where))
    everything = [result for members in suites.values() for result, _ in members]
    root = Element("testsuites", _totals(everything), name="dra-conformance")
    for name, members in suites.items():
        suite = SubElement(root, "testsuite", _totals([result for result, _ in members]), name=printable(name))
        suite.extend(starmap(_case, members))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _results(run: Report) -> list[CheckResult]:
    results = list(map(_as_the_job_takes_it, run.checks))
    if run.problem:
        # Otherwise a run that broke off would read as a shorter run that passed.
        whole = {"id": "RUN", "suite": "run", "title": "The run finishes", "level": "must", "outcome": "error"}
        results.append(CheckResult.model_validate(whole | {"reason": run.problem}))
    return results


def _as_the_job_takes_it(result: CheckResult) -> CheckResult:
    """CI systems fail a job for a failure in this file, so a known one is a skip."""
    known = [finding.known for finding in result.findings if finding.known is not None]
    if result.is_known:
        reason = f"Known failure: {known[0]}\n{result.reason}"
        return result.model_copy(update={"outcome": "skipped", "skip_kind": "known-failure", "reason": reason})
    if result.error is not None and (result.outcome != "failed" or 0 < len(known) == len(result.findings)):
        reason = f"{result.error}\n{result.reason}"
        return result.model_copy(update={"outcome": "error", "skip_kind": None, "reason": reason})
    return _failed_if_unstable(result)


def _failed_if_unstable(result: CheckResult) -> CheckResult:
    if not result.unstable or result.went_wrong:
        return result
    return result.model_copy(update={"outcome": "failed", "skip_kind": None, "reason": stability.describe(result)})


def _totals(results: list[CheckResult]) -> dict[str, str]:
    tags = [_TAGS.get(result.outcome) for result in results]
    return {
        "tests": str(len(results)),
        "failures": str(tags.count("failure")),
        "errors": str(tags.count("error")),
        "skipped": str(tags.count("skipped")),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }


def _case(result: CheckResult, where: str) -> Element:
    name = printable(f"{result.id} {result.title} [{where}]")
    case = Element("testcase", classname=printable(result.suite), name=name, time=f"{result.seconds:.3f}")
    if tag := _TAGS.get(result.outcome):
        reason = printable(result.reason or "")
        detail = SubElement(case, tag, type=result.skip_kind or result.outcome, message=reason.partition("\n")[0])
        detail.text = reason
    if lines := [
        *map(str, filter(None, [result.cases, *result.measurements])),
        *result.notes,
        *known_failures.of(result),
    ]:
        SubElement(case, "system-out").text = printable("\n".join(lines))
    return case
