"""What a row of the table of options holds, and the ways from a command line to the table's values and back."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin


class Option(NamedTuple):
    """Describes a field of the table. A `bool` is a switch, and a `tuple` or a `dict` can be repeated."""

    help: str
    metavar: str | None = None
    # What the reference says beyond `help`.
    more: str = ""
    # Where the flag is not named after the field.
    name: str = ""
    short: str = ""
    variable: str | None = None
    minimum: int | None = None
    # From what was typed to the field's value, and back.
    read: Callable[[Any], object] | None = None
    write: Callable[[Any], str] = str
    in_pytest: bool = True
    in_cluster_up: bool = False
    # The command that runs one check again repeats it.
    in_rerun: bool = False


def option(default: object, help: str, metavar: str | None = None, **columns: Any) -> Any:
    """Declares a field of the table. A callable makes the default."""
    metadata = {"option": Option(help, metavar, **columns)}
    if callable(default):
        return dataclasses.field(default_factory=default, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


class Row(NamedTuple):
    field: str
    # Without dashes in front.
    name: str
    option: Option
    # What a parser makes of each word.
    kind: type
    repeats: bool
    default: object


def rows(table: type) -> list[Row]:
    """A table's own rows come before those that it inherits."""
    found = []
    for field in sorted(dataclasses.fields(table), key=lambda field: field.name not in table.__annotations__):
        annotation, option = field.type, field.metadata["option"]
        inner = (*get_args(annotation), annotation)[0]
        kind = inner if inner in (bool, int, float, Path) else str
        name = option.name or field.name.replace("_", "-")
        found.append(Row(field.name, name, option, kind, get_origin(annotation) in (tuple, dict), field.default))
    return found


def values(table: type, parsed: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each field whose option was given. For the others, a parser has None."""
    found = {}
    for row in rows(table):
        if (given := parsed.get(row.field)) is not None:
            value = tuple(given) if row.repeats else given
            found[row.field] = row.option.read(value) if row.option.read else value
    return found


def rerun_flags(options: object) -> list[str]:
    flags = []
    for row in rows(type(options)):
        value = getattr(options, row.field)
        if row.option.in_rerun and value and value != row.default:
            words = map(row.option.write, value if isinstance(value, tuple) else [value])
            flags += [f"--{row.name}"] if row.kind is bool else [f"--{row.name}={word}" for word in words]
    return flags
