"""The objects of a manifest, as a check gives it."""

import copy
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dra_conformance.kube import go_yaml
from dra_conformance.kube.kinds import Object

Manifest = str | Path | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def read(manifest: Manifest, replace: Mapping[str, str]) -> list[Object]:
    """Copies, in which each key of `replace` has given way to its value. Raises ValueError for a mistake."""
    found = list(without_lists(_documents(manifest)))
    if not found:
        raise ValueError("The manifest has no objects.")
    for number, body in enumerate(found, 1):
        if lack := _lack_of(body):
            raise ValueError(f"Object {number} of the manifest {lack}.")
    return _with_replacements(found, replace)


def without_lists(documents: Iterable[Any]) -> Iterator[Any]:
    """Each list gives way to its items. In one such as PodList, the items do not repeat their kind."""
    for document in documents:
        kind = document.get("kind") if isinstance(document, dict) else None
        if isinstance(kind, str) and kind.endswith("List") and isinstance(items := document.get("items"), list):
            implied = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
            yield from without_lists(implied | item if isinstance(item, dict) else item for item in items)
        else:
            yield document


def name_of(body: Object) -> str:
    return str(body["metadata"].get("name") or body["metadata"]["generateName"])


def dropped_fields(sent: object, stored: object) -> Iterator[str]:
    """The API server silently drops a field whose feature gate is off."""
    if isinstance(sent, list) and isinstance(stored, list):
        for one, other in zip(sent, stored, strict=False):
            yield from dropped_fields(one, other)
    elif isinstance(sent, dict) and isinstance(stored, dict):
        for key in (key for key, value in sent.items() if value and key != "parameters"):
            yield from dropped_fields(sent[key], stored[key]) if key in stored else [key]


def _documents(manifest: Manifest) -> list[Any]:
    if not isinstance(manifest, str | Path):
        return [copy.deepcopy(dict(one)) for one in ([manifest] if isinstance(manifest, Mapping) else manifest)]
    origin = str(manifest) if isinstance(manifest, Path) else "The manifest"
    try:
        content = manifest.read_bytes() if isinstance(manifest, Path) else _unindented(manifest).encode()
        return [one.content for one in go_yaml.documents(content) if one.content is not None]
    except OSError as error:
        raise ValueError(f"Cannot read {origin}: {error.strerror}") from None
    except go_yaml.Mistake as mistake:
        raise ValueError(f"{origin}, line {mistake.line}: {mistake}") from None


def _unindented(text: str) -> str:
    """In a function, the text is indented, and `---` then separates nothing."""
    return textwrap.dedent(text.removeprefix("\ufeff").replace("\r\n", "\n"))


def _lack_of(body: object) -> str | None:
    if not isinstance(body, dict):
        return "is not a mapping" + ". Give a file as a pathlib.Path" * isinstance(body, str)
    if lacking := [key for key in ("apiVersion", "kind") if not (body.get(key) and isinstance(body[key], str))]:
        return f"lacks {lacking[0]}"
    metadata = body.get("metadata")
    is_named = isinstance(metadata, dict) and (metadata.get("name") or metadata.get("generateName"))
    return None if is_named else f"({body['kind']}) lacks metadata.name"


def _with_replacements(bodies: list[Object], replace: Mapping[str, str]) -> list[Object]:
    if not replace:
        return bodies
    # In one pass, and the longest first, so that kind-worker does not take a part of kind-worker2.
    pattern, met = re.compile("|".join(map(re.escape, sorted(replace, key=len, reverse=True)))), set[str]()

    def new_text(found: re.Match[str]) -> str:
        met.add(found[0])
        return replace[found[0]]

    def replaced(value: Any) -> Any:
        if isinstance(value, dict):
            return {replaced(key): replaced(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return list(map(replaced, value))
        return pattern.sub(new_text, value) if isinstance(value, str) else value

    changed = list(map(replaced, bodies))
    if unmet := [old for old in replace if old not in met]:
        raise ValueError(f"The manifest has no {unmet[0]!r} to replace.")
    return changed
