"""The node's files. An agent in a pod reaches them through NODE_ROOT; one on the node itself has them directly."""

import base64
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from fake_driver.home import KUBELET_ROOT
from fake_driver.node_root import NODE_ROOT, on_node

_CDI_FOLDERS = ("/etc/cdi", "/run/cdi")
_LARGEST_READ = 4 << 20
_SAVED = ".dra-conformance-saved"
_GARBAGE = b'{"damaged by dra-conformance": [\x00\xff'


def cdi_specs() -> dict[str, str]:
    """The text of every spec that the runtime would read, by path."""
    specs = {}
    for folder in _CDI_FOLDERS:
        for file in sorted(on_node(folder).glob("*")):
            if file.suffix in (".json", ".yaml"):
                with suppress(OSError):
                    specs[f"{folder}/{file.name}"] = _read(file)
    return specs


def remove_cdi_specs(paths: list[str]) -> None:
    for path in paths:
        if str(Path(path).parent) not in _CDI_FOLDERS:
            raise ValueError(f"{path} is not a CDI spec")
        on_node(path).unlink(missing_ok=True)


def kubelet_checkpoint() -> str:
    with suppress(FileNotFoundError):
        return _read(on_node(KUBELET_ROOT / "dra_manager_state"))
    return ""


def boot_mark() -> str:
    """Changes with each boot. A node that is a container keeps the machine's boot ID, but its first process is new."""
    started = Path("/proc/1/stat").read_text().rpartition(")")[2].split()[19]
    return started + Path("/proc/sys/kernel/random/boot_id").read_text()


def nri_connections() -> int:
    """How many plugins are connected to the runtime's NRI socket."""
    sockets = (line.split() for line in Path("/proc/net/unix").read_text(errors="replace").splitlines())
    return sum(fields[5] == "03" and fields[-1].endswith("/nri/nri.sock") for fields in sockets)


def damage(driver: str, paths: list[str]) -> list[str]:
    """Replace the driver's state files with garbage, and keep the originals beside them. Returns their paths."""
    damaged = []
    for file in _files_under(driver, paths):
        if file.stat().st_size and file.suffix not in (_SAVED, ".lock", ".log") and not os.access(file, os.X_OK):
            # A new file rather than new content: overwriting a mapped database would kill any program.
            file.rename(file.with_name(file.name + _SAVED))
            file.write_bytes(_GARBAGE)
            damaged.append(f"/{file.relative_to(NODE_ROOT)}")
    return damaged


def repair(driver: str, paths: list[str]) -> None:
    saved = {file for path in paths for file in on_node(path).parent.glob(on_node(path).name + _SAVED)}
    for file in saved | {file for file in _files_under(driver, paths) if file.suffix == _SAVED}:
        file.replace(file.with_suffix(""))


def digest(path: str) -> str | None:
    try:
        with on_node(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def upload(path: str, chunk: str, first: bool, mode: int) -> None:
    file = on_node(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    if first:
        file.unlink(missing_ok=True)
    with file.open("ab") as content:
        content.write(base64.b64decode(chunk))
    file.chmod(mode)


def _files_under(driver: str, paths: list[str]) -> list[Path]:
    roots = [on_node(path) for path in paths or [str(KUBELET_ROOT / "plugins" / driver)]]
    found = (file for root in roots for file in [root, *root.rglob("*")])
    return sorted(file for file in found if file.is_file() and not file.is_symlink())


def _read(file: Path) -> str:
    with file.open("rb") as content:
        return content.read(_LARGEST_READ).decode(errors="replace")
