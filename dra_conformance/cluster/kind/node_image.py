"""Which node image a run uses, what Kubernetes it holds, and a contributor's binaries laid over it."""

import hashlib
import re
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster import refused_flags, versions
from dra_conformance.cluster.kind import packages, recipe
from dra_conformance.cluster.kind.engine import Engine, EngineError, find
from dra_conformance.cluster.toolchain import cache, debian, kubernetes, releases
from dra_conformance.errors import HarnessError, Unavailable, UsageError
from dra_conformance.options.values import as_arguments
from dra_conformance.waiting.deadlines import Deadline

_REFERENCE = re.compile(r"[A-Za-z0-9][\w.:/-]*(@sha256:[0-9a-f]{64})?", re.ASCII)
_REFUSED_GATE = re.compile(r"unrecognized feature gate: \w+|cannot set feature gate [^\n\"]+")


@dataclass(frozen=True)
class NodeImage:
    name: str
    # The same without a contributor's binaries.
    base: str
    # That of the API server, which decides the gates and API groups.
    version: str
    from_recipe: bool
    # The components whose binaries are not those of `base`.
    replaced: tuple[str, ...] = ()


def path_in_node(component: str) -> str:
    """Where a contributor's binary goes. Those of the control plane are mounted from there into their pods."""
    return f"/usr/bin/{component}"


def read_choice(asked: str | None, image: str | None) -> kubernetes.Choice:
    if image and not _REFERENCE.fullmatch(image):
        raise UsageError("--node-image takes an image's name, such as kindest/node:v1.34.3.")
    if image and asked and kubernetes.is_version(asked):
        raise UsageError("--node-image decides the version, so --kubernetes can only add a folder of binaries to it.")
    return kubernetes.choose(asked, runs_here=False)


def published(release: Version) -> str | None:
    """kind publishes few patch releases, so the newest of the minor version stands in for the others."""
    images = packages.published_images()
    alike = [known for known in images if known.release[:2] == release.release[:2]]
    return images.get(release) or images.get(max(alike, default=release))


def at_hand(engine: Engine, release: Version, wanted: str | None, *, or_built: bool) -> str | None:
    """The image that a run would use without a pull, if there is one."""
    if wanted and engine.inspect_image(wanted):
        return wanted
    if or_built and (recipe.is_fetched(release) or engine.inspect_image(recipe.name(release))):
        return recipe.name(release)
    return None


def obtain(engine: Engine, choice: kubernetes.Choice, wanted: str | None, *, or_built: bool) -> NodeImage:
    image = at_hand(engine, choice.release, wanted, or_built=or_built)
    if image is None:
        if wanted is None:
            raise Unavailable(
                f"No published node image is pinned for {choice.release}. Name one with --node-image, "
                f"or make one with `dra-conformance images build --kubernetes {choice.release}`."
            )
        image = _pull(engine, wanted)
    elif image == recipe.name(choice.release):
        recipe.build(engine, choice.release)
    try:
        version = str(versions.release_of(engine.run_in_image(image, "cat", "/kind/version")))
    except HarnessError as error:
        raise HarnessError(f"{image} does not work as a kind node image: {error}") from None
    labels = (engine.inspect_image(image) or {}).get("Config", {}).get("Labels") or {}
    print(f"Node image: {image}", file=sys.stderr)
    base = image
    if choice.own:
        image = _with_own_binaries(engine, image, choice)
        own_versions = {name: _version_of(engine, image, name, path) for name, path in choice.own.items()}
        # A build made without the version flags calls itself v0.0.0.
        if own_versions.get("kube-apiserver", "0.0.0") != "0.0.0":
            version = own_versions["kube-apiserver"]
    return NodeImage(image, base, version, recipe.LABEL in labels, tuple(choice.own))


def with_release(engine: Engine, image: NodeImage, release: Version) -> NodeImage:
    """Lays a release over the image of another patch release. kubeadm and kube-proxy stay the image's."""
    if Version(image.version).release == release.release:
        return image
    folder = releases.obtain(releases.KUBERNETES, release, (engine.inspect_image(image.name) or {}).get("Architecture"))
    name = with_files(engine, image.name, {path_in_node(one): folder / one for one in releases.COMPONENTS})
    return replace(image, name=name, version=str(release), replaced=releases.COMPONENTS)


def build_from_packages(asked: str | None) -> str:
    """Says where the image is. From then on, runs use it unless the engine has the published one."""
    if not (debian.mirror() or cache.lookup(packages.key("node"))):
        raise HarnessError(
            "Building from packages needs Debian's apt. Elsewhere, kind runs pull the published node image, "
            "and `images build --engine docker` makes the agent's."
        )
    choice = kubernetes.choose(asked)
    if choice.own:
        raise UsageError("`images build` takes a version. A folder of binaries goes to `run --kubernetes`.")
    recipe.fetch(choice.release)
    try:
        engine = find()
    except EngineError:
        return f"{recipe.name(choice.release)} has its parts in the cache, and a run will put it into its engine"
    return f"{recipe.build(engine, choice.release)} is in {engine.program}'s store"


def _pull(engine: Engine, image: str) -> str:
    print(f"Pulling {image}", file=sys.stderr)
    try:
        engine.pull(image)
    except EngineError as error:
        raise Unavailable(
            f"{image} cannot be pulled: {error}. `dra-conformance images build` makes a node image from packages."
        ) from None
    return image


def _with_own_binaries(engine: Engine, base: str, choice: kubernetes.Choice) -> str:
    for path in choice.own.values():
        if not path.is_file():
            raise UsageError(f"{path} is not a file.")
    return with_files(engine, base, {path_in_node(name): path for name, path in choice.own.items()})


def with_files(engine: Engine, base: str, files: Mapping[str, Path | bytes]) -> str:
    """An image that holds these files too, by absolute path. It is made once for each content."""
    if not files:
        return base
    with tempfile.TemporaryFile() as archive:
        recipe.write_tar(archive, {path.removeprefix("/"): files[path] for path in sorted(files)})
        archive.seek(0)
        identity = hashlib.file_digest(archive, "sha256")
        identity.update(repr((engine.inspect_image(base) or {}).get("Id")).encode())
        image = f"dra-conformance.test/node-with-files:{identity.hexdigest()[:12]}"
        if not engine.inspect_image(image):
            container = engine.run("create", base).splitlines()[-1]
            try:
                archive.seek(0)
                engine.run("cp", "-", f"{container}:/", stdin=archive, deadline=Deadline.CLUSTER_START)
                engine.run("commit", container, image, deadline=Deadline.CLUSTER_START)
            finally:
                engine.run("rm", "--volumes", container)
    return image


def _version_of(engine: Engine, image: str, component: str, source: Path) -> str:
    try:
        found = re.search(r"\d+\.\d+\.\d+", engine.run_in_image(image, path_in_node(component), "--version"))
    except EngineError:
        found = None
    if not found:
        architecture = (engine.inspect_image(image) or {}).get("Architecture")
        raise UsageError(f"`{source} --version` fails on the node. Build it with GOOS=linux GOARCH={architecture}.")
    return found.group()


def gates_by_component(
    engine: Engine, image: NodeImage, choice: kubernetes.Choice, gates: dict[str, bool]
) -> dict[str, dict[str, bool]]:
    if not choice.own:
        return dict.fromkeys(releases.COMPONENTS, gates)
    # The stock control plane is packed away in images of its own. The stock kubelet lists the same gates.
    stock = engine.run_in_image(image.base, path_in_node("kubelet"), "--help")
    own = {name: engine.run_in_image(image.name, path_in_node(name), "--help") for name in choice.own}
    return kubernetes.split_gates(gates, dict.fromkeys(releases.COMPONENTS, stock) | own)


def gates_known_to(engine: Engine, image: NodeImage) -> set[str]:
    return kubernetes.gates_listed_in(engine.run_in_image(image.name, path_in_node("kubelet"), "--help"))


def try_out(engine: Engine, image: NodeImage, flags: dict[str, dict[str, str]]) -> None:
    """The stock control plane is packed away in images of its own, and is tried only when it starts."""
    for component in flags.keys() & {"kubelet", *image.replaced}:
        try:
            engine.run_in_image(image.name, path_in_node(component), *as_arguments(flags[component]), "--version")
        except EngineError as error:
            refused_flags.raise_if_in(str(error), component, flags[component])


def refused_gate(engine: Engine, image: NodeImage, gates: str) -> str | None:
    """kubeadm would wait minutes for a kubelet that refuses a gate. The kubelet reads them before its configuration."""
    try:
        engine.run_in_image(image.name, path_in_node("kubelet"), f"--feature-gates={gates}", "--config=/absent")
    except EngineError as error:
        if refused := _REFUSED_GATE.search(str(error)):
            return refused.group()
    return None
