"""The node's files. An agent in a pod reaches them through NODE_ROOT; one on the node itself has them directly."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from node_agent.protocol import Upload
from node_common.home import KUBELET_ROOT
from node_common.node_root import on_node

CDI_FOLDERS = ("/etc/cdi", "/run/cdi")
_LARGEST_READ = 4 << 20


def cdi_specs() -> dict[str, str]:
    """The text of every spec that the runtime would read, by path."""
    specs = {}
    for folder in CDI_FOLDERS:
        for file in sorted(on_node(folder).glob("*")):
            if file.suffix in (".json", ".yaml"):
                with suppress(OSError):
                    specs[f"{folder}/{file.name}"] = _read(file)
    return specs


def kubelet_checkpoint() -> str:
    with suppress(FileNotFoundError):
        return _read(on_node(KUBELET_ROOT / "dra_manager_state"))
    return ""


def regular_files(paths: list[str]) -> dict[str, os.stat_result]:
    """Those at or under the paths, by the node's name for them."""
    found = {}
    for path in sorted({path for root in paths for path in _walk(root)}):
        # The driver is at work meanwhile.
        with suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_ISREG((status := on_node(path).lstat()).st_mode):
                found[path] = status
    return found


def files_containing(paths: list[str], text: str) -> list[str]:
    return [path for path in regular_files(paths) if _contains(on_node(path), text.encode())]


def is_log(path: str) -> bool:
    return bool(re.search(r"\.log(\.|$)", path))


class SavedFiles:
    def __init__(self) -> None:
        self._paths: list[str] = []
        self._contents: dict[str, bytes] = {}

    def save(self, paths: list[str]) -> None:
        self._paths, self._contents = paths, {}
        for path in regular_files(paths):
            with suppress(FileNotFoundError):
                self._contents[path] = on_node(path).read_bytes()

    def restore(self) -> None:
        for path in regular_files(self._paths).keys() - self._contents.keys():
            on_node(path).unlink(missing_ok=True)
        for path, content in self._contents.items():
            # A program that is running cannot be written, and has not changed.
            if digest(path) != hashlib.sha256(content).hexdigest():
                on_node(path).parent.mkdir(parents=True, exist_ok=True)
                on_node(path).write_bytes(content)


def digest(path: str) -> str | None:
    try:
        with on_node(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def upload(request: Upload) -> None:
    file = on_node(request.path)
    file.parent.mkdir(parents=True, exist_ok=True)
    if request.first:
        file.unlink(missing_ok=True)
    with file.open("ab") as content:
        content.write(request.chunk)
    file.chmod(request.mode)


def _walk(root: str) -> Iterator[str]:
    yield str(Path(root))
    for folder, _, names in os.walk(on_node(root)):
        yield from (str(root / Path(folder, name).relative_to(on_node(root))) for name in names)


def _contains(file: Path, wanted: bytes) -> bool:
    window = b""
    with suppress(OSError), file.open("rb") as content:
        while chunk := content.read(_LARGEST_READ):
            window = window[-len(wanted) :] + chunk
            if wanted in window:
                return True
    return False


def _read(file: Path) -> str:
    with file.open("rb") as content:
        return content.read(_LARGEST_READ).decode(errors="replace")
