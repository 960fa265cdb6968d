"""Helpers for text that goes into messages."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_SECRET_WORDS = r"(?:secret|passw|token|credential|licen[sc]e|(?:api|access|private)[-_]?key)"
_SECRET = re.compile(_SECRET_WORDS, re.IGNORECASE)
_SECRET_FLAG = re.compile(rf"--?[\w-]*{_SECRET_WORDS}[\w-]*", re.IGNORECASE)
_SECRET_ASSIGNMENT = re.compile(rf"({_SECRET_WORDS}[\w-]*=)\S+", re.IGNORECASE)
_URL_CREDENTIALS = re.compile(r"://[^/@\s]+@")


def printable(text: str) -> str:
    """Spell out control characters, which could steer a terminal or break XML."""
    return _CONTROL.sub(lambda found: found.group().encode("unicode_escape").decode(), text)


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


def masked(value: Any) -> Any:
    """A copy without the values whose names suggest a secret: in mappings, `--flag=value`, `--flag value` and URLs."""
    if isinstance(value, dict):
        is_secret_entry = isinstance(value.get("name"), str) and _SECRET.search(value["name"])
        hidden = {key for key in value if _SECRET.search(str(key)) or (is_secret_entry and key == "value")}
        return {key: "***" if key in hidden else masked(inner) for key, inner in value.items()}
    if isinstance(value, list):
        before = [None, *value]
        return [
            "***" if _SECRET_FLAG.fullmatch(str(flag)) else masked(inner)
            for flag, inner in zip(before, value, strict=False)
        ]
    if isinstance(value, str):
        return _URL_CREDENTIALS.sub("://***@", _SECRET_ASSIGNMENT.sub(r"\1***", value))
    return value
