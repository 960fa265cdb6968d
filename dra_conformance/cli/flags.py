"""Gives commands their options from the table."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from dra_conformance.options.rows import Row, rows
from dra_conformance.options.table import RunOptions

F = TypeVar("F", bound=Callable[..., None])

ROWS = {row.name: row for row in rows(RunOptions)}


def flag(name: str) -> Any:
    """For a command that takes one of the table's options as a parameter of its own."""
    option = ROWS[name].option
    return typer.Option(
        *filter(None, [option.short, f"--{name}"]),
        help=option.help,
        metavar=option.metavar,
        envvar=option.variable,
        min=option.minimum,
        show_default=False,
    )


def taking(wanted: Callable[[Row], bool]) -> Callable[[F], F]:
    """The command gets these options in its `**parsed`, by the names of their fields."""

    def extend(command: F) -> F:
        *own, _ = inspect.signature(command).parameters.values()
        added = [_parameter(row) for row in ROWS.values() if wanted(row)]
        vars(command)["__signature__"] = inspect.Signature([*own, *added])
        return command

    return extend


def _parameter(row: Row) -> inspect.Parameter:
    kind: Any = list[str] if row.repeats else row.kind
    annotation = Annotated[kind | None, flag(row.name)]
    return inspect.Parameter(row.field, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
