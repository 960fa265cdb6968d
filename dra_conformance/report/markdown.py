"""The report as Markdown, for a CI summary."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from dra_conformance.report import feature_table, known_failures, stability
from dra_conformance.report.compare import Comparison
from dra_conformance.report.history import LEGEND, History
from dra_conformance.text import printable
from dra_conformance.verdict.model import OUTCOMES, CheckResult, FeatureResult, Report, Statement

# GitHub drops a summary of more than 1 MiB.
_MOST_BYTES = 1_000_000
_MOST_ROWS = 300
_MOST_FAILURES = 50
_MOST_CHARACTERS = 3000
_MOST_IDS = 8


def render(report: Report, changes: Comparison | None = None, past: History | None = None) -> str:
    runs = "; ".join([f"{run.label}: {run.verdict}" for run in report.runs] or report.labels)
    blocks = [f"## dra-conformance: {report.verdict}", _inline(runs)]
    blocks += [_fenced(report.problem)] if report.problem else []
    if len(report.statements) > 1:
        blocks += ["### Features by run", "\n".join(_features_by_run(report.statements))]
    for statement in report.statements:
        blocks += _statement(statement, f"Statement: {statement.label}" if report.runs else "Statement")
    blocks += ["### Run"] if report.statements else []
    for heading, found in report.discoveries:
        rows = [f"- {label}: {_inline(line)}" for label, lines in found.rows for line in lines]
        blocks += [f"{_inline(heading)}:", "\n".join(rows)]
    blocks.append("\n".join(_table(report)))
    blocks += [f"{len(report.deselected)} checks were not run."] if report.deselected else []
    blocks += map(_inline, stability.lines(report))
    if sweeps := [result for result in report.checks if result.cases]:
        blocks += ["### Sweeps", "\n".join(_sweeps(sweeps))]
    if known := known_failures.lines(report):
        blocks += ["### Known failures", "\n".join(f"- {_inline(line)}" for line in known)]
    blocks += _comparison(changes) if changes else []
    blocks += _history(past) if past else []
    bad = [result for result in report.checks if (result.went_wrong or result.findings) and not result.is_known]
    for result in bad[:_MOST_FAILURES]:
        blocks += _failure(result)
    blocks += [f"{len(bad) - _MOST_FAILURES} more are in the report."] if len(bad) > _MOST_FAILURES else []
    if notes := [f"- {_inline(f'{result.id}: {note}')}" for result in report.checks for note in result.notes]:
        blocks += ["### Notes", "\n".join(notes[:_MOST_FAILURES])]
    return "\n\n".join(_that_fit(blocks)) + "\n"


def _that_fit(blocks: list[str]) -> Iterator[str]:
    """Whole rows and whole blocks, so that no fence is left open."""
    room = _MOST_BYTES
    for block in blocks:
        if not block.startswith("```") and len(rows := block.split("\n")) > _MOST_ROWS:
            block = "\n".join([*rows[:_MOST_ROWS], "", f"{len(rows) - _MOST_ROWS} more are left out here."])
        if (room := room - len(block.encode()) - 2) < 0:
            yield "The rest is left out: a summary has to stay under 1 MiB."
            return
        yield block


def _comparison(compared: Comparison) -> list[str]:
    rows = []
    for pair in compared.pairs:
        rows += [
            f"- **{_inline(pair.label)}**. {_inline(pair.summary)}",
            *(f"  - {_inline(one)}" for one in pair.lines),
        ]
    return [f"### {_inline(compared.heading)}", "\n".join([*rows, *(f"- {_inline(note)}" for note in compared.notes)])]


def _history(past: History) -> list[str]:
    blocks = [f"### {past.heading}", f"{' '.join(past.notes)} Oldest first: `{LEGEND}`"]
    for grid in past.grids:
        blocks.append(f"**{_inline(grid.name)}**: {grid.summary}")
        if rows := [_row([_inline(row.name), f"`{row.signs}`", _inline(row.note)]) for row in grid.notable]:
            blocks.append("\n".join(["| Check | Runs | |", "|---|---|---|", *rows[:_MOST_FAILURES]]))
        blocks += [f"{len(rows) - _MOST_FAILURES} more are in the report."] if len(rows) > _MOST_FAILURES else []
    return blocks


def _sweeps(results: list[CheckResult]) -> Iterator[str]:
    yield from ("| Sweep | Required | Run | Findings |", "|---|--:|--:|--:|")
    for result in results:
        if cases := result.cases:
            name = _inline(" ".join(filter(None, [result.id, result.ran_on])))
            yield _row([name, str(cases.required), str(cases.run), str(len(result.findings) or "")])


def _features_by_run(statements: list[Statement]) -> Iterator[str]:
    yield _row(["", *(_inline(statement.label) for statement in statements)])
    yield "|---|" + "---|" * len(statements)
    for label, facts in feature_table.facts(statements):
        yield _row([f"*{label}*", *map(_inline, facts)])
    for name, cells in feature_table.features(statements):
        yield _row([_inline(name), *map(_status, cells)])


def _statement(statement: Statement, heading: str) -> list[str]:
    rows = ["| Feature | Status | Why | Passed | Failed | Left |", "|---|---|---|--:|---|---|"]
    for feature in statement.features:
        why = "" if feature.status == "fails" else feature.reason or ""
        details = [why, str(len(feature.passed) or ""), _some(feature.failed), _some(feature.left)]
        rows.append(_row([_inline(feature.name), _status(feature), *map(_inline, details)]))
    facts = [f"- {label}: {_inline(fact)}" for label, fact in statement.facts().items()]
    return [f"### {_inline(heading)}", "\n".join(facts), "\n".join(rows)]


def _status(feature: FeatureResult) -> str:
    return "**fails**" if feature.status == "fails" else feature.status_in_words


def _some(ids: list[str]) -> str:
    return ", ".join(ids[:_MOST_IDS]) + (f" and {len(ids) - _MOST_IDS} more" if len(ids) > _MOST_IDS else "")


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(report: Report) -> Iterator[str]:
    counts: dict[str, Counter[str]] = {}
    for result in report.checks:
        counts.setdefault(", ".join(filter(None, [result.suite, result.ran_on])), Counter())[result.outcome] += 1
    yield f"| Suite | {' | '.join(OUTCOMES)} |"
    yield "|---|" + "--:|" * len(OUTCOMES)
    for name, count in counts.items():
        yield f"| {_inline(name)} | {' | '.join(str(count[outcome] or '') for outcome in OUTCOMES)} |"


def _failure(result: CheckResult) -> list[str]:
    where = f", {result.ran_on}" if result.ran_on else ""
    blocks = [f"### {result.outcome}: {_inline(f'{result.id} ({result.level.upper()}{where}) {result.title}')}"]
    blocks.append(_fenced(result.reason or ""))
    blocks += ["It also met an error:", _fenced(result.error)] if result.error else []
    hint = result.hint if result.outcome != "error" else ""
    blocks.append(_inline(f"Whose fault: {result.blamed}. {hint}".strip()))
    return blocks + ([_fenced(result.rerun)] if result.rerun else [])


def _inline(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&!~$@])", r"\\\1", printable(text).replace("\n", " "))


def _fenced(text: str) -> str:
    shown = printable(text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}\n[cut]")
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", shown)), default=0))
    return f"{fence}text\n{shown}\n{fence}"
