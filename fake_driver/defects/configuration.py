"""Defects in the handling of opaque configuration."""

import itertools
import os
import signal
from pathlib import Path
from typing import Any, ClassVar

from fake_driver.defects.tools import fetch, refusing
from fake_driver.grants import Held, own_configs
from fake_driver.hooks import Choose, Claims, DriverHooks, Prepare
from fake_driver.settings import Settings, combined, decoded
from fake_driver.state import settings_files
from node_common.checkpoint import MODES, Grant, Refusal
from node_common.home import write_atomically
from node_common.protos import dra_pb2


class RefusesValidConfig(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        def configured(claim: dra_pb2.Claim) -> object:
            return (found := fetch(self, claim)) and own_configs(self.home.name, found)

        return refusing(claims, honest, configured, "unknown configuration")


class AcceptsAnyConfig(DriverHooks):
    def settings(self, claim: Any, request: str) -> Settings:
        try:
            return super().settings(claim, request)
        except Refusal:
            return Settings()


class CrashesOnIncompleteConfig(DriverHooks):
    """As a nil pointer would, where a section is there and its one field is not."""

    def settings(self, claim: Any, request: str) -> Settings:
        if {} in self.configs(claim, request):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().settings(claim, request)


class RandomConfigWins(DriverHooks):
    _turns = itertools.count()

    def configs(self, claim: Any, request: str) -> list[dict[str, Any]]:
        configs = super().configs(claim, request)
        return configs[::-1] if len(configs) > 1 and next(self._turns) % 2 else configs


class DropsConfig(DriverHooks):
    """It validates the configuration, and then goes on with the default."""

    def settings(self, claim: Any, request: str) -> Settings:
        super().settings(claim, request)
        return Settings()


class ClassConfigWins(DriverHooks):
    def configs(self, claim: Any, request: str) -> list[dict[str, Any]]:
        return super().configs(claim, request)[:1]


class MergeSkipsZeros(DriverHooks):
    def settings(self, claim: Any, request: str) -> Settings:
        configs = self.configs(claim, request)
        return decoded({name: value for config in configs for name, value in config.items() if value})


class MergesIntoDefault(DriverHooks):
    _default: ClassVar[dict[str, Any]] = {}

    def settings(self, claim: Any, request: str) -> Settings:
        self._default.update(combined(self.configs(claim, request), "last"))
        return decoded(self._default)


class KeepsDeviceSettings(DriverHooks):
    """A claim without a configuration finds its device as the last one left it, also after a restart."""

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        grants = choose(held)
        for grant in grants:
            register = self.home.folder / f"mode-of-{grant.device}"
            if grant.mode != MODES[0]:
                write_atomically(register, grant.mode.encode())
            elif register.exists():
                grant.mode = register.read_text()
        return grants


class SharesSettingsFile(DriverHooks):
    """With --config-in file: each prepare rewrites the files of all claims with its own settings."""

    def write(self, file: Path, content: bytes) -> None:
        super().write(file, content)
        for other in settings_files.of(self.home, "*") if file.name.startswith("settings_") else ():
            other.write_bytes(b" ".join([other.read_bytes().split()[0], content.partition(b" ")[2]]))


class ResetsHardwareAtStart(DriverHooks):
    """With --config-in hardware."""

    def on_start(self) -> None:
        for file in settings_files.of(self.home, "*"):
            file.unlink()
