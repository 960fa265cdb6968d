"""Which build of the driver is under test: its version, and the digest of its program or image."""

import hashlib
import importlib.metadata
import re
from contextlib import suppress
from pathlib import Path

import msgspec

from dra_conformance.driver.launch import binary_images, driver_version, helm
from dra_conformance.driver.launch.container_commands import ContainerCommands
from dra_conformance.driver.launch.image_contents import ImageContents
from dra_conformance.driver.launch.image_layout import Layout
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import LoadedProfile
from dra_conformance.driver.profile.reading import program_of
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads import pod_templates
from node_agent import protocol
from node_agent.inspect.build_info import build_info
from node_agent.protocol import Registration

# Programs that only start the driver. Their own digest would be the same for every build of it.
_STARTERS = re.compile(r"(python|pypy|node|ruby|perl)[0-9.]*|(ba|da|a|z)?sh|busybox|java|go|uv|env|sudo|nice|timeout")
_INTERPRETERS = re.compile(rf"{_STARTERS.pattern}|ld-.*|dotnet|deno|bun|php[0-9.]*|beam\.smp")


class OtherBuildRuns(UsageError):
    """The verdict would be of a program that the profile does not give."""


class DriverBuild(msgspec.Struct):
    """What is unknown is None."""

    version: str | None = None
    digest: str | None = None
    # What the digest is of, such as "program dra-example-kubeletplugin".
    artifact: str | None = None
    # Where the version is from, if an image or a chart gave it.
    version_source: str | None = None
    # The chart's name and version.
    chart: str | None = None


def identify(loaded: LoadedProfile, client: NodeClient | None) -> DriverBuild:
    """Raises only OtherBuildRuns: a run that cannot name the build still judges it."""
    launch, found, image, chart = loaded.profile.launch, DriverBuild(), None, {}
    has_seen_pod = is_local_build = False
    with suppress(Exception):
        if launch and launch.helm:
            with helm.local_chart(loaded, launch.helm) as folder:
                chart = helm.metadata_of(folder)
    try:
        if launch and launch.fake is not None:
            found = DriverBuild(importlib.metadata.version("dra-conformance"), artifact="the built-in fake driver")
        elif launch and launch.command:
            found = of_command(loaded, launch.command)
        elif client and (running := client.registration()):
            pods = client.api.all(kinds.POD, fields=f"spec.nodeName={client.node.name}")
            pod = next(pod for pod in pods if pod["metadata"]["uid"] == running.pod)
            has_seen_pod, image, is_local_build = True, _image_of(pod), _has_binaries(loaded, pod)
            found = _of_binary(client, running, pod) if is_local_build else of_pod(pod)
    except OtherBuildRuns:
        raise
    except Exception:
        found = DriverBuild()
    found.version = loaded.profile.version or found.version
    found.chart = f"{chart['name']} {chart['version']}" if chart else None
    if not found.version and is_local_build:
        # The image's tag and the chart's versions are those of a release.
        found.version = "local build" + (f" in chart {found.chart}" if found.chart else "")
    if not found.version and has_seen_pod and (version := driver_version.of_install(loaded, image, chart)):
        found.version, found.version_source = version
    return found


def of_command(loaded: LoadedProfile, command: list[str]) -> DriverBuild:
    file = _own_file(loaded, command)
    return _of_file(file) if file else DriverBuild()


def _of_file(file: Path) -> DriverBuild:
    content = file.read_bytes()
    kind = "program" if content.startswith(b"\x7fELF") else "script"
    return DriverBuild(go_version(content), f"sha256:{hashlib.sha256(content).hexdigest()}", f"{kind} {file.name}")


def _own_file(loaded: LoadedProfile, command: list[str]) -> Path | None:
    """The program, or the script that an interpreter is given. A module or inline code has no such file."""
    if not _STARTERS.fullmatch(Path(command[0]).name):
        return program_of(loaded, command[0])
    for word in command[1:]:
        if re.fullmatch(r"-[A-Za-z]*[cm]|-m.+|-cp|-classpath", word):
            return None
        if not (word.startswith("-") or "=" in word or _STARTERS.fullmatch(Path(word).name)):
            return loaded.path(word) if loaded.path(word).is_file() else None
    return None


def go_version(program: bytes) -> str | None:
    """The main module's version, or else the commit that it was built from."""
    text = build_info(program)
    if module := re.search(r"^mod\t[^\t\n]+\t(v\S+)", text, re.MULTILINE):
        return module[1]
    if revision := re.search(r"^build\tvcs\.revision=(\S+)", text, re.MULTILINE):
        return revision[1][:12] + ("+dirty" if "\nbuild\tvcs.modified=true" in text else "")
    return None


def _has_binaries(loaded: LoadedProfile, pod: Object) -> bool:
    launch = loaded.profile.launch
    return any(launch and binary_images.key_for(launch, one["image"]) for one in _plugin_containers(pod["spec"]))


def _of_binary(client: NodeClient, running: Registration, pod: Object) -> DriverBuild:
    """The program that has registered. If that is an interpreter, the script that its container starts."""
    loaded, launch, started, bases = client.loaded, client.loaded.profile.launch, set(), set()
    executed = client.call(protocol.Digest(f"/proc/{running.pid}/exe"))
    for container in _plugin_containers(pod["spec"]):
        if launch and (key := binary_images.key_for(launch, container["image"])):
            layout = Layout.of(loaded, launch.binaries[key], ImageContents([]))
            for path in dict.fromkeys([*layout.programs, *layout.files]):
                file = layout.files[path]
                if not _STARTERS.fullmatch(file.name) and (build := _of_file(file)).digest == f"sha256:{executed}":
                    return build
            started.add(layout.main_program(ContainerCommands(container, pod["spec"])))
            bases |= {launch.base_images[key]} if key in launch.base_images else set()
    link = client.call(client.command(["readlink", f"/proc/{running.pid}/exe"]))
    if link.code or not executed:
        return DriverBuild()
    program = link.output.strip()
    if _INTERPRETERS.fullmatch(Path(program).name):
        script = _of_file(only) if len(started) == 1 and (only := started.pop()) else DriverBuild()
        return script if (script.artifact or "").startswith("script") else DriverBuild()
    if bases:
        raise OtherBuildRuns(
            f"The driver that registered is {program} of the base image {', '.join(sorted(bases))}, and no program "
            f"of launch.binaries. Put your build in its place, as in ./bin/plugin:{program}. "
            "To test the image as it is, name it in launch.images instead."
        )
    return DriverBuild()


def _plugin_containers(spec: Object) -> list[Object]:
    """Those that register with the kubelet, and not sidecars."""
    restartable = [one for one in spec.get("initContainers", []) if one.get("restartPolicy") == "Always"]
    containers = [*spec["containers"], *restartable]
    registering = [
        container
        for container in containers
        if any("plugins_registry" in path for path in pod_templates.host_paths_of(container, spec))
    ]
    return registering or containers


def _image_of(pod: Object) -> str | None:
    """None if several could be the driver's."""
    images = {container["image"] for container in _plugin_containers(pod["spec"])}
    return images.pop() if len(images) == 1 else None


def of_pod(pod: Object) -> DriverBuild:
    if (image := _image_of(pod)) is None:
        return DriverBuild()
    name, status = _plugin_containers(pod["spec"])[0]["name"], pod.get("status", {})
    statuses = [*status.get("containerStatuses", []), *status.get("initContainerStatuses", [])]
    image_id = next((one.get("imageID", "") for one in statuses if one["name"] == name), "")
    # What stands before the digest differs between runtimes, and between imports of one archive.
    digest = re.search(r"sha[0-9]+:[0-9a-f]+$", image_id)
    return DriverBuild(None, digest[0] if digest else None, f"image {image.partition('@')[0]}")
