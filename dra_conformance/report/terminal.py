"""Progress lines and the closing summary."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from rich.text import Text

from dra_conformance.report import feature_table, known_failures, stability
from dra_conformance.report.compare import Comparison
from dra_conformance.report.history import LEGEND, SIGNS, History
from dra_conformance.text import one_line, printable
from dra_conformance.verdict import upstream
from dra_conformance.verdict.model import BLAMED, OUTCOMES, STATUSES, CheckResult, Discovery, Report, Statement
from dra_conformance.verdict.rule import leaves_must_open

_STYLES = {
    "passed": "green",
    "known-gap": "cyan",
    "skipped": "yellow",
    "partial": "yellow",
    "failed": "bold red",
    "error": "bold magenta",
    "conforms": "green",
    "fails": "bold red",
    "not-supported": "dim",
    "not-tested": "yellow",
}
_REASON_LINES = 20
_FAULTS_SHOWN = 4
_HISTORY_ROWS = 20


def progress_line(result: CheckResult, done: int, total: int) -> Text:
    return Text.assemble(
        (f"[{done:>{len(str(total))}}/{total}] ", "dim"),
        (f"{result.outcome:<10}", _STYLES[result.outcome]),
        printable(f"{result.id}  {result.title}"),
        (f"  {result.cases}," * bool(result.cases) + f"  {result.seconds:.0f} s", "dim"),
        ("  known" * result.is_known, "dim"),
    )


def discovery(discovery: Discovery, heading: str = "Discovered") -> Text:
    """Empty if nothing was discovered."""
    lines = [
        f"  {'' if number else label:<12}{line}"
        for label, texts in discovery.rows
        for number, line in enumerate("\n".join(texts).split("\n"))
    ]
    return Text.assemble((printable(heading), "bold"), printable("\n".join(["", *lines]))) if lines else Text()


def summary(report: Report, with_discovery: bool = True, *, details: bool = False) -> Text:
    """It ends with the failures and the verdict. Without `details`, gaps, skips and measurements are only counted."""
    blocks = [
        *(discovery(found, heading) for heading, found in report.discoveries if with_discovery),
        _notes(report) if details else Text(),
        Text("\n").join(filter(None, [_table(report), Text() if details else _folded_notes(report)])),
        Text(printable("\n".join(stability.lines(report)))),
        Text(printable("\n".join(f"{heading}: {coverage}" for heading, coverage in report.code_coverages))),
        _runs(report),
        _features_by_run(report.statements) if len(report.statements) > 1 else Text(),
        _statement(report.statements[0]) if len(report.statements) == 1 else Text(),
        _sweeps(report),
        *_upstream_faults(report),
        _known_failures(report),
        *_problems(report),
        _verdict(report),
    ]
    return Text("\n\n").join(block for block in blocks if block)


def comparison(compared: Comparison) -> Text:
    lines = []
    for pair in compared.pairs:
        lines += [f"  {pair.label}", *(f"    {line}" for line in (pair.summary, *pair.lines))]
    lines += [f"  {note}" for note in compared.notes]
    return Text("\n").join([Text(one_line(compared.heading), "bold"), *(Text(one_line(line)) for line in lines)])


def history(past: History, *, details: bool = False) -> Text:
    """Without `details`, steady checks are only counted."""
    lines = [Text(past.heading, "bold"), *(Text(f"  {note}") for note in (*past.notes, f"Oldest first: {LEGEND}"))]
    for grid in past.grids:
        rows = [*grid.notable, *grid.steady] if details else grid.notable[:_HISTORY_ROWS]
        width = max((len(row.name) for row in rows), default=0)
        lines.append(Text(one_line(f"  {grid.name}: {grid.summary}")))
        for row in rows:
            signs = [(SIGNS[outcome], _STYLES.get(outcome, "dim")) for outcome in row.outcomes]
            lines.append(
                Text.assemble(one_line(f"    {row.name:<{width}}  "), *signs, one_line(f"  {row.note}").rstrip())
            )
        if (more := len(grid.notable) - len(rows)) > 0:
            lines.append(Text(f"    --details lists {more} more."))
    return Text("\n").join(lines)


def _problems(report: Report) -> Iterator[Text]:
    # One cause, such as a cluster that did not start, is told once.
    by_cause: dict[tuple[str, str], list[CheckResult]] = {}
    for result in report.checks:
        if (result.went_wrong or result.met_error or _is_cut_short_with_findings(result)) and not result.is_known:
            cause = (result.reason or "") if result.outcome == "error" else f"{result.id}{result.title}{result.ran_on}"
            by_cause.setdefault((result.outcome, cause), []).append(result)
    for results in by_cause.values():
        first, ids = results[0], [result.id for result in results]
        heading = f"{first.id} ({first.level.upper()})  {first.title}" if len(results) == 1 else ", ".join(ids)
        # Otherwise each finding has its own.
        has_one_hint = len({one.hint for one in first.findings}) < 2
        facts = {
            "on": first.ran_on or "",
            "cases": str(first.cases or ""),
            "done": _what_was_done(first) if first.outcome == "failed" else "",
            "seen": _shortened(first.reason or "", _REASON_LINES * max(1, len(first.findings))),
            "error": _shortened(first.error or ""),
            "rule": first.source if first.outcome == "failed" else "",
            "fault": first.blamed,
            "hint": first.hint if first.outcome == "failed" and has_one_hint else "",
            "explain": f"dra-conformance explain {first.id}" if first.outcome == "failed" and first.feature else "",
            "evidence": first.evidence[0].rpartition("/")[0] if first.evidence else "",
            "rerun": _rerun_of(results),
        }
        yield _block(first.outcome, heading, facts)


def _rerun_of(results: list[CheckResult]) -> str:
    """One command for all. Theirs differ only in the check's id or path, and in flags such as a seed."""
    words = (word for result in results for word in re.findall(r"(?:'[^']*'|\"[^\"]*\"|\S)+", result.rerun or ""))
    return " ".join(dict.fromkeys(words))


def _is_cut_short_with_findings(result: CheckResult) -> bool:
    return result.outcome == "skipped" and bool(result.findings)


def _upstream_faults(report: Report) -> Iterator[Text]:
    """Each is told once, however many checks it has kept from being judged."""
    for fault in upstream.FAULTS.values():
        met = [one for one in report.checks if any(it.id == fault.id and it.known is None for it in one.findings)]
        # A check that failed has its findings in its own block.
        if shown := min((one for one in met if not one.went_wrong), key=lambda one: len(one.findings), default=None):
            seen = _shortened(shown.reason or "", _REASON_LINES * len(shown.findings))
            facts = {"seen": seen, "fault": BLAMED[fault.blame], "hint": fault.remedy}
            yield _block("known-gap", f"{fault.id}, in {', '.join(dict.fromkeys(one.id for one in met))}", facts)


def _block(outcome: str, heading: str, facts: dict[str, str]) -> Text:
    lines = [f"  {label:<10}{textwrap.indent(fact, ' ' * 12).lstrip()}" for label, fact in facts.items() if fact]
    return Text.assemble((outcome, _STYLES[outcome]), printable("\n".join([f" {heading}", *lines])))


def _sweeps(report: Report) -> Text:
    counts: dict[str, list[str]] = {}
    for one in report.checks:
        if one.cases:
            where = f" ({one.ran_on})" if one.ran_on else ""
            counts.setdefault(where, []).append(f"{one.id} {one.cases.run}/{one.cases.required}")
    return Text(printable("\n".join(f"Cases run/required{where}: {', '.join(of)}" for where, of in counts.items())))


def _known_failures(report: Report) -> Text:
    return Text(printable("\n".join(known_failures.lines(report))))


def _what_was_done(result: CheckResult) -> str:
    if any(finding.cases for finding in result.findings):
        # Each finding of a sweep says it. The last faults are those of other cases.
        return ""
    faults = [mark.label for mark in result.timeline if mark.lane == "faults"]
    return _shortened("\n".join(["..."] * (len(faults) > _FAULTS_SHOWN) + faults[-_FAULTS_SHOWN:]))


def _shortened(reason: str, most: int = _REASON_LINES) -> str:
    lines = []
    for line, repeats in groupby(reason.splitlines()):
        times = len(list(repeats)) if line.strip() else 1
        lines.append((line if len(line) <= 500 else f"{line[:500]} [cut]") + (f" [{times} times]" if times > 1 else ""))
    left_out = len(lines) - most
    return "\n".join(lines[:most] + ([f"[{left_out} more lines in the report]"] if left_out > 0 else []))


def _folded_notes(report: Report) -> Text:
    """What makes the verdict partial is never folded, and nor is a gap that the user's own build has closed."""

    def stands_out(result: CheckResult) -> bool:
        is_closed = result.gap is not None and result.gap.state == "closed"
        has_own_block = any(finding.id in upstream.FAULTS for finding in result.findings)
        return (leaves_must_open(result) and not has_own_block) or (is_closed and bool(report.environment.own_binaries))

    lines = _notes_by_kind(filter(stands_out, report.checks))
    rest = [result for result in report.checks if not stands_out(result)]
    counts = {
        "known gap": len({one.gap.id for one in rest if one.gap and one.gap.state == "open"}),
        "closed gap": len({one.gap.id for one in rest if one.gap and one.gap.state == "closed"}),
        "skip": sum(one.outcome == "skipped" for one in rest),
        "measurement": sum(len(one.measurements) for one in report.checks),
        "note": sum(len(one.notes) for one in report.checks),
    }
    if counted := [f"{count} {what}{'s' * (count > 1)}" for what, count in counts.items() if count]:
        lines.append(f"--details lists {', '.join(counted)}.")
    return Text(printable("\n".join(lines)))


def _notes_by_kind(results: Iterable[CheckResult]) -> list[str]:
    notes: dict[str, list[str]] = {}
    for result in results:
        if result.gap:
            state = "Known gap" if result.gap.state == "open" else "Closed gap"
            notes.setdefault(f"{state} {result.gap.id} ({result.gap.link})", []).append(result.id)
        if result.outcome == "skipped":
            reason = (result.reason or "").partition("\n")[0]
            notes.setdefault(f"Skipped, {result.skip_kind}: {reason}", []).append(result.id)
    return [f"{note}: {', '.join(ids)}" for note, ids in notes.items()]


def _notes(report: Report) -> Text:
    lines = _notes_by_kind(report.checks)
    lines += [
        f"{result.id}  {'; '.join(map(str, result.measurements))}" for result in report.checks if result.measurements
    ]
    lines += [f"{result.id}  Note: {note}" for result in report.checks for note in result.notes]
    return Text(printable("\n".join(lines)))


def _table(report: Report) -> Text:
    rows = groupby(report.checks, key=lambda result: (result.suite, result.ran_on))
    return Text("\n").join(
        Text.assemble(printable(f"{suite:<13}"), _counts(results), printable(f"  ({where})" if where else ""))
        for (suite, where), results in rows
    )


def _counts(results: Iterable[CheckResult]) -> Text:
    counts = Counter(result.outcome for result in results)
    return Text(", ").join(
        Text(f"{counts[outcome]} {outcome}", _STYLES[outcome]) for outcome in OUTCOMES if counts[outcome]
    )


def _runs(report: Report) -> Text:
    lines = [
        Text.assemble(
            (f"  {run.verdict:<9}", _STYLES[run.verdict]),
            printable(run.label) + (f" ({len(run.deselected)} checks not run)" if run.deselected else ""),
        )
        for run in report.runs
    ]
    return Text("\n").join([Text("Separate runs, which do not fill in for each other:"), *lines] if lines else [])


def _statement(statement: Statement) -> Text:
    facts = statement.facts()
    tested = f"{facts['driver']}, version {facts['version']}, Kubernetes {facts['Kubernetes']}, suite {facts['suite']}"
    lines = [Text.assemble(("Statement: ", "bold"), one_line(tested))]
    lines += [Text(one_line(f"  {'digest':<15}{facts['digest']}"))] if statement.driver_digest else []
    lines += [Text(one_line(f"  {one:<15}{facts[one]}")) for one in ("chart", "patches", "hardware") if one in facts]
    lines += [Text(one_line(f"  {'runtime':<15}{statement.runtime}"))] if statement.runtime else []
    if statement.coverage:
        lines.append(Text(f"  {'covered':<15}{facts['covered']}"))
        lines += [Text(one_line(f"  {'not covered':<15}{facts['not covered']}"))] if "not covered" in facts else []
    for status in STATUSES:
        by_reason: dict[str | None, list[str]] = {}
        for feature in (feature for feature in statement.features if feature.status == status):
            # The skips say what the driver lacks.
            by_reason.setdefault(None if status == "not-supported" else feature.reason, []).append(feature.name)
        for reason, names in by_reason.items():
            label = (f"  {status.replace('-', ' '):<15}", _STYLES[status])
            lines.append(Text.assemble(label, one_line(", ".join(names) + (f" ({reason})" if reason else ""))))
    return Text("\n").join(lines)


def _features_by_run(statements: list[Statement]) -> Text:
    rows = [[Text("Statements", "bold"), *(Text(f"[{number}]", "bold") for number in range(1, len(statements) + 1))]]
    rows += [
        [Text(one_line(text)) for text in (f"  {label}", *cells)] for label, cells in feature_table.facts(statements)
    ]
    rows += [
        [Text(one_line(f"  {name}")), *(Text(cell.status_in_words, _STYLES[cell.status]) for cell in cells)]
        for name, cells in feature_table.features(statements)
    ]
    for column in list(zip(*rows, strict=True))[:-1]:
        width = max(cell.cell_len for cell in column)
        for cell in column:
            cell.align("left", width)
    legend = [Text(one_line(f"  [{number}] {one.label}")) for number, one in enumerate(statements, 1)]
    return Text("\n").join([*(Text("  ").join(row) for row in rows), *legend])


def _verdict(report: Report) -> Text:
    facts = [f"{len(report.merged)} environments" if report.merged else printable(report.environment.label)]
    failed = [result for result in report.checks if result.outcome == "failed"]
    facts += ["every failure is known"] if failed and all(result.is_known for result in failed) else []
    facts += [f"{len(report.deselected)} checks not run"] if report.deselected else []
    return Text.assemble(
        printable(f"{report.problem}\n") if report.problem else "",
        "Verdict: ",
        (report.verdict, _STYLES[report.verdict]),
        f" ({', '.join([*facts, f'{report.seconds:.0f} s'])})",
    )
