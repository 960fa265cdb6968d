"""The lower layer of the agent's image: glibc, Python, its few libraries and a shell. Any system can build it."""

import hashlib
import importlib.util
import shutil
import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

from dra_conformance.cluster import workload_image
from dra_conformance.cluster.toolchain import cache, conda, node_parts, pins, programs
from dra_conformance.errors import HarnessError

ENVIRONMENT = ["PATH=/usr/sbin:/usr/bin", "PYTHONPATH=/opt/agent:/opt/libraries"]
# Raise it when the image changes in a way that its sources and libraries do not show.
RECIPE = 4
_BUNDLE = "agent"
_LIBRARIES = ("grpcio", "msgspec", "protobuf", "typing_extensions")
_GLIBC = ("ld", "libc", "libdl", "libm", "libnss_dns", "libnss_files", "libpthread", "libresolv", "librt", "libutil")
_UNUSED = ("config-*", "ensurepip", "idlelib", "pydoc_data", "test", "tkinter", "turtledemo")
_LINKS = {
    "bin": "usr/bin",
    "sbin": "usr/bin",
    "lib": "usr/lib",
    "lib64": "usr/lib",
    "usr/lib64": "lib",
    "var/run": "../run",
}


def requirements() -> list[str]:
    """The versions that the harness itself runs with."""
    return [f"{library}=={metadata.version(library)}" for library in _LIBRARIES]


def obstacles(architecture: str) -> list[str]:
    """Why `layer` cannot succeed, without fetching anything."""
    if _BUNDLE not in pins.conda_bundles(architecture):
        return [f"No Python is pinned for {architecture}."]
    if cache.lookup(_key(architecture)):
        return []
    if importlib.util.find_spec("pip") is None:
        return ["It takes pip, which this Python environment lacks."]
    return node_parts.obstacles(architecture)


def layer(architecture: str) -> Path:
    return cache.ensure(_key(architecture), lambda folder: _build(folder, architecture)) / "layer.tar"


def run(*command: str, given: bytes = b"") -> None:
    """One step of building the image."""
    try:
        done = subprocess.run(command, input=given, capture_output=True)
    except OSError as error:
        raise HarnessError(f"Cannot build the agent's image: {command[0]}: {error.strerror}") from None
    if done.returncode:
        complaint = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise HarnessError(f"Cannot build the agent's image: {complaint[-2000:]}")


def _key(architecture: str) -> str:
    parts = (RECIPE, requirements(), pins.conda_bundles(architecture)[_BUNDLE])
    return f"agent-base-{hashlib.sha256(repr(parts).encode()).hexdigest()[:12]}-{architecture}"


def _build(folder: Path, architecture: str) -> None:
    print(f"Building the base of the agent's image for {architecture}", file=sys.stderr)
    busybox, packages, root = node_parts.busybox(architecture), folder / "packages", folder / "root"
    packages.mkdir()
    for name in ("usr/bin", "usr/lib", "etc", "run", "tmp", "var"):
        (root / name).mkdir(parents=True)
    for link, target in _LINKS.items():
        (root / link).symlink_to(target)
    conda.unpack(_BUNDLE, architecture, packages)
    python = _add_python(packages, root)
    _add_libraries(root, python, architecture)
    shutil.copy(busybox, root / "usr/bin/busybox")
    for applet in workload_image.applets(busybox.read_bytes()):
        (root / "usr/bin" / applet).symlink_to("busybox")
    if programs.is_this_machine(architecture):
        _compile(root, python)
    with tarfile.open(folder / "layer.tar", "w") as archive:
        for entry in sorted(root.iterdir()):
            archive.add(entry, entry.name, filter=_owned_by_root)
    for scratch in (packages, root):
        shutil.rmtree(scratch)


def _add_python(packages: Path, root: Path) -> str:
    """Returns its name, such as python3.13."""
    python = (packages / "bin/python").resolve().name
    for unused in (found for pattern in _UNUSED for found in (packages / "lib" / python).glob(pattern)):
        shutil.rmtree(unused)
    glibc = next(packages.glob("*/sysroot/lib64"))
    shared = [found for name in _GLIBC for found in glibc.glob(f"{name}[.-]*") if ".so" in found.name]
    for library in (*shared, *(packages / "lib").glob("*.so*"), packages / "lib" / python):
        library.rename(root / "usr/lib" / library.name)
    (packages / "bin" / python).rename(root / "usr/bin" / python)
    for name in ("python", "python3"):
        (root / "usr/bin" / name).symlink_to(python)
    return python


def _add_libraries(root: Path, python: str, architecture: str) -> None:
    wheels = [f"--platform=manylinux{glibc}_{pins.machine(architecture)}" for glibc in ("2014", "_2_28")]
    wheels += [f"--python-version={python.removeprefix('python')}", "--only-binary=:all:", "--no-deps"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", f"--target={root / 'opt/libraries'}"]
    run(*pip, *wheels, *requirements())


def _compile(root: Path, python: str) -> None:
    """Bytecode saves each new agent seconds. The image's Python makes it, through the image's own loader."""
    libraries = root / "usr/lib"
    loader = [str(next(libraries.glob("ld-linux*"))), "--library-path", str(libraries)]
    options = ["-q", "-f", "--invalidation-mode=unchecked-hash", "-s", str(root), "-p", "/", "-e", str(root)]
    compiler = [str(root / "usr/bin" / python), "-I", "-S", "-B", "-m", "compileall", *options]
    run(*loader, *compiler, str(libraries / python), str(root / "opt/libraries"))


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    # The builder's umask must not show: workloads may run as any user.
    mode = 0o1777 if entry.name == "tmp" else 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
    entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime, entry.mode = 0, 0, "", "", 0, mode
    return entry
