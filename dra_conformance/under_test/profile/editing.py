"""Replaces `knownFailures` in a profile, and leaves the rest of the file as its author wrote it."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import yaml

from dra_conformance.errors import UsageError
from dra_conformance.under_test.profile import reading

_KEY = "knownFailures"
_BY_HAND = "It is left as it is. Leave --driver out to have the list printed, and paste it in."


def section(entries: list[dict[str, Any]]) -> str:
    return yaml.safe_dump({_KEY: entries}, sort_keys=False, allow_unicode=True, width=120)


def write_known_failures(file: Path, entries: list[dict[str, Any]]) -> None:
    """The file changes only once the new text has been read back as the same profile with these entries."""
    before, target = reading.load(file).profile, file.resolve()
    try:
        text = _with_section(target.read_bytes().decode(), section(entries) if entries else "")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".known-failures-") as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(text.encode())
            after = reading.parse(draft)
            if after.model_dump(exclude={"known_failures"}) != before.model_dump(exclude={"known_failures"}):
                raise ValueError(file)
            shutil.copymode(target, draft)
            draft.replace(target)
    except (ValueError, yaml.YAMLError, UsageError):
        raise UsageError(f"Only a profile in UTF-8 and in YAML's block style can be edited. {_BY_HAND}") from None
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}. {_BY_HAND}") from None


def _with_section(text: str, new: str) -> str:
    root = next(node for node in yaml.compose_all(text, yaml.SafeLoader) if node.value != "")
    if root.flow_style:
        raise ValueError("flow style")
    lines, newline = text.splitlines(keepends=True), "\r\n" if "\r\n" in text else "\n"
    starts = [key.start_mark.line for key, _ in root.value]
    end_of_all = root.end_mark.line + bool(root.end_mark.column)
    start = next((key.start_mark.line for key, _ in root.value if key.value == _KEY), end_of_all)
    end = next((line for line in starts if line > start), end_of_all)
    # Comments before the next key are that key's.
    while end > start and lines[end - 1].strip()[:1] in ("", "#"):
        end -= 1
    head = "".join(lines[:start])
    return head + newline * (head[-1:] not in ("", "\n")) + new.replace("\n", newline) + "".join(lines[end:])
