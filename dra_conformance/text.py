"""Helpers for text that goes into messages."""

import dataclasses
import difflib
import json
import re
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from itertools import groupby
from pathlib import Path

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_CI_COMMAND = re.compile(r"(^[^\S\n]*:(?=:[\w-]+(?: .*)?::)|#(?=#(?:vso|teamcity)?\[))(.)", re.MULTILINE)
# The time at the start of a line: klog's, RFC 3339, Go's log package's, or a clock alone.
_TIME = re.compile(r"^(?:[IWEF]\d{4} |\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d[.,\d]*Z?")


def printable(text: str) -> str:
    """Spell out control characters, which could steer a terminal, reorder a line or break XML."""
    return without_ci_commands(_CONTROL.sub(lambda found: found.group().encode("unicode_escape").decode(), text))


def without_ci_commands(text: str) -> str:
    """CI systems obey lines of a log such as `::error::`, also indented ones."""
    return _CI_COMMAND.sub(lambda found: f"{found[1]}\\x{ord(found[2]):02x}", text)


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def suggestion(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def tail(path: Path, lines: int = 15) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 400 * lines))
            return "\n".join(file.read().decode(errors="replace").splitlines()[-lines:])
    except OSError:
        return ""


def as_json(value: object) -> str:
    """For a message. Its reader knows JSON from kubectl and grpcurl, and need not know Python."""
    return json.dumps(_plain(value), ensure_ascii=False)


def shown(value: object) -> str:
    """Any value, for a message: text as it is, a flat list with commas or a line for each item, and else JSON."""
    plain = _plain(value)
    if plain is None or plain in ("", [], {}):
        return "none"
    if isinstance(plain, list) and not any(isinstance(item, list | dict) for item in plain):
        items = list(map(shown, plain))
        needs_lines = len(items) > 1 and any(": " in item or ", " in item for item in items)
        return "".join(f"\n  {item}" for item in items) if needs_lines else ", ".join(items)
    return plain if isinstance(plain, str) else as_json(plain)


def expected(what: str, seen: object) -> str:
    """The message of an assertion, in the form that a failed wait has."""
    return f"Expected {what}.\nSeen: {shown(seen)}"


def without_repeats(text: str) -> str:
    """Each line once, with a count. Lines in a row are the same also if only their times differ."""
    lines: list[str] = []
    counts: dict[str, int] = {}
    for _, run in groupby(text.split("\n"), lambda line: _TIME.sub("", line.strip())):
        first, *others = run
        # A blank line or a brace says nothing, and only gives form to the lines around it.
        if not any(map(str.isalnum, first)):
            lines += [first, *others]
            continue
        if first.strip() not in counts:
            lines.append(first.rstrip())
        counts[first.strip()] = counts.get(first.strip(), 0) + 1 + len(others)
    return "\n".join(f"{line} [{n} times]" if (n := counts.get(line.strip(), 1)) > 1 else line for line in lines)


def _plain(value: object) -> object:
    """In JSON's own types. An object that puts itself into words keeps them."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, Mapping):
        return {shown(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Set):
        return sorted(map(_plain, value), key=lambda item: (item if isinstance(item, int) else 0, str(item)))
    if isinstance(value, list) or type(value) is tuple:
        return list(map(_plain, value))
    if not str(value).startswith((f"{type(value).__name__}(", f"{type(value).__qualname__}(")):
        return str(value)
    return {name: _plain(getattr(value, name)) for name in _field_names(value)} or str(value)


def _field_names(value: object) -> Iterable[str]:
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value) if field.repr]
    return getattr(value, "__struct_fields__", getattr(value, "_fields", ()))
