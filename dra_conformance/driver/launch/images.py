"""Gets the driver's images onto the nodes."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dra_conformance.cluster import agent_image
from dra_conformance.cluster.kind import engine
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import Launch, LoadedProfile
from dra_conformance.errors import UsageError


def load(client: NodeClient, launch: Launch) -> None:
    if (launch.images or launch.binaries) and not client.cluster.dedicated:
        field = "images" if launch.images else "binaries"
        raise UsageError(
            f"launch.{field} cannot be loaded onto an existing cluster. Push images to a registry it can use."
        )
    for image in launch.images:
        with as_file(client.loaded, image, "images") as archive:
            client.cluster.load_image(archive)


@contextmanager
def as_file(loaded: LoadedProfile, image: str, field: str) -> Iterator[Path]:
    """`image` is a path or an image of the local engine, in that field of the launch."""
    if loaded.path(image).is_file() or (field == "baseImages" and "/" in image and loaded.path(image).is_dir()):
        yield loaded.path(image)
    else:
        with tempfile.TemporaryDirectory(prefix="dra-conformance-image-") as folder:
            yield _saved(image, Path(folder, "image.tar"), field)


def provide_fake_driver(client: NodeClient) -> str:
    """The agent's image, which holds the fake driver. On most clusters it is also the workloads'."""
    if not client.cluster.capabilities.has_agent_image:
        client.cluster.load_image(agent_image.archive())
        return agent_image.name()
    return client.cluster.handle.workload_image


def _saved(image: str, archive: Path, field: str) -> Path:
    complaints = []
    for installed in engine.installed():
        try:
            installed.save(image, archive)
        except engine.EngineError as error:
            complaints.append(str(error))
        else:
            return archive
    why = "; ".join(complaints) or "there is no docker or podman to ask"
    raise UsageError(f"launch.{field} names {image}, which is neither an archive nor a local image: {why}")
