"""Helpers for text that goes into messages."""

import difflib
import json
import re
from collections.abc import Iterable
from pathlib import Path

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_CI_COMMAND = re.compile(r"(^[^\S\n]*:(?=:[\w-]+(?: .*)?::)|#(?=#(?:vso|teamcity)?\[))(.)", re.MULTILINE)


def printable(text: str) -> str:
    """Spell out control characters, which could steer a terminal or break XML."""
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
    return json.dumps(value, ensure_ascii=False)
