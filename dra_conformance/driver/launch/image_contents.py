"""Reads an image with no engine: an archive of `docker save`, an OCI layout, or a root file system."""

import gzip
import io
import json
import os
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dra_conformance.errors import UsageError
from dra_conformance.kube.kinds import Object

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_MOST_LINKS = 40
_NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")

# The content of a file in the archive or folder, or None if it has none of that name.
_Read = Callable[[str], bytes | None]


class Described(NamedTuple):
    """One image of an archive."""

    names: list[str]
    config: Object
    layer_files: list[str]


@dataclass
class ImageContents:
    # Uncompressed, the lowest first.
    layers: list[bytes]
    # Such as Env, User and Entrypoint.
    settings: Object = field(default_factory=dict)

    @cached_property
    def entries(self) -> dict[str, tuple[tarfile.TarInfo, bytes]]:
        """By path, each with its layer."""
        found: dict[str, tuple[tarfile.TarInfo, bytes]] = {}
        for layer in filter(None, self.layers):
            with tarfile.open(fileobj=io.BytesIO(layer)) as tar:
                own = {PurePosixPath("/", entry.name): entry for entry in tar}
            deleted = {str(at.parent / at.name.removeprefix(_WHITEOUT)) for at in own if at.name.startswith(_WHITEOUT)}
            emptied = (*(f"{at}/" for at in deleted), *(f"{at.parent}/" for at in own if at.name == _OPAQUE))
            found = {at: one for at, one in found.items() if at not in deleted and not at.startswith(emptied)}
            found |= {str(at): (entry, layer) for at, entry in own.items() if not at.name.startswith(_WHITEOUT)}
        return found

    @property
    def environment(self) -> dict[str, str]:
        return {"PATH": DEFAULT_PATH} | dict(one.partition("=")[::2] for one in self.settings.get("Env") or [])

    def resolved(self, path: str) -> str:
        """With the image's links followed."""
        for _ in range(_MOST_LINKS):
            whole = PurePosixPath(path)
            parts = (str(one) for one in (*reversed(whole.parents), whole))
            link = next((one for one in parts if one in self.entries and self.entries[one][0].issym()), None)
            if link is None:
                break
            target = self.entries[link][0].linkname
            path = os.path.normpath(PurePosixPath(link).parent / target / whole.relative_to(link))
        return path

    def place_for(self, path: str) -> str:
        """Where a higher layer must put that file. Under a link such as /bin, it would hide all that is behind it."""
        return os.path.join(self.resolved(os.path.dirname(path)), os.path.basename(path))

    def find(self, word: str) -> str | None:
        """A file by its absolute path, or on PATH."""
        paths = [word] if "/" in word else [f"{folder}/{word}" for folder in self.environment["PATH"].split(":")]
        return next((path for path in paths if self.resolved(path) in self.entries), None)

    def programs_named(self, name: str) -> list[str]:
        named = (path for path in self.entries if path.endswith(f"/{name}"))
        found = ((path, self.entries.get(self.resolved(path))) for path in named)
        return [path for path, one in found if one and not one[0].isdir() and one[0].mode & 0o111]

    def content_of(self, word: str) -> bytes | None:
        if (path := self.find(word)) is None:
            return None
        entry, layer = self.entries[self.resolved(path)]
        return layer[entry.offset_data : entry.offset_data + entry.size]


def read(source: Path, architecture: str) -> ImageContents:
    with _opened(source) as file:
        if (images := _described(file)) is None:
            contents = ImageContents([_as_layer(source)])
            if not {"bin", "usr", "etc", "lib"} & {path.split("/")[1] for path in contents.entries}:
                raise UsageError(f"{source} is neither an image nor a root file system.")
            return contents
        fitting = [one for one in images if one.config.get("architecture") == architecture]
        if len(fitting) != 1:
            found = ", ".join(f"{' '.join(one.names)} for {one.config.get('architecture')}".strip() for one in images)
            raise UsageError(f"{source} must hold one image for {architecture}, and holds {found or 'none'}.")
        layers = [_uncompressed(_required(file, name)) for name in fitting[0].layer_files]
        contents = ImageContents(layers, fitting[0].config.get("config") or {})
        if not contents.entries:
            raise UsageError(f"The image in {source} has no files.")
        return contents


def describe(source: Path) -> list[Described]:
    with _opened(source) as file:
        return _described(file) or []


@contextmanager
def _opened(source: Path) -> Iterator[_Read]:
    try:
        if source.is_dir():
            yield lambda name: (source / name).read_bytes() if (source / name).is_file() else None
            return
        with tarfile.open(source) as tar:
            members = {os.path.normpath(entry.name): entry for entry in tar}

            def in_archive(name: str) -> bytes | None:
                opened = tar.extractfile(members[name]) if name in members else None
                return opened.read() if opened else None

            yield in_archive
    except (OSError, EOFError, zlib.error, tarfile.TarError, ValueError, KeyError, TypeError) as error:
        why = str(error).partition("\n")[0].rstrip(":.")
        raise UsageError(f"Cannot read the image {source}: {why}. It may be compressed with gzip, not zstd.") from None


def _described(file: _Read) -> list[Described] | None:
    """None if it is no image."""
    if listing := file("manifest.json"):
        return [
            Described(one.get("RepoTags") or [], json.loads(_required(file, one["Config"])), one["Layers"])
            for one in json.loads(listing)
        ]
    return list(_in_index(file, json.loads(index), [])) if (index := file("index.json")) else None


def _in_index(file: _Read, document: Object, names: list[str]) -> Iterator[Described]:
    if "config" in document:
        config = json.loads(_required(file, _blob(document["config"])))
        yield Described(names, config, list(map(_blob, document["layers"])))
    for entry in document.get("manifests") or []:
        # An archive may hold only one of the platforms that its index lists.
        if content := file(_blob(entry)):
            notes = entry.get("annotations") or {}
            own = [notes[key] for key in _NAME_ANNOTATIONS if key in notes]
            yield from _in_index(file, json.loads(content), own or names)


def _blob(descriptor: Object) -> str:
    return f"blobs/{descriptor['digest'].replace(':', '/')}"


def _required(file: _Read, name: str) -> bytes:
    if (content := file(os.path.normpath(name))) is None:
        raise ValueError(f"it lacks {name}")
    return content


def _uncompressed(layer: bytes) -> bytes:
    return gzip.decompress(layer) if layer.startswith(b"\x1f\x8b") else layer


def _as_layer(root: Path) -> bytes:
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as layer:
        if root.is_dir():
            layer.add(root, ".")
        else:
            with tarfile.open(root) as packed:
                for entry in packed:
                    layer.addfile(entry, packed.extractfile(entry) if entry.isfile() else None)
    return content.getvalue()
