"""What a container of a launch runs, as far as the launch's objects and the image's files tell."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from dra_conformance.driver.launch import shell
from dra_conformance.driver.launch.shell import Call
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads import pod_templates

_PROBES_AND_HOOKS = ("startupProbe", "livenessProbe", "readinessProbe", "postStart", "preStop")


@dataclass
class ContainerCommands:
    container: Object
    # The spec of its pod, and the launch's objects, whose ConfigMaps may hold its scripts.
    spec: Object = field(default_factory=dict)
    bodies: list[Object] = field(default_factory=list)
    # The image's WorkingDir.
    default_folder: str = "/"

    def own_command(self, known: list[str]) -> list[str]:
        """Empty if it leaves the program to the image's entrypoint. `known` has the image's programs."""
        command, arguments = ([str(word) for word in self.container.get(key) or []] for key in ("command", "args"))
        if command or not arguments:
            return command + arguments
        is_path = arguments[0].startswith(("/", "./")) and not self.is_mounted(arguments[0])
        is_program = shell.is_shell(arguments[0]) or arguments[0] in (PurePosixPath(one).name for one in known)
        return arguments if is_path or is_program else []

    def probes_and_hooks(self) -> dict[str, list[str]]:
        """The commands that the kubelet runs in it, by the name of their field."""
        fields = self.container | (self.container.get("lifecycle") or {})
        actions = {name: (fields.get(name) or {}).get("exec") or {} for name in _PROBES_AND_HOOKS}
        return {name: list(map(str, action["command"])) for name, action in actions.items() if action.get("command")}

    def calls(self, command: list[str], read_in_image: Callable[[str], bytes | None]) -> list[Call]:
        """Those of the programs and scripts that the image has to hold."""
        variables = {one["name"]: str(one["value"]) for one in self.container.get("env") or [] if "value" in one}

        def read(word: str) -> bytes | None:
            if self.is_mounted(word):
                return self._in_config_map(word)
            return read_in_image(self.path_of(word) if "/" in word else word)

        return [call for call in shell.calls(command, variables, read) if not self.is_mounted(call.path)]

    def can_register(self) -> bool:
        """It mounts the kubelet's plugin registry, or the kubelet's whole folder."""
        paths = pod_templates.host_paths_of(self.container, self.spec)
        return any("plugins_registry" in path or PurePosixPath(path).name == "kubelet" for path in paths)

    def path_of(self, word: str) -> str:
        return os.path.normpath(os.path.join(self.container.get("workingDir") or self.default_folder, word))

    def is_mounted(self, word: str) -> bool:
        return "/" in word and self._mount_of(word) is not None

    def _mount_of(self, word: str) -> Object | None:
        path = PurePosixPath(self.path_of(word))
        mounts = (one for one in self.container.get("volumeMounts") or [] if path.is_relative_to(one["mountPath"]))
        return max(mounts, key=lambda mount: len(mount["mountPath"]), default=None)

    def _in_config_map(self, word: str) -> bytes | None:
        mount = self._mount_of(word) or {}
        inside = os.path.relpath(self.path_of(word), mount["mountPath"])
        file = os.path.normpath(os.path.join(mount.get("subPath") or "", inside))
        volume: Object = next((one for one in self.spec.get("volumes") or [] if one["name"] == mount.get("name")), {})
        sources = [volume, *((volume.get("projected") or {}).get("sources") or [])]
        for source in filter(None, (one.get("configMap") for one in sources)):
            key = next((item["key"] for item in source.get("items") or [] if item["path"] == file), file)
            for body in self.bodies:
                is_source = body["kind"] == "ConfigMap" and body["metadata"].get("name") == source.get("name")
                if is_source and key in (body.get("data") or {}):
                    return str(body["data"][key]).encode()
        return None
