"""The version of a driver that runs in pods, as its image or its chart gives it."""

import re
from contextlib import suppress
from typing import NamedTuple

from dra_conformance.cluster.kind import engine
from dra_conformance.driver.launch import binary_images, image_contents
from dra_conformance.driver.profile.model import Launch, LoadedProfile
from dra_conformance.errors import HarnessError
from dra_conformance.kube.kinds import Object

_LABEL = "org.opencontainers.image.version"
# As opposed to latest, dev or a commit.
_NUMBERED = re.compile(r"v\d+([-+.].*)?|\d+\.\d+.*")


class Version(NamedTuple):
    text: str
    source: str


def of_install(loaded: LoadedProfile, image: str | None, chart: Object) -> Version | None:
    """The tag, unless it is `latest`. Or else the first that is numbered."""
    launch, tag = loaded.profile.launch, binary_images.split_name(image or "")[1]
    if tag and tag != "latest":
        return Version(tag, "the image's tag")
    label = _label_of(loaded, launch, image) if launch and image else None
    given = [
        (tag, "the image's tag"),
        (label, "the image's label"),
        (chart.get("appVersion"), "the chart's appVersion"),
        (chart.get("version"), "the chart's version"),
    ]
    versions = [Version(text, source) for text, source in given if text]
    return next((one for one in versions if _NUMBERED.fullmatch(one.text)), next(iter(versions), None))


def _label_of(loaded: LoadedProfile, launch: Launch, image: str) -> str | None:
    """Of an image that the launch loads. One that the node pulls is not seen."""
    repository, tag = binary_images.split_name(image)

    def is_it(name: str) -> bool:
        return binary_images.stands_for(f"{repository}:{tag or 'latest'}", name)

    settings: list[Object | None] = []
    for written in launch.images:
        with suppress(HarnessError):
            if loaded.path(written).is_file():
                described = image_contents.describe(loaded.path(written))
                settings += (one.config.get("config") for one in described if any(map(is_it, one.names)))
            elif is_it(written):
                settings += ((one.inspect_image(written) or {}).get("Config") for one in engine.installed())
    return next(filter(None, ((one.get("Labels") or {}).get(_LABEL) for one in settings if one)), None)
