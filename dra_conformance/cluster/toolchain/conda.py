"""Bundles of pinned conda-forge packages."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

from dra_conformance.cluster.toolchain import cache, pins
from dra_conformance.errors import HarnessError
from dra_conformance.paths import cache_dir


def cached_bundle(name: str) -> Path | None:
    return cache.lookup(_key(name))


def bundle(name: str) -> Path:
    """A prefix, with `bin` and `lib`, that holds the bundle's packages."""
    key = _key(name)
    return cache.ensure(key, lambda prefix: _install(_packages(name), pins.conda_platform(), prefix, cache_dir() / key))


def unpack(name: str, architecture: str, prefix: Path) -> None:
    """The bundle for Linux on that architecture, as it is: for an image, where nothing is moved afterwards."""
    _install(pins.conda_bundles(architecture)[name], pins.conda_platform(architecture), prefix, None)


def _packages(name: str) -> dict[str, str]:
    try:
        return pins.conda_bundles()[name]
    except KeyError:
        raise HarnessError(f"No build of {name} is pinned for {pins.conda_platform()}.") from None


def _key(name: str) -> str:
    return f"{name}-{hashlib.sha256(''.join(_packages(name).values()).encode()).hexdigest()[:8]}"


def _install(packages: dict[str, str], platform: str, prefix: Path, final_prefix: Path | None) -> None:
    # Imported here: a warm cache needs neither.
    from rattler import Channel, package_streaming

    from dra_conformance.cluster.toolchain.download import download

    channel = Channel(os.environ.get("DRA_CONFORMANCE_CONDA_CHANNEL") or "conda-forge").base_url.rstrip("/")
    for file_name, sha256 in packages.items():
        archive, unpacked = prefix / Path(file_name).name, prefix / ".unpacked"
        path = file_name if file_name.startswith("noarch/") else f"{platform}/{file_name}"
        download(f"{channel}/{path}", sha256, archive)
        package_streaming.extract(archive, unpacked)
        if final_prefix:
            _relocate(unpacked, final_prefix)
        shutil.rmtree(unpacked / "info")
        shutil.copytree(unpacked, prefix, symlinks=True, dirs_exist_ok=True, copy_function=os.rename)
        shutil.rmtree(unpacked)
        archive.unlink()


def _relocate(package: Path, prefix: Path) -> None:
    """Point library search paths at the prefix, as conda does: runc finds its libseccomp that way."""
    for entry in json.loads((package / "info/paths.json").read_text())["paths"]:
        if entry.get("file_mode") == "binary" and len(entry["prefix_placeholder"]) >= len(bytes(prefix)):
            file, placeholder = package / entry["_path"], entry["prefix_placeholder"].encode()
            content = file.read_bytes()
            for text in set(re.findall(re.escape(placeholder) + b"[^\0]*\0", content)):
                content = content.replace(text, text.replace(placeholder, bytes(prefix)).ljust(len(text), b"\0"))
            file.write_bytes(content)
