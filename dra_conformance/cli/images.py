"""`images build|list`: the images that the kind and existing backends need."""

import os
import shutil
from pathlib import Path
from typing import Annotated

import typer

from dra_conformance.cli import flags
from dra_conformance.errors import UsageError, not_ours

app = typer.Typer(help="Build and list the images that clusters need.", no_args_is_help=True)

_ENGINE_HELP = "Build the agent's image from its Dockerfile with docker or podman, in place of from packages."
_PLATFORM_HELP = "The nodes' platform, such as linux/amd64. The default is Linux on this machine's architecture."
_Platform = Annotated[str | None, typer.Option(metavar="OS/ARCH", help=_PLATFORM_HELP)]


@app.command()
def build(
    image_registry: Annotated[str | None, flags.flag("image-registry")] = None,
    engine: Annotated[str | None, typer.Option(metavar="COMMAND", help=_ENGINE_HELP)] = None,
    platform: _Platform = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Copy the agent's archive to this file.")] = None,
    kubernetes: Annotated[str | None, typer.Option(metavar="VERSION", help="The version in the node image.")] = None,
) -> None:
    """Build the agent's image and kind's node image from packages, with no registry.

    With an option that concerns the agent's image, only that image is built.
    """
    from dra_conformance.cluster import agent_image

    architecture = agent_image.architecture_of(platform) if platform else None
    if save and os.path.lexists(save) and not agent_image.is_archive(save):
        raise not_ours(save, "--save")
    if engine and save:
        raise UsageError("--save does not go with --engine, which keeps the image in its own store.")
    if not (image_registry or engine or save or platform):
        from dra_conformance.cluster.kind import node_image

        print(node_image.build_from_packages(kubernetes))
    elif kubernetes:
        raise UsageError("--kubernetes is for the node image, and the other options are for the agent's alone.")
    if engine:
        print(f"{agent_image.build_with_engine([engine], image_registry, architecture)} is in {engine}'s store")
        return
    archive = agent_image.archive(image_registry, architecture)
    try:
        archive = Path(shutil.copy(archive, save)) if save else archive
    except OSError as error:
        raise UsageError(f"Cannot write {save}: {error.strerror}.") from None
    print(f"{agent_image.name(image_registry, architecture)} is in {archive}")


@app.command("list")
def list_images(
    image_registry: Annotated[str | None, flags.flag("image-registry")] = None, platform: _Platform = None
) -> None:
    """Print each image that a run on an existing cluster needs, for mirroring. Its workloads use the agent's."""
    from dra_conformance.cluster import agent_image

    print(agent_image.name(image_registry, agent_image.architecture_of(platform) if platform else None))
