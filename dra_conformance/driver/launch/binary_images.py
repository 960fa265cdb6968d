"""Makes the images of `launch.binaries`, to fit the containers that name them."""

import tempfile
from functools import cached_property
from pathlib import Path

from dra_conformance.cluster.toolchain import node_parts
from dra_conformance.driver.launch import image_contents, image_layout, images
from dra_conformance.driver.launch.container_commands import ContainerCommands
from dra_conformance.driver.launch.image_contents import ImageContents
from dra_conformance.driver.launch.image_layout import Layout
from dra_conformance.driver.launch.output import loader_complaint
from dra_conformance.driver.launch.pods import output_of
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import Launch
from dra_conformance.errors import UsageError
from dra_conformance.kube.api import Api
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads import pod_templates
from node_agent import protocol


def split_name(image: str) -> tuple[str, str | None]:
    """The repository as Docker Hub's short form has it, and the tag. A digest is left out."""
    folder, slash, last = image.partition("@")[0].rpartition("/")
    name, _, tag = last.partition(":")
    return f"{folder}{slash}{name}".removeprefix("docker.io/").removeprefix("library/"), tag or None


def stands_for(written: str, image: str) -> bool:
    (repository, tag), (other, other_tag) = split_name(written), split_name(image)
    return repository == other and tag in (None, other_tag or "latest")


def key_for(launch: Launch, image: str) -> str | None:
    """That of `binaries` which stands for the image. A name with a tag comes before one without."""
    return max((name for name in launch.binaries if stands_for(name, image)), key=len, default=None)


def _with_tag(image: str) -> str:
    return image.partition("@")[0] + ("" if split_name(image)[1] else ":latest")


def use_loaded_image(container: Object) -> None:
    container["image"] = _with_tag(container["image"])
    if container.get("imagePullPolicy") != "Never":
        container["imagePullPolicy"] = "IfNotPresent"


def refuse_unfit_base(api: Api, launch: Launch, pod: Object) -> None:
    """A base keeps its own libraries, which may be older than those that a program was built with."""
    statuses = pod_templates.container_statuses(pod)
    restarted = {status["name"] for status in statuses if status.get("restartCount")}
    for container in pod_templates.containers_of(pod["spec"]):
        base = launch.base_images.get(key_for(launch, container["image"]) or "")
        if base and container["name"] in restarted and (complaint := loader_complaint(output_of(api, [pod]))):
            raise UsageError(
                f"The libraries of the base image {base} do not fit a program of launch.binaries:\n  {complaint}\n"
                "Link it statically, build it on that image, or name a newer one in baseImages."
            )


class BinaryImages:
    def __init__(self, client: NodeClient, launch: Launch) -> None:
        self._client, self._launch = client, launch
        self._layouts: dict[str, Layout] = {}
        # The links that each image had when it was loaded.
        self._loaded: dict[str, dict[str, str]] = {}

    def provide(self, bodies: list[Object]) -> None:
        """Load the images that these objects' pods name, and those with a tag, which a controller may start."""
        for name in self._launch.binaries:
            if split_name(name)[1]:
                self._layout_of(name)
        specs = pod_templates.specs_in(bodies)
        every = [ContainerCommands(one, spec, bodies) for spec in specs for one in pod_templates.containers_of(spec)]
        # The plugin's container comes first, since it decides which name the build goes by.
        for commands in sorted(every, key=lambda one: not one.can_register()):
            if layout := self._layout_of(commands.container.get("image") or ""):
                layout.fit(commands)
                use_loaded_image(commands.container)
        for name, layout in self._layouts.items():
            if self._loaded.get(name) != layout.links:
                with tempfile.TemporaryDirectory(prefix="dra-conformance-image-") as folder:
                    layout.write(Path(folder, "image.tar"), name, self._client.node.architecture())
                    self._client.cluster.load_image(Path(folder, "image.tar"))
                self._loaded[name] = dict(layout.links)

    def _layout_of(self, image: str) -> Layout | None:
        if (key := key_for(self._launch, image)) is None:
            return None
        if (name := _with_tag(image)) not in self._layouts:
            base = image_layout.with_shell(self._base_image(key), self._busybox)
            self._layouts[name] = Layout.of(self._client.loaded, self._launch.binaries[key], base)
        return self._layouts[name]

    def _base_image(self, key: str) -> ImageContents | None:
        if (written := self._launch.base_images.get(key)) is None:
            return None
        with images.as_file(self._client.loaded, written, "baseImages") as source:
            return image_contents.read(source, self._client.node.architecture())

    @cached_property
    def _busybox(self) -> bytes:
        """This machine may have none for the node's architecture."""
        is_on_node = self._client.cluster.capabilities.has_agent_image
        return self._client.call(protocol.Busybox()) if is_on_node else node_parts.busybox().read_bytes()
