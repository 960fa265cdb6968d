"""Keeps secrets out of what the harness prints and writes.

Any process of a run may `register` secrets. The controller and the command's error handler `redact` all that leaves
the run, after outcomes are decided and in free text only, so redaction never changes a verdict.
"""

import json
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dra_conformance.redaction import finding
from dra_conformance.redaction.finding import Secret
from dra_conformance.redaction.redactor import Redactor

_lock = threading.Lock()
_known = Redactor()
_shared_file: Path | None = None
_read_up_to = 0


def register(*found: Mapping[str, Any] | str) -> None:
    """Keep these out of the results: each text, and the secrets of each Kubernetes object, of whatever kind."""
    for one in found:
        add([Secret("a credential", one)] if isinstance(one, str) else finding.in_object(one))


def add(secrets: Iterable[Secret], public: Iterable[str] = ()) -> None:
    """`public` texts stay whole even where a secret is part of them."""
    with _lock:
        _known.keep(public)
        new = [secret for secret in secrets if _known.add(secret)]
        if new and _shared_file:
            with suppress(FileNotFoundError), _shared_file.open("ab", buffering=0) as file:
                file.write(json.dumps(new).encode() + b"\n")


def redact(text: str) -> str:
    with _lock:
        _read_shared()
        return _known.redact(text)


def redact_all(value: Any) -> Any:
    return each_text(value, redact)


def each_text(value: Any, change: Callable[[str], str], *, except_under: Container[str] = ()) -> Any:
    """A copy of JSON data, with each string changed. Keys stay."""
    if isinstance(value, dict):
        return {
            key: inner if key in except_under else each_text(inner, change, except_under=except_under)
            for key, inner in value.items()
        }
    if isinstance(value, list | tuple):
        return [each_text(inner, change, except_under=except_under) for inner in value]
    return change(value) if isinstance(value, str) else value


@contextmanager
def shared_through(file: Path) -> Iterator[None]:
    """Within the block, what one process registers reaches the others. The file's folder must be private."""
    global _shared_file, _read_up_to
    before = _shared_file, _read_up_to
    _shared_file, _read_up_to = file, 0
    try:
        yield
    finally:
        with _lock:
            _read_shared()
            _shared_file, _read_up_to = before


def _read_shared() -> None:
    global _read_up_to
    if _shared_file is None:
        return
    with suppress(FileNotFoundError), _shared_file.open("rb") as file:
        file.seek(_read_up_to)
        for line in (line for line in file if line.endswith(b"\n")):
            _read_up_to += len(line)
            for fields in json.loads(line):
                _known.add(Secret(*fields))
