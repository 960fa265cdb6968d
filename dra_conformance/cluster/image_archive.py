"""Writes a container image in the format of `docker save`, with no engine."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from dra_conformance.cluster.toolchain import pins


def layer(
    files: Mapping[str, bytes],
    *,
    mode: int = 0o644,
    folders: Mapping[str, int] | None = None,
    links: Mapping[str, str] | None = None,
) -> bytes:
    """`folders` gives the mode of each, and `links` the target. All belongs to root and has no date."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:
        for path, folder_mode in (folders or {}).items():
            entry = tarfile.TarInfo(path)
            entry.type, entry.mode = tarfile.DIRTYPE, folder_mode
            tar.addfile(entry)
        _add_files(tar, files, mode)
        for path, target in (links or {}).items():
            entry = tarfile.TarInfo(path)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
    return content.getvalue()


def write(
    target: Path,
    name: str,
    layers: Sequence[bytes],
    *,
    env: Sequence[str],
    command: Sequence[str],
    architecture: str | None = None,
    settings: Mapping[str, object] | None = None,
) -> None:
    """The lowest layer comes first. `architecture` is as Go names it, and by default this machine's."""
    config = {
        "architecture": architecture or pins.go_architecture(),
        "os": "linux",
        "config": {"Env": env, "Cmd": command, **(settings or {})},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(one).hexdigest()}" for one in layers]},
    }
    files = {f"layer-{number}.tar": content for number, content in enumerate(layers)}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": list(files)}]
    files |= {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    with tarfile.open(target, "w") as saved:
        _add_files(saved, files, 0o644)


def _add_files(tar: tarfile.TarFile, files: Mapping[str, bytes], mode: int) -> None:
    for path, content in files.items():
        entry = tarfile.TarInfo(path)
        entry.size, entry.mode = len(content), mode
        tar.addfile(entry, io.BytesIO(content))
