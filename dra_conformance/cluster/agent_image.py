"""The agent's image: Python, its few libraries, a shell, `node_agent` and `fake_driver`."""

import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import fake_driver
from dra_conformance.cluster import image_archive
from dra_conformance.cluster.toolchain import cache, debian, pins
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.paths import cache_dir, data_dir

# No registry can have this name, so an image that is named after it is never pulled from a stranger.
LOCAL_REGISTRY = "dra-conformance.test"
_REGISTRY = re.compile(r"[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?(:[0-9]+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*")
_LIBRARIES = ("grpcio", "msgspec", "protobuf", "typing_extensions")
_DEBIAN_PACKAGES = ["python3-minimal", "libpython3-stdlib", "libstdc++6", "busybox-static"]
_UNUSED = ("usr/share", "usr/lib/*/gconv", "usr/lib/systemd", "opt/libraries/bin", "var")
_ENVIRONMENT = ["PATH=/usr/sbin:/usr/bin", "PYTHONPATH=/opt/agent:/opt/libraries"]
# Raise it when the image changes in a way that its sources and libraries do not show.
_RECIPE = 1
_KEEP_SECONDS = 3600


def name(registry: str | None = None) -> str:
    """The tag follows the content, so that an agent never differs from the harness that calls it."""
    registry = (registry or LOCAL_REGISTRY).rstrip("/")
    if not _REGISTRY.fullmatch(registry):
        # Not quoted: a mistaken value may hold a password.
        raise UsageError("--image-registry takes HOST[:PORT][/path], with no scheme and no credentials.")
    return f"{registry}/agent:{_tag()}"


def obstacles() -> list[str]:
    """Why `archive` cannot succeed, without fetching anything."""
    if cache.lookup(_base_key()) or debian.mirror():
        return []
    return ["Building the agent's image from packages needs Debian's apt. Use `images build --engine docker`."]


def archive(registry: str | None = None) -> Path:
    """The image in the format of `docker save`, built from packages with no engine and no registry."""
    if problems := obstacles():
        raise HarnessError(problems[0])
    image, base = name(registry), cache.ensure(_base_key(), _build_base)
    entry = cache.ensure(f"agent-image-{_digest(image)}", lambda folder: _assemble(image, base, folder / "image.tar"))
    with suppress(OSError):
        entry.touch()
        # Each change to fake_driver makes another archive.
        for other in cache_dir().glob("agent-image-*"):
            if time.time() - other.stat().st_mtime > _KEEP_SECONDS:
                shutil.rmtree(other)
    return entry / "image.tar"


def build_with_engine(engine: list[str], registry: str | None = None, platform_name: str | None = None) -> str:
    """Build clusters/agent/Dockerfile into the engine's own store, which takes a network. Returns the name."""
    image = name(registry)
    with tempfile.TemporaryDirectory(prefix="dra-conformance-agent-") as folder:
        shutil.copy(data_dir("clusters") / "agent/Dockerfile", folder)
        for path, content in _sources().items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(content)
        options = [f"--tag={image}", f"--build-arg=PACKAGES={' '.join(_requirements())}"]
        _run(*engine, "build", *options, *([f"--platform={platform_name}"] if platform_name else []), folder)
    return image


def _sources() -> dict[str, bytes]:
    root = Path(fake_driver.__file__).parents[1]
    files = (file for package in ("fake_driver", "node_agent") for file in sorted((root / package).rglob("*.py")))
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}


def _requirements() -> list[str]:
    return [f"{library}=={metadata.version(library)}" for library in _LIBRARIES]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _tag() -> str:
    return _digest(_RECIPE, _requirements(), _sources())


def _base_key() -> str:
    return f"agent-base-{_digest(_RECIPE, _requirements(), _DEBIAN_PACKAGES, pins.debian_suite(), platform.machine())}"


def _build_base(folder: Path) -> None:
    print("Building the base of the agent's image from packages", file=sys.stderr)
    root = folder / "root"
    debian.unpack_with_dependencies(_DEBIAN_PACKAGES, root)
    python = (root / "usr/bin/python3").resolve()
    wheels = [f"--platform=manylinux{glibc}_{platform.machine()}" for glibc in ("2014", "_2_28")]
    wheels += [f"--python-version={python.name.removeprefix('python')}", "--only-binary=:all:", "--no-deps"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", f"--target={root / 'opt/libraries'}"]
    _run(*pip, *wheels, *_requirements())
    for pattern in _UNUSED:
        for unused in root.glob(pattern):
            shutil.rmtree(unused)
    _link_commands(root)
    _compile(root, python)
    with tarfile.open(folder / "layer.tar", "w") as layer:
        for entry in sorted(root.iterdir()):
            layer.add(entry, entry.name, filter=_owned_by_root)
    shutil.rmtree(root)


def _link_commands(root: Path) -> None:
    for merged in ("bin", "sbin", "lib", "lib64"):
        if (root / "usr" / merged).exists():
            (root / merged).symlink_to(f"usr/{merged}")
    for folder in ("run", "tmp", "var"):
        (root / folder).mkdir(exist_ok=True)
    (root / "var/run").symlink_to("../run")
    (root / "usr/bin/python").symlink_to("python3")
    for applet in _run(str(root / "usr/bin/busybox"), "--list").split():
        with suppress(FileExistsError):
            (root / "usr/bin" / applet).symlink_to("busybox")


def _compile(root: Path, python: Path) -> None:
    """Bytecode saves each new agent seconds. The image's Python makes it, through the image's own loader."""
    loader = next(root.glob("usr/lib/*/ld-linux*"))
    run = [str(loader), "--library-path", str(loader.parent), str(python), "-I", "-S", "-B", "-m", "compileall"]
    options = ["-q", "-f", "--invalidation-mode=unchecked-hash", "-s", str(root), "-p", "/", "-e", str(root)]
    _run(*run, *options, str(root / "usr/lib" / python.name), str(root / "opt/libraries"))


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    # The builder's umask must not show: workloads may run as any user.
    mode = 0o1777 if entry.name == "tmp" else 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
    entry.uid, entry.gid, entry.uname, entry.gname, entry.mtime, entry.mode = 0, 0, "", "", 0, mode
    return entry


def _assemble(image: str, base: Path, target: Path) -> None:
    top = image_archive.layer({f"opt/agent/{path}": content for path, content in _sources().items()})
    command = ["python", "-m", "fake_driver", "--help"]
    image_archive.write(target, image, [(base / "layer.tar").read_bytes(), top], env=_ENVIRONMENT, command=command)


def _run(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    except OSError as error:
        raise HarnessError(f"Cannot build the agent's image: {command[0]}: {error.strerror}") from None
    if done.returncode:
        raise HarnessError(f"Cannot build the agent's image: {(done.stderr or done.stdout).strip()[-2000:]}")
    return done.stdout
