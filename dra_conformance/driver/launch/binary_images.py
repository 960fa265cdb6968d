"""Makes the images of `launch.binaries`, to fit the containers that name them."""

import os
import re
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from dra_conformance.cluster import image_archive, workload_image
from dra_conformance.cluster.toolchain import node_parts
from dra_conformance.driver.launch import executables, pod_templates
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import Launch, LoadedProfile, source_and_path
from dra_conformance.errors import UsageError
from dra_conformance.kube.kinds import Object
from node_agent import protocol

_PROGRAMS = "/usr/local/bin"
_PATH = f"PATH={_PROGRAMS}:/usr/sbin:/usr/bin:/sbin:/bin"
# A container that names one of these does not mean the driver.
_INTERPRETERS = re.compile(r"(ba|da|z)?sh|python[0-9.]*|perl|java|node|kubectl|tini|dumb-init")
# The user of distroless's nonroot images.
_NONROOT = 65532
_ACCOUNTS = {
    "etc/passwd": f"root:x:0:0::/root:/bin/sh\nnonroot:x:{_NONROOT}:{_NONROOT}::/tmp:/bin/sh\n".encode(),
    "etc/group": f"root:x:0:\nnonroot:x:{_NONROOT}:\n".encode(),
}


def split_name(image: str) -> tuple[str, str | None]:
    """The repository as Docker Hub's short form has it, and the tag. A digest is left out."""
    folder, slash, last = image.partition("@")[0].rpartition("/")
    name, _, tag = last.partition(":")
    return f"{folder}{slash}{name}".removeprefix("docker.io/").removeprefix("library/"), tag or None


def stands_for(written: str, image: str) -> bool:
    (repository, tag), (other, other_tag) = split_name(written), split_name(image)
    return repository == other and tag in (None, other_tag or "latest")


def entries_for(launch: Launch, image: str) -> list[str] | None:
    """A name with a tag comes before one without."""
    names = sorted((name for name in launch.binaries if stands_for(name, image)), key=len)
    return launch.binaries[names[-1]] if names else None


def is_interpreter(name: str) -> bool:
    return bool(_INTERPRETERS.fullmatch(name))


def _with_tag(image: str) -> str:
    return image.partition("@")[0] + ("" if split_name(image)[1] else ":latest")


@dataclass
class Layout:
    """What is where in one image."""

    files: dict[str, Path]
    # The paths of the entries that can be run. The first is the image's command.
    programs: list[str]
    links: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, loaded: LoadedProfile, entries: list[str]) -> "Layout":
        layout = cls({}, [])
        for source, given_path in map(source_and_path, entries):
            file = loaded.path(source)
            path = given_path or f"{_PROGRAMS}/"
            path = os.path.normpath(f"{path}{file.name}" if path.endswith("/") and not file.is_dir() else path)
            if file.is_dir():
                inside = (one for one in sorted(file.rglob("*")) if one.is_file())
                found = {os.path.join(path, one.relative_to(file)): one for one in inside}
            elif file.is_file():
                found = {path: file}
            else:
                raise UsageError(f"launch.binaries names {file}, which is gone.")
            layout.files |= found
            layout.programs += [at for at, one in found.items() if not given_path or os.access(one, os.X_OK)]
        return layout

    def program_for(self, container: Object, applets: list[str]) -> str | None:
        """The program that the container starts, which is linked where it looks for it. None if it is busybox."""
        word = first_word(container, self.programs) or next(iter(self.programs), None)
        if word is None:
            raise UsageError(f"launch.binaries has no program for the image {container['image']}.")
        name = PurePosixPath(word).name
        program = next((one for one in self.programs if word == one or PurePosixPath(one).name == name), None)
        if program is None and name not in applets:
            if len(self.programs) != 1 or is_interpreter(name):
                at = word if "/" in word else f"{_PROGRAMS}/{word}"
                raise UsageError(
                    f"Container {container['name']} runs {word}, which launch.binaries does not put into "
                    f"{container['image']}. Add it, as in ./bin/{name}:{at}"
                )
            program = self.programs[0]
        folder = container.get("workingDir") or "/" if "/" in word else _PROGRAMS
        wanted, target = os.path.normpath(os.path.join(folder, word)), program or f"/bin/{name}"
        if wanted != target and wanted not in self.files:
            self.links[wanted] = target
        return program


def first_word(container: Object, known: list[str]) -> str | None:
    """What the container runs, unless it leaves that to the image's entrypoint."""
    if container.get("command"):
        return str(container["command"][0])
    word = str(next(iter(container.get("args") or []), ""))
    mounts = [mount["mountPath"] for mount in container.get("volumeMounts") or []]
    is_path = word.startswith(("/", "./")) and not any(PurePosixPath(word).is_relative_to(one) for one in mounts)
    return word if is_path or word in (PurePosixPath(one).name for one in known) else None


def fit_container(container: Object, spec: Object, layout: Layout) -> None:
    """Make up for what only the real image knows: its digest, its entrypoint and its user."""
    container["image"] = _with_tag(container["image"])
    if container.get("imagePullPolicy") != "Never":
        container["imagePullPolicy"] = "IfNotPresent"
    if not first_word(container, layout.programs):
        container["command"] = layout.programs[:1]
    security = (spec.get("securityContext") or {}) | (container.get("securityContext") or {})
    if security.get("runAsNonRoot") and security.get("runAsUser") is None:
        container["securityContext"] = (container.get("securityContext") or {}) | {"runAsUser": _NONROOT}


class BinaryImages:
    def __init__(self, client: NodeClient, launch: Launch) -> None:
        self._client, self._launch = client, launch
        self._layouts: dict[str, Layout] = {}
        # The links that each image had when it was loaded.
        self._loaded: dict[str, dict[str, str]] = {}

    def provide(self, bodies: list[Object]) -> None:
        """Load the images that these objects' pods name, and those with a tag, which a controller may start."""
        if not self._launch.binaries:
            return
        architecture = self._client.node.architecture()
        applets, base = self._shell
        for name in self._launch.binaries:
            if split_name(name)[1]:
                self._layout_of(name)
        for spec in pod_templates.specs_in(bodies):
            for container in pod_templates.containers_of(spec):
                if layout := self._layout_of(container.get("image") or ""):
                    layout.program_for(container, applets)
                    fit_container(container, spec, layout)
        for name, layout in self._layouts.items():
            if self._loaded.get(name) != layout.links:
                with tempfile.TemporaryDirectory(prefix="dra-conformance-image-") as folder:
                    write(Path(folder, "image.tar"), name, layout, base, architecture)
                    self._client.cluster.load_image(Path(folder, "image.tar"))
                self._loaded[name] = dict(layout.links)

    def _layout_of(self, image: str) -> Layout | None:
        if (entries := entries_for(self._launch, image)) is None:
            return None
        return self._layouts.setdefault(_with_tag(image), Layout.of(self._client.loaded, entries))

    @cached_property
    def _shell(self) -> tuple[list[str], bytes]:
        """The commands of busybox, and a layer with them. This machine may have none for the node's architecture."""
        is_on_node = self._client.cluster.capabilities.has_agent_image
        busybox = self._client.call(protocol.Busybox()) if is_on_node else node_parts.busybox().read_bytes()
        return ["busybox", *workload_image.applets(busybox)], workload_image.layer(busybox)


def write(target: Path, name: str, layout: Layout, base: bytes, architecture: str) -> None:
    libraries: set[Path] = set()
    for program in layout.programs:
        executables.refuse_foreign(layout.files[program], architecture)
        libraries.update(executables.libraries_of(layout.files[program], architecture))
    files = {os.path.normpath(library): library for library in sorted(libraries)} | layout.files
    top = image_archive.layer(
        _ACCOUNTS | {path.lstrip("/"): file.read_bytes() for path, file in files.items()},
        mode=0o755,
        links={path.lstrip("/"): to for path, to in layout.links.items()},
    )
    folders = ":".join(sorted({os.path.normpath(library.parent) for library in libraries}))
    environment = [_PATH, *([f"LD_LIBRARY_PATH={folders}"] if folders else [])]
    image_archive.write(
        target, name, [base, top], env=environment, command=layout.programs[:1], architecture=architecture
    )
