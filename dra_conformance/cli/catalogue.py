"""`list`: the checks that ship."""

import json
from typing import Annotated

import typer


def list_checks(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """List every check. Needs no cluster."""
    import msgspec

    from dra_conformance.checks import catalogue

    if as_json:
        internal = ("location", "takes")
        described = map(msgspec.to_builtins, catalogue())
        print(
            json.dumps(
                [{key: fact for key, fact in check.items() if key not in internal} for check in described], indent=1
            )
        )
        return
    for check in catalogue():
        notes = [f" [known gap: {check.wants}]" if check.wants else "", " [slow]" if check.slow else ""]
        print(f"{check.id:<10}{check.suite:<12}{check.level.upper():<7}{check.title}{''.join(notes)}")
