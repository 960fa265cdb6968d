"""The report as JUnit XML."""

from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dra_conformance.report import known_failures, stability
from dra_conformance.text import printable
from dra_conformance.verdict.model import CheckResult, Report

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped", "known-gap": "skipped"}


def render(report: Report) -> bytes:
    results = list(map(_as_the_job_takes_it, report.checks))
    if report.problem:
        # Otherwise a run that broke off would read as a shorter run that passed.
        whole = {"id": "RUN", "suite": "run", "title": "The run finishes", "level": "must", "outcome": "error"}
        results.append(CheckResult.model_validate(whole | {"reason": report.problem}))
    root = Element("testsuites", _totals(results), name="dra-conformance")
    for name, group in groupby(results, key=lambda result: " ".join(filter(None, [result.suite, result.ran_on]))):
        members = list(group)
        suite = SubElement(root, "testsuite", _totals(members), name=printable(name))
        suite.extend(map(_case, members))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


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


def _case(result: CheckResult) -> Element:
    name = printable(f"{result.id} {result.title}")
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
