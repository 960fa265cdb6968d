"""An entry of kustomize's `patches`, and what it says without its values."""

import codecs
from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from dra_conformance.driver.profile.parts import Part, Words
from dra_conformance.kube import go_yaml

# The keys by which Kubernetes merges the items of a list, as far as they are names and no data.
_MERGE_KEYS = ("name", "mountPath", "containerPort")


class PatchTarget(Part):
    group: str | None = Field(default=None, description="The API group.")
    version: str | None = Field(default=None, description="The API version.")
    kind: str | None = Field(default=None, description="The kind.")
    name: str | None = Field(default=None, description="A regular expression for the whole name.")
    namespace: str | None = Field(default=None, description="A regular expression for the whole namespace.")
    label_selector: str | None = Field(default=None, description="A label selector.")
    annotation_selector: str | None = Field(default=None, description="The same, for annotations.")

    def __str__(self) -> str:
        selectors = [f"with {one}" for one in (self.label_selector, self.annotation_selector) if one]
        name = "/".join(filter(None, [self.namespace, self.name]))
        return " ".join(filter(None, [self.kind or "any kind", name, *selectors]))


class PatchOptions(Part):
    allow_name_change: bool = Field(default=False, description="The patch may rename its target.")
    allow_kind_change: bool = Field(default=False, description="The patch may change its target's kind.")


class Patch(Part):
    patch: Words | None = Field(default=None, description="A strategic merge patch or a JSON 6902 patch, as text.")
    path: Words | None = Field(default=None, description="A file that holds the patch.")
    target: PatchTarget | None = Field(
        default=None, description="The objects to patch. Left out, the one that a strategic merge patch names."
    )
    options: PatchOptions = Field(default=PatchOptions(), description="As in kustomize.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.patch) == bool(self.path):
            raise ValueError("give exactly one of patch and path")
        return self


def as_text(content: bytes) -> str:
    is_utf_16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_utf_16 else "utf-8-sig", errors="replace").replace("\r\n", "\n")


def documents_in(text: str) -> list[Any]:
    """Each is the mapping of a strategic merge patch, or the list of a JSON patch. Raises go_yaml.Mistake."""
    return [one.content for one in go_yaml.documents(text.encode(), strict=False)]


def mistake_in(patch: Patch, text: str) -> str | None:
    try:
        documents = documents_in(text)
    except go_yaml.Mistake as mistake:
        return f"line {mistake.line} of the patch: {mistake}"
    if len(documents) == 1 and isinstance(documents[0], list) and documents[0]:
        if not all(isinstance(one, dict) and {"op", "path"} <= one.keys() for one in documents[0]):
            return "each operation of a JSON patch has op and path."
        return None if patch.target else "a JSON patch needs a target."
    if not documents or not all(isinstance(one, dict) for one in documents):
        return "a patch is an object to merge, or a list of JSON patch operations."
    if not all(one.get("kind") and _name_in(one) for one in documents):
        return "a strategic merge patch has kind and metadata.name, even if a target overrides them."
    return "a patch with a target is one YAML document." if patch.target and len(documents) > 1 else None


def target_in_words(patch: Patch, text: str) -> str:
    return str(patch.target or ", ".join(f"{one['kind']} {_name_in(one)}" for one in documents_in(text)))


def fields_touched(text: str) -> list[str]:
    found: list[str] = []
    for document in documents_in(text):
        if isinstance(document, list):
            pointers = (str(one["path"]) for one in document if one["op"] != "test")
            found += ("".join(map(_step, pointer.split("/")[1:])) for pointer in pointers)
        else:
            metadata = {key: inner for key, inner in document["metadata"].items() if key not in ("name", "namespace")}
            rest = {key: inner for key, inner in document.items() if key not in ("apiVersion", "kind", "metadata")}
            found += _leaves(rest | ({"metadata": metadata} if metadata else {}), "")
    return list(dict.fromkeys(field.removeprefix(".") or "the whole object" for field in found))


def _name_in(document: dict[str, Any]) -> object:
    return document["metadata"].get("name") if isinstance(document.get("metadata"), dict) else None


def _step(token: str) -> str:
    return f"[{token}]" if token.isdecimal() or token == "-" else "." + token.replace("~1", "/").replace("~0", "~")


def _leaves(data: Any, place: str) -> Iterator[str]:
    if isinstance(data, dict) and data and "$patch" not in data:
        for key, inner in data.items():
            yield from _leaves(inner, f"{place}.{key}")
    elif isinstance(data, list) and data and all(map(_merge_key, data)):
        for item in data:
            key = _merge_key(item)
            yield from _leaves({name: inner for name, inner in item.items() if name != key}, f"{place}[{item[key]}]")
    else:
        yield place


def _merge_key(item: object) -> str | None:
    return next((key for key in _MERGE_KEYS if isinstance(item, dict) and key in item), None)
