"""Defects in the handling of opaque configuration."""

import itertools
import json
from contextlib import suppress
from typing import Any

from fake_driver.defects.tools import fetch, refusing
from fake_driver.grants import own_configs
from fake_driver.hooks import Claims, DriverHooks, Prepare
from node_common.checkpoint import MODES, Refusal
from node_common.protos import dra_pb2


class RefusesValidConfig(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        def configured(claim: dra_pb2.Claim) -> object:
            return (found := fetch(self, claim)) and own_configs(self.home.name, found)

        return refusing(claims, honest, configured, "unknown configuration")


class AcceptsAnyConfig(DriverHooks):
    def mode(self, claim: Any, request: str) -> str:
        try:
            return super().mode(claim, request)
        except Refusal:
            return MODES[0]


class RandomConfigWins(DriverHooks):
    _turns = itertools.count()

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        with suppress(ZeroDivisionError):
            modes = [config["mode"] for config in own_configs(self.home.name, claim)]
            chosen = modes[next(self._turns) % len(modes)]
            text = json.dumps(spec)
            for mode in MODES:
                text = text.replace(f"FAKE_MODE={mode}", f"FAKE_MODE={chosen}")
            spec.update(json.loads(text))
