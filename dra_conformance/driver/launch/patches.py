"""Applies a launch's `patches` to its objects, with the kustomize that is built into kubectl."""

import json
import re
from collections import Counter, defaultdict

from dra_conformance import scratch
from dra_conformance.driver.launch import manifests
from dra_conformance.driver.profile.model import Launch, LoadedProfile
from dra_conformance.driver.profile.patch import Patch, documents_in, target_in_words
from dra_conformance.errors import UsageError
from dra_conformance.kube.kinds import Object

# kustomize says nothing if a target selects no object, so a patch of our own marks those that it selects.
_SELECTED = "dra-conformance.test/selected"
_MARK = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any", "annotations": {_SELECTED: "yes"}}}
_NAMES_NO_OBJECT = re.compile(r"no resource matches strategic merge patch|no matches for")
_DOCUMENT_START = re.compile(r"^(?:%.*\n)*---(?=\s|\Z)", re.MULTILINE)
_MOST_LISTED = 30


class MatchesNothing(UsageError):
    pass


def applied(loaded: LoadedProfile, launch: Launch, bodies: list[Object], *, must_match: bool = True) -> list[Object]:
    section = "previous" if launch is loaded.profile.previous else "launch"
    documents = [(n, one, text) for n, one in enumerate(launch.patches) for text in _split(loaded.text_of(one))]
    for index, patch, text in documents:
        name = f"{section}.patches[{index}] ({patch.path or 'inline'}, for {target_in_words(patch, text)})"
        batches = _without_namesakes(bodies)
        results = [_patched(batch, patch, text, name) for batch in batches]
        if must_match and all(result is None for result in results):
            raise MatchesNothing(f"{name} matches no object. {_choices(bodies, patch)}")
        kept = (batch if result is None else result for batch, result in zip(batches, results, strict=True))
        bodies = [body for batch in kept for body in batch]
    return bodies


def _split(text: str) -> list[str]:
    """kustomize applies no document of a patch if one of them matches nothing."""
    return list(filter(documents_in, _DOCUMENT_START.split(text)))


def _without_namesakes(bodies: list[Object]) -> list[list[Object]]:
    """kustomize refuses two objects of one name, which a chart's hooks may be."""
    seen: Counter[tuple[str, str]] = Counter()
    batches: defaultdict[int, list[Object]] = defaultdict(list)
    for body in bodies:
        identity = body["kind"], _full_name(body)
        batches[seen[identity]].append(body)
        seen[identity] += 1
    return list(batches.values())


def _patched(bodies: list[Object], patch: Patch, text: str, name: str) -> list[Object] | None:
    """None if the patch matches none of them."""
    entry = patch.model_dump(include={"target", "options"}, exclude_defaults=True)
    marking = [{"patch": json.dumps(_MARK), "target": entry["target"]}] if patch.target else []
    kustomization = {
        "resources": ["objects.yaml"],
        "patches": [*marking, entry | {"path": "patch.yaml"}],
        "sortOptions": {"order": "fifo"},
    }
    # kustomize needs a name. The API server ignores generateName beside one, so it is taken out again.
    named = (body | {"metadata": {"name": _name(body)} | body["metadata"]} for body in bodies)
    with scratch.folder() as folder:
        (folder / "objects.yaml").write_bytes(manifests.as_text(named))
        (folder / "patch.yaml").write_bytes(text.encode())
        (folder / "kustomization.yaml").write_text(json.dumps(kustomization))
        try:
            found = manifests.from_text(manifests.kustomized(folder), name)
        except UsageError as error:
            if _NAMES_NO_OBJECT.search(str(error)):
                return None
            raise UsageError(f"kustomize cannot apply {name}: {str(error).partition(f'{folder}: ')[2]}") from None
    marks = [_restore(body["metadata"]) for body in found]
    # A patch may also delete its target, or replace the annotations.
    has_matched = not patch.target or any(marks) or _outline(found) != _outline(bodies)
    return found if has_matched else None


def _restore(metadata: Object) -> bool:
    """Returns whether the object was marked."""
    if metadata.get("name") == metadata.get("generateName"):
        del metadata["name"]
    was_marked = (metadata.get("annotations") or {}).pop(_SELECTED, None) is not None
    if was_marked and not metadata["annotations"]:
        del metadata["annotations"]
    return was_marked


def _outline(bodies: list[Object]) -> list[set[str]]:
    return [set(body["metadata"].get("annotations") or ()) for body in bodies]


def _name(body: Object) -> str:
    return str(body["metadata"].get("name") or body["metadata"]["generateName"])


def _full_name(body: Object) -> str:
    return "/".join(filter(None, [body["metadata"].get("namespace"), _name(body)]))


def _choices(bodies: list[Object], patch: Patch) -> str:
    alike = [body for body in bodies if patch.target and body["kind"] == patch.target.kind]
    names = [f"{body['kind']} {_full_name(body)}" for body in alike or bodies]
    hint = "" if patch.target else "Without a target, its apiVersion, kind, namespace and name must all match. "
    return f"{hint}There are: {', '.join(names[:_MOST_LISTED])}{', ...' * (len(names) > _MOST_LISTED)}"
