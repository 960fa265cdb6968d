"""The agent's image: Python, its few libraries, a shell, and the packages that run on a node."""

import hashlib
import re
import shutil
import tarfile
import time
from contextlib import suppress
from pathlib import Path

import fake_driver
from dra_conformance.cluster import agent_base, image_archive
from dra_conformance.cluster.toolchain import cache, pins
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.paths import cache_dir, data_dir

# No registry can have this name, so an image that is named after it is never pulled from a stranger.
LOCAL_REGISTRY = "dra-conformance.test"
_REGISTRY = re.compile(r"[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?(:[0-9]+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*")
_PLATFORM = re.compile(r"linux/([a-z0-9]+)(/v[0-9]+)?")
_KEEP_SECONDS = 3600
_PACKAGES = ("fake_driver", "node_agent", "node_common")


def name(registry: str | None = None, architecture: str | None = None) -> str:
    """The tag follows the content, so that an agent never differs from the harness that calls it.

    Here and below, `architecture` is the nodes', and by default this machine's.
    """
    registry = (registry or LOCAL_REGISTRY).rstrip("/")
    if not _REGISTRY.fullmatch(registry):
        # Not quoted: a mistaken value may hold a password.
        raise UsageError("--image-registry takes HOST[:PORT][/path], with no scheme and no credentials.")
    content = _digest(agent_base.RECIPE, agent_base.requirements(), _sources())
    return f"{registry}/agent:{content}-{architecture or pins.go_architecture()}"


def architecture_of(platform: str) -> str:
    if not (found := _PLATFORM.fullmatch(platform)):
        raise UsageError(f"--platform takes the nodes' platform, such as linux/amd64 or linux/arm64; got {platform!r}.")
    return pins.go_architecture(found[1])


def obstacles(architecture: str | None = None) -> list[str]:
    """Why `archive` cannot succeed, without fetching anything."""
    problems = agent_base.obstacles(architecture or pins.go_architecture())
    advice = "`images build --engine docker` builds it from its Dockerfile."
    return [f"The agent's image cannot be built from packages. {problem} {advice}" for problem in problems]


def archive(registry: str | None = None, architecture: str | None = None) -> Path:
    """The image in the format of `docker save`, built from packages with no engine and no registry."""
    architecture = architecture or pins.go_architecture()
    if problems := obstacles(architecture):
        raise HarnessError(problems[0])
    image, base = name(registry, architecture), agent_base.layer(architecture)

    def assemble(folder: Path) -> None:
        top = image_archive.layer({f"opt/agent/{path}": content for path, content in _sources().items()})
        image_archive.write(
            folder / "image.tar",
            image,
            [base.read_bytes(), top],
            env=agent_base.ENVIRONMENT,
            command=["python", "-m", "fake_driver", "--help"],
            architecture=architecture,
        )

    entry = cache.ensure(f"agent-image-{_digest(image)}", assemble)
    with suppress(OSError):
        entry.touch()
        # Each change to fake_driver makes another archive.
        for other in cache_dir().glob("agent-image-*"):
            if time.time() - other.stat().st_mtime > _KEEP_SECONDS:
                shutil.rmtree(other)
    return entry / "image.tar"


def is_archive(file: Path) -> bool:
    """Whether `archive` made it."""
    with suppress(OSError, KeyError, tarfile.TarError), tarfile.open(file) as saved:
        config = saved.extractfile("config.json")
        return config is not None and b'"fake_driver"' in config.read(1 << 16)
    return False


def build_with_engine(engine: list[str], registry: str | None = None, architecture: str | None = None) -> str:
    """Build clusters/agent/Dockerfile into the engine's own store, which takes a network. Returns the name."""
    image = name(registry, architecture)
    context = image_archive.layer(_sources() | {"Dockerfile": (data_dir("clusters") / "agent/Dockerfile").read_bytes()})
    options = [f"--tag={image}", f"--build-arg=PACKAGES={' '.join(agent_base.requirements())}"]
    options.append(f"--platform=linux/{architecture or pins.go_architecture()}")
    # On standard input: a confined engine, such as snap's, cannot read every folder.
    agent_base.run(*engine, "build", *options, "-", given=context)
    return image


def _sources() -> dict[str, bytes]:
    root = Path(fake_driver.__file__).parents[1]
    files = (file for package in _PACKAGES for file in sorted((root / package).rglob("*.py")))
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
