"""The files that the profile's `demos` names, and the objects in each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from dra_conformance import redaction
from dra_conformance.driver.demos import forms
from dra_conformance.driver.launch import manifests
from dra_conformance.errors import UsageError
from dra_conformance.kube import go_yaml, manifest
from dra_conformance.kube.kinds import Object

_LARGEST_BYTES = 2_000_000
_USUAL_NAMES = re.compile(r"(demo|example|sample|quickstart)s?", re.IGNORECASE)
_OF_OTHERS = ("vendor", "node_modules", "third_party", "site-packages")
# `init` may be run anywhere, also in a home folder.
_DEEPEST_FOLDER, _MOST_FOLDERS = 4, 10_000
_MENTIONS_CLAIMS = re.compile(rb"kind\W+ResourceClaim|\bresourceClaims\W|deviceclass\.resource\.kubernetes\.io/")
_REMOTE_BASE = re.compile(rb"""^\s*-\s*["']?(\w+://|git@|github\.com/)""", re.MULTILINE)


@dataclass
class Source:
    """A file, or a kustomize folder."""

    name: str
    path: Path
    objects: list[Object] = field(default_factory=list)
    # What cannot be read of it, and may be part of a demo.
    problems: list[str] = field(default_factory=list)


def sources_in(entry: Path, profile_folder: Path) -> Iterator[Source]:
    """Each is named by its path from the profile, or else from the entry, which is the same on every machine."""
    entry = Path(os.path.abspath(entry.parent if entry.name in manifests.KUSTOMIZATIONS else entry))
    base = profile_folder if profile_folder in (entry, *entry.parents) else entry.parent
    for path in _paths_in(entry):
        source = Source(path.relative_to(base).as_posix(), path)
        _read(source)
        yield source


def folders_with_demos(root: Path, words: list[str]) -> list[Path]:
    """Those with a usual name in which a manifest uses claims, and has one of the words if any are given."""

    def is_demo(file: Path) -> bool:
        try:
            content = _content(file)
        except (OSError, UsageError):
            return False
        is_own = not words or any(word.encode() in content for word in words)
        return is_own and b"{{" not in content and bool(_MENTIONS_CLAIMS.search(content))

    found = []
    for parent, names, _ in islice(os.walk(root), _MOST_FOLDERS):
        folder = Path(parent)
        names[:] = sorted(filter(_is_worth_a_look, names))
        if _USUAL_NAMES.fullmatch(folder.absolute().name) and any(map(is_demo, _manifests_under(folder))):
            found.append(folder)
            names.clear()
        elif len(folder.relative_to(root).parts) >= _DEEPEST_FOLDER:
            names.clear()
    return found


def _is_worth_a_look(name: str) -> bool:
    return not name.startswith(".") and name not in _OF_OTHERS


def _manifests_under(folder: Path) -> Iterator[Path]:
    for parent, names, files in os.walk(folder):
        names[:] = [] if "Chart.yaml" in files else sorted(filter(_is_worth_a_look, names))
        paths = (Path(parent, name) for name in sorted(files) if not name.startswith("."))
        yield from (path for path in paths if path.suffix in manifests.SUFFIXES or path.name == "Kustomization")


def _paths_in(entry: Path) -> list[Path]:
    """The files under a kustomization are its own to choose from, and may be mere patches."""
    if not entry.is_dir():
        return [entry]
    files = list(_manifests_under(entry))
    built = {file.parent for file in files if file.name in manifests.KUSTOMIZATIONS}
    return sorted([*built, *(file for file in files if built.isdisjoint(file.parents))])


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise UsageError("it is not a file")
    if path.stat().st_size > _LARGEST_BYTES:
        raise UsageError(f"it has more than {_LARGEST_BYTES:,} bytes")
    return path.read_bytes()


def _built(folder: Path) -> bytes:
    own = (folder / name for name in manifests.KUSTOMIZATIONS if (folder / name).exists())
    if any(_REMOTE_BASE.search(_content(file)) for file in own):
        raise UsageError("its kustomization has a remote resource")
    return manifests.kustomized(folder)


def _read(source: Source) -> None:
    content = b""
    try:
        content = _built(source.path) if source.path.is_dir() else _content(source.path)
        documents = [one.content for one in go_yaml.documents(content, strict=False)]
    except (OSError, UsageError) as error:
        said = error.strerror if isinstance(error, OSError) else str(error).replace(str(source.path), source.name)
        source.problems.append(str(said))
        return
    except go_yaml.Mistake as mistake:
        if b"{{" not in content:
            source.problems.append(f"line {mistake.line}: {mistake}")
        elif _MENTIONS_CLAIMS.search(content):
            source.problems.append("it is a template, and no manifest")
        return
    for written in _objects_among(documents):
        redaction.register(written)
        try:
            source.objects.append(forms.normalized(written))
        except forms.Malformed as error:
            if written["kind"] in forms.DRA_KINDS or forms.asks_for_devices(written):
                source.problems.append(
                    f"{written['kind']} {forms.name_of(written)}".strip() + f" is not valid: {error}"
                )


def _objects_among(documents: list[object]) -> Iterator[Object]:
    found = manifest.without_lists(documents)
    return (one for one in found if isinstance(one, dict) and isinstance(one.get("kind"), str))
