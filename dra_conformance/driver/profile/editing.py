"""Replaces `knownFailures` in a profile, and leaves the rest of the file as its author wrote it."""

import shutil
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from dra_conformance.driver.profile import reading
from dra_conformance.driver.profile.model import KnownFailure
from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml

_BOM = "\N{BYTE ORDER MARK}"
_KEY = "knownFailures"
_BY_HAND = "It is left as it is. Leave --driver out to have the list printed, and paste it in."


def section(entries: list[dict[str, Any]]) -> str:
    return _as_yaml({_KEY: entries})


def write_known_failures(file: Path, entries: list[dict[str, Any]]) -> None:
    """The file changes only once the new text has been read back as the same profile with these entries."""
    before, target = reading.parse(file), file.resolve()
    wanted = before.model_copy(update={"known_failures": list(map(KnownFailure.model_validate, entries))})
    if wanted.known_failures == before.known_failures:
        return
    try:
        old = target.read_bytes().decode()
        text = _BOM * old.startswith(_BOM) + _with_entries(old.removeprefix(_BOM), before.known_failures, entries)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".known-failures-") as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(text.encode())
            if reading.parse(draft).model_dump() != wanted.model_dump():
                raise ValueError(file)
            shutil.copymode(target, draft)
            draft.replace(target)
    except (ValueError, UsageError):
        raise UsageError(f"Only a profile in UTF-8 and in YAML's block style can be edited. {_BY_HAND}") from None
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}. {_BY_HAND}") from None


def _as_yaml(value: object) -> str:
    return go_yaml.dump(value, width=120)


def _with_entries(text: str, earlier: list[KnownFailure], entries: list[dict[str, Any]]) -> str:
    root = go_yaml.nodes(text.encode())[0]
    if not isinstance(root, yaml.MappingNode) or root.flow_style:
        raise ValueError("flow style")
    lines, newline = text.splitlines(), "\r\n" if "\r\n" in text else "\n"
    end_of_all = min(root.end_mark.line + bool(root.end_mark.column), len(lines))
    start, listed = next(((key.start_mark.line, of) for key, of in root.value if key.value == _KEY), (end_of_all, None))
    next_key = next((key.start_mark.line for key, _ in root.value if key.start_mark.line > start), end_of_all)
    end = max(start, _before_comments(lines, next_key))
    if not entries:
        new = []
    elif isinstance(listed, yaml.SequenceNode) and not listed.flow_style:
        new = [lines[start], *_edited_list(lines, listed, end, earlier, entries)]
    else:
        new = section(entries).splitlines()
    # The other lines keep their own endings.
    whole = text.splitlines(keepends=True)
    head = "".join(whole[:start])
    return head + newline * (head[-1:] not in ("", "\n")) + "".join(one + newline for one in new) + "".join(whole[end:])


def _edited_list(
    lines: list[str], listed: yaml.SequenceNode, end: int, earlier: list[KnownFailure], entries: list[dict[str, Any]]
) -> list[str]:
    """An entry that has not changed stays as it was typed, and one that has keeps the comments above it."""
    starts = [item.start_mark.line for item in listed.value]
    spans = pairwise([*(_before_comments(lines, line) for line in starts), end])
    typed = {
        one.check: (one, lines[top:start], lines[start:bottom])
        for one, start, (top, bottom) in zip(earlier, starts, spans, strict=True)
    }
    new = []
    for entry in entries:
        was, comments, body = typed.get(entry["check"], (None, [], []))
        if was != KnownFailure.model_validate(entry):
            body = [" " * listed.start_mark.column + line for line in _as_yaml([entry]).splitlines()]
        new += comments + body
    return new


def _before_comments(lines: list[str], line: int) -> int:
    """The comments above a key or an entry are its own."""
    while line and lines[line - 1].strip()[:1] in ("", "#"):
        line -= 1
    return line
