"""Made-up results of nightly jobs."""

import json
from datetime import UTC, datetime, timedelta

from dra_conformance.report import history, merge, nights
from dra_conformance.verdict import rule
from dra_conformance.verdict.model import CheckResult, Environment, Report

OUTCOME_OF = {sign: outcome for outcome, sign in history.SIGNS.items()}


def result(id, outcome="passed", **fields):
    return CheckResult(**{"id": id, "suite": "s", "title": "t", "level": "must", "outcome": outcome} | fields)


def run(signs=".", *, day=1, hour=3, checks=(), **environment):
    """`signs` has the outcomes of A-1, A-2 and so on, as a history prints them."""
    named = {f"A-{number}": sign for number, sign in enumerate(signs, 1)}
    left_out = [id for id, sign in named.items() if sign == "-"]
    report = Report(
        verdict="error",
        started=(datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=day - 1, hours=hour)).isoformat(timespec="seconds"),
        environment=Environment(**{"backend": "native", "kubernetes": "v1.34.3"} | environment),
        checks=[*(result(id, OUTCOME_OF[sign]) for id, sign in named.items() if sign != "-"), *checks],
        deselected=left_out,
        deselected_must=left_out,
    )
    return rule.judged(report)


def matrix(*reports):
    return merge.merge(list(reports))


def history_of(*reports):
    by_night = nights.group(reports)
    return history.of(reports, by_night, matrix(*(reports[index] for index in by_night[-1])))


def saved(cli, *reports):
    """The names of their folders."""
    names = [f"run-{number}" for number in range(len(reports))]
    for name, report in zip(names, reports, strict=True):
        (cli.folder / name).mkdir()
        content = report if isinstance(report, dict) else report.model_dump(mode="json")
        (cli.folder / name / "conformance.json").write_text(json.dumps(content))
    return names
