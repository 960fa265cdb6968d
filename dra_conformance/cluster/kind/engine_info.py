"""What an engine says of itself in `info`, and what follows from that for a kind cluster."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

# kind refuses a rootless engine without these.
_NEEDED_CONTROLLERS = ("cpu", "memory", "pids")
_DOCKER_FLAGS = {"cpu": "CPUShares", "cpuset": "CPUSet", "memory": "MemoryLimit", "pids": "PidsLimit"}
_HOW_TO_DELEGATE = (
    "On the engine's machine, give user@.service `Delegate=cpu cpuset io memory pids` "
    "(`systemctl edit user@.service`), and log in again."
)


@dataclass(frozen=True)
class EngineInfo:
    # Whether the command is Podman's, whatever its name.
    is_podman: bool = False
    version: str = ""
    rootless: bool = False
    cgroup_version: str = ""
    controllers: frozenset[str] = frozenset()

    @property
    def major_version(self) -> int:
        found = re.match(r"\d+", self.version)
        return int(found.group()) if found else 0

    def describe(self) -> str:
        name = f"{'podman' if self.is_podman else 'docker'} {self.version}".strip()
        cgroups = self.cgroup_version and f"cgroup v{self.cgroup_version}"
        return ", ".join(filter(None, [name, "rootless" if self.rootless else "", cgroups]))

    def obstacles(self) -> list[str]:
        if not self.rootless:
            return []
        if self.cgroup_version != "2":
            return [
                "The engine is rootless on cgroup v1, and kind needs cgroup v2 for that. "
                "Boot its machine with systemd.unified_cgroup_hierarchy=1, or use an engine that runs as root."
            ]
        if missing := [name for name in _NEEDED_CONTROLLERS if name not in self.controllers]:
            return [f"The engine is rootless and lacks the cgroup controllers {', '.join(missing)}. {_HOW_TO_DELEGATE}"]
        return []

    def limits(self) -> list[str]:
        if self.rootless and "cpuset" not in self.controllers:
            return [f"Without the cpuset controller, checks that hand out cores are skipped. {_HOW_TO_DELEGATE}"]
        return []


def parse_info(text: str) -> EngineInfo:
    """Of a reply in neither engine's form nothing is known, and kind is left to judge the engine."""
    with suppress(msgspec.DecodeError, AttributeError, KeyError, TypeError):
        reply = msgspec.json.decode(text)
        return _of_podman(reply) if "host" in reply else _of_docker(reply)
    return EngineInfo()


def _of_podman(reply: Any) -> EngineInfo:
    host = reply["host"]
    return EngineInfo(
        is_podman=True,
        version=str(reply["version"]["Version"]),
        rootless=bool(host["security"]["rootless"]),
        cgroup_version=host["cgroupVersion"].removeprefix("v"),
        controllers=frozenset(host.get("cgroupControllers") or ()),
    )


def _of_docker(reply: Any) -> EngineInfo:
    # With no cgroup driver, Docker still sets the flags.
    flags = {} if reply["CgroupDriver"] == "none" else _DOCKER_FLAGS
    return EngineInfo(
        version=str(reply["ServerVersion"]),
        rootless="name=rootless" in (reply.get("SecurityOptions") or ()),
        cgroup_version=str(reply["CgroupVersion"]),
        controllers=frozenset(name for name, flag in flags.items() if reply.get(flag)),
    )
