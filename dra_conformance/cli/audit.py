"""`audit`: look in a live cluster for the failures that the suites reproduce."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from dra_conformance.cli import flags, live
from dra_conformance.errors import ExitCode, HarnessError

if TYPE_CHECKING:
    from dra_conformance.audit.survey import Survey

_OLDER_THAN = "How long a pod, a pool or a node must have been in its state."
_SETTLE = "The wait before the second look, which a finding must survive."
_CPU_DRIVER = "A driver whose devices are each one of the node's CPUs. Repeat it for more."
_MEMORY_DRIVER = "A driver whose `memory` capacity is the node's own. Repeat it for more."


def audit(
    kubeconfig: live.Kubeconfig = None,
    context: Annotated[str | None, flags.flag("context")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    older_than: Annotated[str, typer.Option(metavar="TIME", help=_OLDER_THAN)] = "5m",
    settle: Annotated[str, typer.Option(metavar="TIME", help=_SETTLE)] = "10s",
    cpu_driver: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_CPU_DRIVER)] = None,
    memory_driver: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_MEMORY_DRIVER)] = None,
) -> None:
    """Find stuck pods, unhealthy devices, leaked claims, overbooking and broken pools. Changes nothing."""
    from dra_conformance.audit import reading, survey
    from dra_conformance.audit.findings import Criteria

    age, pause = live.seconds(older_than, "--older-than"), live.seconds(settle, "--settle")
    criteria = Criteria(age, frozenset(cpu_driver or ()), frozenset(memory_driver or ()))
    with live.connection("audit", kubeconfig, context, to_change=False) as api:
        result = survey.audit(lambda: reading.read(api), criteria, pause)
    print(_json(result) if as_json else "\n".join(map(live.one_line, _table(result))), flush=True)
    if result.not_checked:
        reasons = (f"\n  {name}: {why}" for name, why in result.not_checked.items())
        raise HarnessError(f"The audit is incomplete. Not checked:{''.join(reasons)}")
    raise typer.Exit(ExitCode.CHECK_FAILED if result.findings else ExitCode.OK)


def _json(result: "Survey") -> str:
    findings = [
        {"kind": name, "subject": found.subject, "node": found.node, "summary": found.summary, "details": found.details}
        for name, listed in result.findings.items()
        for found in listed
    ]
    rest = {"notChecked": result.not_checked, "notes": result.notes, "read": result.counts}
    return json.dumps({"schemaVersion": 1, "findings": findings, **rest}, indent=2)


def _table(result: "Survey") -> Iterator[str]:
    from dra_conformance.audit.survey import RULES

    for name, listed in result.findings.items():
        rows = [("SUBJECT", "NODE", "SEEN"), *((found.subject, found.node or "-", found.summary) for found in listed)]
        subjects, nodes = (max(len(row[column]) for row in rows) for column in (0, 1))
        yield f"{name} ({len(listed)}). {RULES[name].hint}"
        yield from (f"  {subject:<{subjects}}  {node:<{nodes}}  {summary}" for subject, node, summary in rows)
        yield ""
    yield from (f"Note: {note}" for note in result.notes)
    total = sum(map(len, result.findings.values()))
    scope = f", by {len(RULES) - len(result.not_checked)} of {len(RULES)} rules" if result.not_checked else ""
    read = ", ".join(f"{name} {count}" for name, count in result.counts.items())
    yield f"{total or 'No'} finding{'' if total == 1 else 's'}{scope}. Read: {read}."
